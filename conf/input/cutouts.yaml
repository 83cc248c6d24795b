# @package _global_
# Finished cut-outs, which need no source.
defaults:
  - override /recipe: photos
