# A UR10e with a Robotiq 2F-85, facing away from the scanner's posts when its base joint is at zero.
urdf: null
built_in: ur10e/ur10e_2f85.urdf
arms:
  only:
    flange: tool
    home_deg: [70, -100, 110, -100, -90, 0]
hand_xyz_mm: [0, 0, 160]
hand_rpy_deg: [-90, -90, 0]
cap_rise_mm: 24
driver: {_target_: inhand.real.ur.driver.connect, id: ur}
