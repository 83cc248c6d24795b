# @package _global_
defaults:
  - override /recipe: null
command: {_target_: inhand.shared.commands.tasks.evaluate.EvaluateTask}
help:
  order: 9
  summary: "Score a detector on labelled images."
  examples:
    - weights=runs/train/weights.pt data=labelled/
