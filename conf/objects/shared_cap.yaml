# The four usual types, and a short tube with the same cap as the purple one.
defaults:
  - tubes
  - _self_
tubes:
  purple_short:
    diameter_mm: 13
    length_mm: 82
    max_covered: 0.4
    cap: ${..purple.cap}
