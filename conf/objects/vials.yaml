# Other caps and another rack than those that the defaults were chosen on.
tubes:
  green:
    diameter_mm: 13
    length_mm: 82
    cap: {diameter_mm: 15.5, height_mm: 15, colour: [120, 190, 130], ribs: 30, recess_diameter_mm: 8}
  grey:
    diameter_mm: 15
    length_mm: 104
    cap: {diameter_mm: 18, height_mm: 14, colour: [165, 165, 170], gloss: 0.1}
  orange:
    diameter_mm: 14
    length_mm: 95
    clear: false
    cap: {diameter_mm: 17, height_mm: 10, colour: [240, 150, 50], gloss: 0.5, ribs: 12}
  red_dot:
    diameter_mm: 14
    length_mm: 95
    cap:
      diameter_mm: 17
      height_mm: 20
      colour: [210, 60, 60]
      ring: {colour: [40, 40, 40], outer_mm: 5}
rack:
  size_mm: [176, 132, 50]
  columns: 8
  rows: 6
  pitch_mm: [21, 21]
  opening_mm: [17.5, 17.5]
  colour: [150, 150, 160]
