# @package _global_
# Label what glows, paste it onto more backgrounds, train a semantic segmenter and score it.
defaults:
  - override /synth: photo
  - override /model: pretrained
recipe:
  _target_: inhand.shared.recipes.marker.MarkerRecipe
marker:
  task: semantic
synth:
  images: 2500
  count: [1, 2]
  staging: {look: {hue: 0, camouflage: 0.6}}
model:
  frame: 288
  window: 224
  epochs: 6
  learning_rate: 0.002
