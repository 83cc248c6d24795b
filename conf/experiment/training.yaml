# @package _global_
# A grid over training settings, on the default data.
defaults:
  - override /model: quick
sweep:
  words: model.learning_rate=0.002,0.005,0.01 model.batch=8,16,32
