# @package _global_
# Objects that a dataset marks.
defaults:
  - override /recipe: photos
input: {_target_: inhand.shared.recipes.sources.labelled.LabelledSource}
