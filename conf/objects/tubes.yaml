# Four types like the paper's. Copy this file to describe your own; docs/objects.md lists the keys.
tubes:
  blue:
    diameter_mm: 12
    length_mm: 76
    max_covered: 0.4  # short, so its neighbours often hide it
    cap: {diameter_mm: 14, height_mm: 12, colour: [115, 170, 235], ribs: 20, recess_diameter_mm: 6}
  purple:
    diameter_mm: 13
    length_mm: 100
    cap: {diameter_mm: 16, height_mm: 18, colour: [135, 95, 190], ribs: 24, recess_diameter_mm: 7}
  white:
    diameter_mm: 13
    length_mm: 107
    cap: {diameter_mm: 16.4, height_mm: 18, colour: [235, 235, 230], ribs: 24, recess_diameter_mm: 7}
  purple_ring:
    diameter_mm: 13
    length_mm: 107
    cap:
      diameter_mm: 16.4
      height_mm: 18
      colour: [235, 235, 230]
      ribs: 24
      recess_diameter_mm: 7
      ring: {colour: [170, 135, 205], inner_mm: 7, outer_mm: 10.5}
rack:
  size_mm: [191, 97, 58]
  columns: 10
  rows: 5
  pitch_mm: [18.5, 18]
  opening_mm: [16.5, 17]
