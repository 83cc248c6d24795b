# @package _global_
# A bin of parts under a colour camera.
defaults:
  - override /robot: ur10e
  - override /sensor: overhead
  - override /recipe: bin
scene:
  layout:
    table: {x_mm: [-450, 1100], y_mm: [-900, 900]}
    work_area: {x_mm: [440, 960], y_mm: [-300, 300]}
  filling: {}
  setup: {_target_: inhand.shared.cell.setup.Setup}
  pick: {_target_: inhand.shared.recipes.bins.pick.ClearBinsTask}
  operator: {_target_: inhand.real.terminal_operator.TerminalOperator}
  model: {_target_: inhand.sim.model.twin_model.TwinModel}
  twin:
    _target_: inhand.sim.bins.twin.connect
    id: bin_twin
    flaws: ${oc.select:cell.flaws,null}
    filling: ${scene.filling}
  photos:
    _target_: inhand.sim.bins.stages.take_photos
    count: 12  # of each rigid part; cables and bins vary more, and get more
    filling: ${scene.filling}
  scenes:
    _target_: inhand.sim.bins.stages.render_test_scenes
    filling: ${scene.filling}
