# @package _global_
# One part in each photo.
defaults:
  - override /recipe: photos
input: {_target_: inhand.shared.recipes.sources.photos.PhotoSource}
