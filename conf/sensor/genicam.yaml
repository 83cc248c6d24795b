# A PhoXi M over GigE Vision. For another GenICam camera, state its size and optics too.
driver: {_target_: inhand.real.genicam.connect, id: genicam}
