# @package _global_
defaults:
  - override /recipe: null
command: {_target_: inhand.shared.commands.tasks.studio.StudioTask}
help:
  order: 13
  summary: "Inspect and adjust a run in the browser."
  examples:
    - run=runs/run
