# The twin's PhoXi, served by `inhand emulate`.
driver: {_target_: inhand.real.emulated.connect, id: emulated_scanner}
stand_in: {_target_: inhand.real.tubes.emulated_operator.create_operator, id: emulated_operator}
