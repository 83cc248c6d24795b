# @package _global_
# Accuracy against captures a class, for our method and the paper's.
defaults:
  - override /model: quick
sweep:
  words: plan.captures=8,16,40,100,400
  rows:
    geometric: {words: "synth=geometric"}
    RO+SR800: {words: "synth=rack images=800 plan.views=even model.zoom=[0.93,0.98]"}
