# @package _global_
defaults:
  - override /recipe: null
command: ${scene.pick}
help:
  order: 12
  summary: "Sort the tubes of a rack into a pattern, or clear a bin of parts."
  examples:
    - weights=runs/run/weights.pt pattern=target.csv
    - weights=runs/bin/weights.pt scene=bin trials=100
