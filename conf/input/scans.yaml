# @package _global_
# captures= of scans that other tools saved.
defaults:
  - override /cell: replay
  - override /recipe: photos
input: {_target_: inhand.shared.recipes.sources.scans.ScanSource}
