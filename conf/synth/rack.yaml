# The in-hand paper's SR: caps on captured racks, whose surroundings are swapped half of the time.
onto: rack
images: 600
count: [30, 30]
augment:
  scale: [0.97, 1.03]  # the paper's 0.9 to 1.1 would make a 14 mm cap as large as a 16 mm one
