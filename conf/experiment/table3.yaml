# @package _global_
# The paper's Table III: the mix of captures and pasted racks.
defaults: [laptop, _self_]
sweep:
  rows:
    RO800+SR200: {words: "observed=800 images=200", paper: 0.978}
    RO800+SR400: {words: "observed=800 images=400", paper: 0.979}
    RO800+SR800: {words: "observed=800 images=800", paper: 0.981}
    RO800+SR1600: {words: "observed=800 images=1600", paper: 0.985}
    RO200+SR800: {words: "observed=200 images=800", paper: 0.971}
    RO400+SR800: {words: "observed=400 images=800", paper: 0.979}
    RO1600+SR800: {words: "observed=1600 images=800", paper: 0.983}
