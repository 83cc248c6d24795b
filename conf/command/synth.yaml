# @package _global_
defaults:
  - override /recipe: null
  - override /synth: random
command: {_target_: inhand.shared.commands.tasks.synth.SynthTask}
help:
  order: 5
  summary: "Paste cut-outs into a labelled dataset."
  examples:
    - cutouts=runs/cut synth=geometric images=800
    - cutouts=runs/cut synth=photo task=segment
