# @package _global_
# The pallet paper's grid over model size and settings. `paper` is the mean of its three arrangements, on its own photos.
# The stock rows start from COCO weights that ultralytics downloads, and need a GPU.
sweep:
  words: "recipe=pallets model.learning_rate=0.0005,0.002 model.frame=288,640"
  rows:
    ours: {}
    nano: {words: "model=yolov8n.pt", paper: 0.722}
    small: {words: "model=yolov8s.pt", paper: 0.713}
    medium: {words: "model=yolov8m.pt", paper: 0.725}
    large: {words: "model=yolov8l.pt", paper: 0.742}
    extra large: {words: "model=yolov8x.pt", paper: 0.707}
