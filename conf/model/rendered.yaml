# For rendered scenes, which differ more from each other than pasted ones, and take longer to learn.
defaults:
  - pretrained
frame: 288
epochs: 24
learning_rate: 0.0015
