"""A full-size in-hand capture, against PyBullet's `getCameraImage` on the same triangles at each frame."""

import numpy as np
from inhand.sim.model.surfaces import ScanSurface
from inhand.sim.model.twin_model import TwinModel
from inhand.sim.physics.bullet import create_client
from inhand.sim.tubes.twin import TubeTwin
from support.truth import load_setup, plan_tube_views

from bench import Figure, time_call


def time_pybullet_render(world):
    """Return the seconds of the faster of two renders without shadows, which is PyBullet's fastest mode."""
    bullet = create_client()
    camera = world.setup.sensor.native_camera
    surface = ScanSurface.concatenate([world.build_static_surface(), *world.build_moving_surfaces()])
    for triangles in np.array_split(surface.corners, 4):
        points = triangles.reshape(-1, 3)
        shape = bullet.createVisualShape(bullet.GEOM_MESH, vertices=points.tolist(), indices=list(range(len(points))))
        bullet.createMultiBody(0, -1, shape)
    view = (np.diag([1, -1, -1, 1]) @ np.linalg.inv(world.calibration.T_base_cam)).T.ravel()
    projection = bullet.computeProjectionMatrixFOV(world.setup.sensor.fov_deg[1], camera.width / camera.height, 0.1, 3)
    return min(
        time_call(lambda: bullet.getCameraImage(camera.width, camera.height, view, projection))[0] for _ in range(2)
    )


def measure(directory):
    setup = load_setup("sensor=phoxi_full")
    twin = TubeTwin(setup)
    plan = plan_tube_views(TwinModel(setup), setup, directory, captures=10)
    for arm, gripper in twin.cell.grippers.items():
        twin.cell.operator.hand_over(arm, "white", gripper)
    twin.scanner.capture()  # compiles, once for each install
    durations = []
    for frame in plan.frames:
        twin.world.joints = frame
        durations.append((time_call(twin.scanner.capture)[0], time_pybullet_render(twin.world)))
    twin_ms, bullet_ms = np.mean(durations, axis=0) * 1000
    yield Figure(
        "2064×1544",
        f"{twin_ms:.0f} ms against {bullet_ms:.0f} ms, {bullet_ms / twin_ms:.1f}×",
        "≥ 3×",
        bullet_ms >= 3 * twin_ms,
    )
