# @package _global_
# A cell that no setting was chosen on: other caps and rack, a higher scanner, and the projector on the other side.
defaults:
  - override /objects: vials
  - override /model: quick
sensor:
  position_mm: [273, 0, 1200]
  yaw_deg: 180
sweep:
  rows:
    geometric: {words: "synth=geometric"}
    CL200: {words: "rendered=200 images=0 observed=0"}
