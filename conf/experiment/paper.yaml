# @package _global_
# The paper's RO1600+SR800 at full size.
defaults:
  - laptop
  - override /sensor: phoxi_full
  - override /model: paper
  - _self_
synth:
  augment:
    scale: [0.9, 1.1]
