# @package _global_
# The paper's Table IV: objects an image (T), and the share of one that may be covered (t).
defaults: [laptop, _self_]
observed: 800
sweep:
  rows:
    T10-t0.1: {words: "count=[10,10] synth.max_covered=0.1 synth.max_covered_by_class.blue=0.1", paper: 0.961}
    T20-t0.1: {words: "count=[20,20] synth.max_covered=0.1 synth.max_covered_by_class.blue=0.1", paper: 0.968}
    T30-t0.1: {words: "count=[30,30] synth.max_covered=0.1 synth.max_covered_by_class.blue=0.1", paper: 0.978}
    T40-t0.1: {words: "count=[40,40] synth.max_covered=0.1 synth.max_covered_by_class.blue=0.1", paper: 0.970}
    T30-t0.2: {words: "count=[30,30] synth.max_covered=0.2 synth.max_covered_by_class.blue=0.2", paper: 0.978}
    T30-t0.4: {words: "count=[30,30] synth.max_covered=0.4 synth.max_covered_by_class.blue=0.4", paper: 0.986}
    T30-t0.6: {words: "count=[30,30] synth.max_covered=0.6 synth.max_covered_by_class.blue=0.6", paper: 0.978}
    T30-t0.8: {words: "count=[30,30] synth.max_covered=0.8 synth.max_covered_by_class.blue=0.8", paper: 0.988}
