# A PhoXi M at 1032×772.
binning: 2
driver: {_target_: inhand.real.phoxi.connect, id: phoxi}
