# @package _global_
# captures= that inhand recorded.
defaults:
  - override /cell: replay
  - override /recipe: tubes
input: {_target_: inhand.shared.recipes.tubes.source.CaptureSource}
