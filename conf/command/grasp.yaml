# @package _global_
defaults:
  - override /recipe: null
command: {_target_: inhand.shared.commands.tasks.grasp.GraspTask}
help:
  order: 11
  summary: "Find a grasp on each object, from its mask."
  examples:
    - weights=runs/train/weights.pt source=scans/
    - data=labelled/ grasp.suction=true
