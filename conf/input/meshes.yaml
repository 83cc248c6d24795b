# @package _global_
# CAD models.
defaults:
  - override /recipe: meshes
input: {_target_: inhand.shared.recipes.sources.meshes.MeshSource}
