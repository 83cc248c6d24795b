# The same arm with a suction cup of 12 mm. `valve` is a standard digital output, and `switch` the input of a vacuum switch.
defaults:
  - ur10e
  - _self_
built_in: ur10e/ur10e_suction.urdf
hand_xyz_mm: [0, 0, 200]
driver:
  suction: {valve: 0, switch: 0}
