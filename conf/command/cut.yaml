# @package _global_
defaults:
  - override /recipe: null
command: {_target_: inhand.shared.commands.tasks.cut.CutTask}
help:
  order: 4
  summary: "Cut objects out of captures, photos, labelled images, meshes or web images."
  examples:
    - photos=parts/
    - captures=runs/collect
    - labelled=coco.json
    - urls=addresses.txt web.name=parcel
