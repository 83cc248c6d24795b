# A RealSense D415 a metre above a bin, clear of a UR10e's elbow.
defaults:
  - realsense
  - _self_
position_mm: [700, 0, 1000]
