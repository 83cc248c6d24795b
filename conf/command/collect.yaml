# @package _global_
defaults:
  - override /recipe: null
command: {_target_: inhand.shared.recipes.tubes.collection.CollectTask}
help:
  order: 3
  summary: "Capture the tubes in the hands, and the rack."
  examples:
    - plan.captures=100
    - cell=lab.yaml calibration=runs/calibrate
