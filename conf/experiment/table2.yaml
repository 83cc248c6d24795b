# @package _global_
# The paper's Table II: each kind of training data, and their mixes. CL is racks that the twin renders with true labels.
defaults: [laptop, _self_]
sweep:
  rows:
    CL200: {words: "rendered=200 images=0 observed=0 model.zoom=[0.98,1.02]", paper: 0.990}
    RO1600: {words: "images=0", paper: 0.657}
    SR1600: {words: "images=1600 count=[25,25] observed=0", paper: 0.940}
    SB1600: {words: "images=0 random_images=1600 observed=0", paper: 0.874}
    RO1600+SR800: {words: "images=800", paper: 0.983}
    RO1600+SB800: {words: "images=0 random_images=800", paper: 0.959}
    RO1600+SR400+SB400: {words: "images=400 random_images=400", paper: 0.986}
    SR800+SB800: {words: "random_images=800 observed=0", paper: 0.980}
