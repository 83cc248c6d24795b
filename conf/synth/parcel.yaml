# Scrape, Cut, Paste and Learn: each arrangement in four blends, on a background at its own size.
images: 10000
count: [1, 4]
distractor_count: [2, 4]
max_covered: 1
augment: {chance: 0}
staging:
  pose: {rotation_deg: 30, span: [0.15, 0.4], max_upscale: 1.2}  # the paper turns its objects, and names no limit
  blends: [none, gaussian, motion, poisson]
  max_iou: 0.5
  native_size: true
