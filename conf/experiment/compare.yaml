# @package _global_
# The default run against true labels and against the paper's method, with the same model and steps.
sweep:
  words: seed=0,1,2
  rows:
    geometric: {words: "synth=geometric"}
    CL200: {words: "rendered=200 images=0 observed=0", paper: 0.990}
    RO1600+SR800: {words: "synth=rack images=800 plan.views=even model.zoom=[0.93,0.98] plan.captures=400", paper: 0.983}
