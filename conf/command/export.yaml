# @package _global_
defaults:
  - override /recipe: null
command: {_target_: inhand.shared.commands.tasks.export.ExportTask}
help:
  order: 14
  summary: "Export a detector to ONNX."
  examples:
    - weights=runs/train/weights.pt
