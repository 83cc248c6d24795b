# The in-hand paper's SB: cut-outs anywhere on backgrounds.
onto: background
count: [35, 35]
