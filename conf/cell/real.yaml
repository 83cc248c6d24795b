# Real devices, planned in the twin.
live: true
acceptance: 3
robot: {}
sensor: {}
lights: {}
devices:
  _target_: inhand.real.cell.connect
  id: real_cell
  robot: ${oc.select:robot.driver,null}
  sensor: ${sensor.driver}
  stand_in: ${oc.select:sensor.stand_in,null}
  operator: ${scene.operator}
  connection:
    robot: ${cell.robot}
    sensor: ${cell.sensor}
checks:
  _target_: inhand.real.cell.iterate_checks
  robot: ${..devices.robot}
  sensor: ${..devices.sensor}
  stand_in: ${..devices.stand_in}
  connection: ${..devices.connection}
booth:
  _target_: inhand.real.booth.connect
  id: real_booth
  sensor: ${sensor.driver}
  connection:
    sensor: ${cell.sensor}
    lights: ${cell.lights}
