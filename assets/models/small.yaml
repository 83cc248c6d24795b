# A YOLO for objects of 8 to 40 pixels, with no layers for larger ones. It detects at stride 4 only, since the visible
# sliver of an occluded object would share a coarser cell with the object in front.
nc: 1
reg_max: 6  # a box edge is at most 5 strides from its anchor; ultralytics' default of 16 makes the head far wider
activation: nn.ReLU()  # faster than SiLU on a CPU
backbone:
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, Conv, [24, 3, 2]]
  - [-1, 1, Conv, [48, 3, 2]]
  - [-1, 1, Bottleneck, [48]]
  - [-1, 1, C2f, [48, True]]
  - [-1, 1, Conv, [64, 3, 2]]
  - [-1, 1, Bottleneck, [64]]
head:
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 4], 1, Concat, [1]]
  - [-1, 1, Conv, [32, 1, 1]]
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 1], 1, Concat, [1]]
  - [-1, 1, Conv, [16, 1, 1]]
  - [[-1], 1, Detect, [nc]]
