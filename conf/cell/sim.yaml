# The twin of the scene.
flaws: {}
devices: ${scene.twin}
scenes: ${scene.scenes}
emulator: ${oc.select:scene.emulator,null}
# For the invisible marker.
painted: {}
booth:
  _target_: inhand.sim.uv_booth.twin.connect
  id: booth_twin
  painted: ${..painted}
booth_scenes:
  _target_: inhand.sim.uv_booth.twin.render_test_scenes
  painted: ${..painted}
