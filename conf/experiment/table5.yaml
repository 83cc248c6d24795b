# @package _global_
# The paper's Table V: SR800+SB800 from fewer cut-outs. A capture of each of four classes gives eight.
defaults: [laptop, _self_]
observed: 0
random_images: 800
sweep:
  rows:
    caps400: {words: "plan.captures=50", paper: 0.979}
    caps800: {words: "plan.captures=100", paper: 0.973}
    caps1600: {words: "plan.captures=200", paper: 0.982}
    caps3200: {words: "plan.captures=400", paper: 0.980}
