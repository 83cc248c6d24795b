# @package _global_
# The paper's Table VI: the mix of pasting on backgrounds and on racks.
defaults: [laptop, _self_]
observed: 0
sweep:
  rows:
    SB200+SR800: {words: "random_images=200 images=800", paper: 0.967}
    SB400+SR800: {words: "random_images=400 images=800", paper: 0.973}
    SB600+SR800: {words: "random_images=600 images=800", paper: 0.969}
    SB800+SR800: {words: "random_images=800 images=800", paper: 0.980}
    SB1600+SR800: {words: "random_images=1600 images=800", paper: 0.957}
    SB800+SR200: {words: "random_images=800 images=200", paper: 0.955}
    SB800+SR400: {words: "random_images=800 images=400", paper: 0.942}
    SB800+SR600: {words: "random_images=800 images=600", paper: 0.945}
    SB800+SR1600: {words: "random_images=800 images=1600", paper: 0.980}
