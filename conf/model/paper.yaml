# The in-hand paper's YOLOv5x at 1376 pixels, from COCO weights that ultralytics downloads. It needs a GPU.
source: yolov5xu.pt
window: 1376
windows: 1920
epochs: 30
batch: 2
learning_rate: 0.0002
stop_at: 0.99
