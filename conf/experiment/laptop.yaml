# @package _global_
# The paper's RO1600+SR800, at half the resolution and with a few minutes' training of our small network.
defaults:
  - override /synth: rack
  - override /model: quick
plan:
  captures: 400
  views: even
synth:
  images: 800
model:
  zoom: [0.93, 0.98]  # a cap in the hand is nearer the camera than one in the rack
