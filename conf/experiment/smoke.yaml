# @package _global_
# The whole pipeline in about two minutes, to check an install.
plan:
  captures: 10
collect:
  racks: 3
synth:
  images: 300
model:
  epochs: 4
  windows: 2400
test_frames: 10
