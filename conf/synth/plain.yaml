# Cut-outs as they are: hard edges, native size and colour, and overlap allowed.
onto: background
count: [1, 30]
max_covered: 1
soft_edges: false
augment:
  chance: 0
