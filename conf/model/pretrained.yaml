# For photos: our network on an ImageNet backbone, which Hugging Face serves once.
source: pretrained
backbone: timm/mobilenetv3_large_100.ra_in1k
frame: 352
window: 256
windows: 3200
epochs: 8
learning_rate: 0.001
hidden: 0
elsewhere: 0.05
zoom: [0.8, 1.25]
