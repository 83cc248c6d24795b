# @package _global_
defaults:
  - override /recipe: null
command: {_target_: inhand.shared.commands.tasks.calibrate.CalibrateTask}
help:
  order: 15
  summary: "Measure the poses of the camera and the arms."
  examples:
    - cell=real address=192.168.125.1
    - points.camera=camera.csv points.robot=robot.csv
