# A YOLO head on MobileNetV3-Large, which a CPU trains four times as fast as ResNet-18, from better ImageNet weights.
nc: 1
reg_max: 10
activation: nn.ReLU()
frozen: 7  # backbone blocks that keep their weights from real photos, so that they cannot learn pasting artefacts
backbone:
  - [-1, 1, TorchVision, [160, mobilenet_v3_large, null, True, 3, True]]
  - [0, 1, Index, [40, 7]]
  - [0, 1, Index, [112, 13]]
  - [0, 1, Index, [160, 16]]
head:
  - [-1, 1, SPPF, [96, 5]]
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 2], 1, Concat, [1]]
  - [-1, 1, Conv, [64, 1, 1]]
  - [-1, 1, Bottleneck, [64]]
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [0, 1, Index, [3, 0]]
  - [-1, 1, Conv, [16, 4, 4, 0]]  # the frozen blocks blur exact edges and colours, which masks need
  - [-1, 1, Conv, [32, 3, 2]]
  - [[-1, 9, 1], 1, Concat, [1]]
  - [-1, 1, Conv, [48, 1, 1]]
  - [-1, 1, Conv, [32, 3, 2]]
  - [[-1, 8], 1, Concat, [1]]
  - [-1, 1, Conv, [64, 1, 1]]
  - [-1, 1, Conv, [48, 3, 2]]
  - [[-1, 4], 1, Concat, [1]]
  - [-1, 1, Conv, [96, 1, 1]]
  - [[14, 17, 20], 1, Detect, [nc]]
semantic:  # after layer 14, to predict class boundaries at stride 4
  - [-1, 1, Conv, [16, 1, 1]]
  - [-1, 1, nn.Upsample, [None, 2, bilinear]]
  - [[-1, 11], 1, Concat, [1]]
  - [-1, 1, Conv, [16, 3, 1]]
