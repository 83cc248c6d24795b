# A RealSense D415, in colour. It has no lamp, so its "projector" only keeps the robot out of its second eye's way.
native_size: [1920, 1080]
binning: 1
fov_deg: [69, 42]
projector_fov_deg: [65, 40]
baseline_mm: 55
tilt_deg: 0
position_mm: [370, 0, 800]
scan_s: 0.2
driver: {_target_: inhand.real.realsense.connect, id: realsense}
