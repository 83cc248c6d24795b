# @package _global_
# The full key of meshes=.
defaults:
  - meshes
