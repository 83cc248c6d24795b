# What `model=NAME.pt` and `model=NAME.yaml` start from: deeper networks need wider windows and gentler steps.
source: yolo11n.yaml
window: 320
windows: 1600
batch: 8
learning_rate: 0.001
