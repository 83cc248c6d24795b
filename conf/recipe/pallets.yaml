# @package _global_
# Render the built-in pallets, train, and score each arrangement.
defaults:
  - override /model: rendered
recipe:
  _target_: inhand.shared.recipes.rendered.PalletsRecipe
render:
  images: 6000
