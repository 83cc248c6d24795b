# @package _global_
defaults:
  - override /recipe: null
command: {_target_: inhand.shared.commands.tasks.emulate.EmulateTask}
help:
  order: 17
  summary: "Serve an emulated controller and scanner, to rehearse cell=real."
  examples:
    - port=8080 pace=10
