# @package _global_
defaults:
  - override /recipe: null
command: {_target_: inhand.shared.commands.tasks.render.RenderTask}
help:
  order: 6
  summary: "Render meshes, or the built-in pallets, into a labelled dataset."
  examples:
    - meshes=cad/ unit=mm images=2000 task=segment
