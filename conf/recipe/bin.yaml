# @package _global_
# The photos recipe, set for picking. With no photos=, it learns the twin's parts and is scored on its bins.
defaults:
  - override /synth: bin
  - override /model: bin
recipe:
  _target_: inhand.shared.recipes.bins.recipe.BinRecipe
