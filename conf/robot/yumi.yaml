# ABB YuMi IRB 14000 with SmartGrippers. Joints are in chain order: ABB's axes 1, 2, 7, 3, 4, 5, 6.
urdf: null  # our own model; or the path of another
arms:
  left:
    flange: left_palm
    home_deg: [0, -120, 125, 25, 0, 30, 0]
  right:
    flange: right_palm
    home_deg: [0, -120, -125, 25, 0, 30, 0]
hand_xyz_mm: [0, 0, 128]
hand_rpy_deg: [-90, -90, 0]
cap_rise_mm: 20
driver: {_target_: inhand.real.yumi.driver.connect, id: yumi}
