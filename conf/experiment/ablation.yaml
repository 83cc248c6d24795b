# @package _global_
# For recipe=photos: what blends, shadows and distractors are each worth. Give it photos= and test=.
synth:
  images: 2000
model:
  epochs: 2
  windows: 2400
sweep:
  rows:
    photo: {}
    hard edges: {words: "synth.staging.blends=[none]"}
    four blends: {words: "synth.staging.blends=[none,gaussian,motion,poisson]"}
    no shadows: {words: "synth.staging.look.shadow=0"}
    no distractors: {words: "synth.distractor_count=[0,0] synth.staging.decoys=0"}
