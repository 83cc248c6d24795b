# A PhoXi M at 2064×1544.
defaults: [phoxi, _self_]
binning: 1
