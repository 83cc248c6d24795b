# @package _global_
# Cut the parts out of photos, paste them, train and score.
defaults:
  - override /synth: photo
  - override /model: pretrained
recipe:
  _target_: inhand.shared.recipes.photos.PhotosRecipe
