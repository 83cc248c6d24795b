# @package _global_
command: ${recipe}
help:
  order: 1
  summary: "From tubes, photos, meshes or painted objects to a scored detector and a report."
  examples:
    - objects=tubes.yaml out=runs/lab
    - photos=parts/ task=segment
    - meshes=cad/ unit=mm
    - frames=pairs/ marker.paints.red=liquid
    - scene=bin photos=parts/
    - experiment=smoke
