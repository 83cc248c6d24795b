# Racks of tubes under a depth scanner.
setup: {_target_: inhand.shared.tubes.setup.TubeSetup}
held_object: {_target_: inhand.shared.tubes.capture.held_tubes.make_held_tubes}
pick: {_target_: inhand.shared.recipes.tubes.racks.SortTubesTask}
detect: {_target_: inhand.shared.recipes.tubes.racks.ReadRacksTask}
operator: {_target_: inhand.real.tubes.operator.RackTerminalOperator}
model: {_target_: inhand.sim.tubes.twin_model.TubeTwinModel}
twin:
  _target_: inhand.sim.tubes.twin.connect
  id: tube_twin
  flaws: ${oc.select:cell.flaws,null}
scenes:
  _target_: inhand.sim.tubes.scenes.RackSceneGenerator
  id: rack_scenes
  flaws: ${oc.select:cell.flaws,null}
emulator:
  _target_: inhand.sim.tubes.emulator.serve_tube_emulator
  flaws: ${oc.select:cell.flaws,null}
