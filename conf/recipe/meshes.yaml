# @package _global_
# Drop and render the user's meshes, train and score.
defaults:
  - override /synth: photo
  - override /model: rendered
recipe:
  _target_: inhand.shared.recipes.rendered.MeshesRecipe
render:
  images: 6000
