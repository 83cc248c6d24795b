# The industrial cut-paste paper: flat parts from above. It names its changes and their chances, but not their ranges.
images: 5000
size: [720, 540]
count: [2, 5]
augment: {chance: 1, brightness: [0.7, 1.3], contrast: [0.7, 1.3]}
staging:
  pose: {rotation_deg: 180, shear_deg: 10, span: [0.15, 0.5]}
  look: {shadow: 1, blur: 0.25, noise: 0.25}
  distractor_chance: 0.5
