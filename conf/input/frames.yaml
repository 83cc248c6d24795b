# @package _global_
# Pairs of regular and UV frames, which the marker recipe cuts itself.
defaults:
  - override /recipe: marker
