# @package _global_
defaults:
  - override /recipe: null
command: {_target_: inhand.shared.commands.tasks.detect.DetectTask}
help:
  order: 10
  summary: "Detect objects in images, or read a rack hole by hole."
  examples:
    - weights=runs/train/weights.pt source=frames/
    - weights=runs/run/weights.pt objects=tubes source=scans/
