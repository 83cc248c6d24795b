# Tubes stood in the scanned rack's holes, with their bodies, shadows and the local light.
onto: rack
geometric: true
images: 2000
count: null
swap_background: 0.25
augment:
  scale: [0.975, 1.025]
  brightness: [0.92, 1.08]
