# For picking, where a cable is a hundredth of the picture wide.
defaults:
  - pretrained
  - _self_
frame: 448
