# @package _global_
defaults:
  - override /recipe: null
  - override /model: pretrained
command: {_target_: inhand.shared.commands.tasks.train.TrainTask}
help:
  order: 8
  summary: "Train a detector, by default from pretrained weights."
  examples:
    - data=runs/synth epochs=20
    - data=runs/synth data=real-photos/ model=yolo11s.pt
