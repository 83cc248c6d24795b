# Keys that a preset omits take the defaults of the settings classes; docs/settings.md lists them.
# A preset may override the groups above its own.
defaults:
  - cell: sim
  - robot: yumi
  - sensor: phoxi
  - objects: tubes
  - cut: fitted
  - synth: geometric
  - model: small
  - recipe: tubes
  - input: null
  - scene: tubes
  - _self_
  - experiment: null
  - command: run

# The twin draws meshes, whichever the cell is.
renderer:
  dataset: {_target_: inhand.sim.rendering.stages.render_dataset}
  cutouts: {_target_: inhand.sim.rendering.stages.cut_rendered}

# The types of the keys that a twin, a driver or an application validates. They give the help, and say which are paths.
external_types:
  objects: inhand.shared.tubes.objects.Labware
  cell.table: inhand.shared.cell.setup.Area
  cell.work_area: inhand.shared.cell.setup.Area
  cell.flaws: inhand.sim.model.perturbations.Perturbations
  cell.painted: inhand.sim.uv_booth.twin.BoothSettings
  cell.robot: inhand.real.connection.RobotConnection
  cell.sensor: inhand.real.connection.SensorConnection
  cell.lights: inhand.real.connection.LightsConnection
  scene.filling: inhand.sim.bins.filling.FillingSettings

# For submitit's logs, under `out`.
hydra:
  sweep:
    dir: .hydra
