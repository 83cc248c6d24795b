# @package _global_
defaults:
  - override /recipe: null
command: {_target_: inhand.shared.commands.tasks.marker.MarkerTask}
help:
  order: 7
  summary: "Label what fluoresces under UV light: masks, a dataset and cut-outs."
  examples:
    - frames=pairs/ marker.paints.red=liquid
