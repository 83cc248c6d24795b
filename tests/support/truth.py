"""Independent ground truth for tests and benchmarks: PyBullet's own collision checks, and the twin's true state."""

import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
from inhand.shared.commands.launch import configure
from inhand.shared.cutouts.record import read_cutouts
from inhand.shared.geometry.shapes import make_box_corners
from inhand.shared.geometry.transforms import compute_rotation_angle, transform_points
from inhand.shared.planning.model import FIXED
from inhand.shared.planning.plan import ViewPlan, plan_views
from inhand.shared.planning.settings import PlanSettings
from inhand.shared.runtime.settings import MM
from inhand.shared.tubes.capture.collect import collect_captures
from inhand.shared.tubes.capture.held_tubes import make_held_tubes
from inhand.shared.tubes.capture.settings import CollectSettings
from inhand.sim.model.depth_buffer import DepthBuffer
from inhand.sim.model.surfaces import ScanSurface
from inhand.sim.physics.bullet import create_client, from_bullet_pose, suppress_native_output, to_bullet_pose
from inhand.sim.tubes.twin import TubeTwin
from inhand.sim.tubes.twin_model import TubeTwinModel

ROOT = Path(__file__).parents[2]

# Indices into the tuples of PyBullet's getJointInfo and getClosestPoints.
_JOINT_INDEX = 0
_JOINT_NAME = 1
_JOINT_TYPE = 2
_JOINT_UPPER_LIMIT = 9
_CHILD_LINK_NAME = 12
_LINK_A = 3
_LINK_B = 4
_DISTANCE = 8

_FIRST_WRIST_JOINT = 4


def load_setup(*overrides):
    """Return the setup that these command-line overrides configure: a `TubeSetup`, unless they choose another scene."""
    return configure("doctor", overrides).workcell.setup


def find_real_data(name):
    """Return the directory `name` under `INHAND_TEST_DATA`, or None if there is none."""
    root = os.environ.get("INHAND_TEST_DATA")
    return Path(root, name) if root and Path(root, name).exists() else None


def compute_box_iou(a, b):
    """Return the intersection over union of two (left, top, right, bottom) boxes."""
    width = max(min(a[2], b[2]) - max(a[0], b[0]), 0)
    height = max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    intersection = width * height
    return intersection / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - intersection)


def plan_tube_views(model, setup, directory, *, seed=0, **plan_settings):
    """Run the plan stage for the tubes of `setup`, and return its `ViewPlan`."""
    stage = plan_views(model, setup, make_held_tubes(setup), directory, PlanSettings(**plan_settings), seed=seed)
    return ViewPlan.load(stage.path)


class SimulatedCollection:
    """Runs the plan and collect stages in the twin, as whose sensor it records the truth behind each scan.

    `true_caps` maps the stem of each in-hand capture to the labels of its caps. `true_rack_poses` holds the
    `T_base_rack` of each rack capture.
    """

    def __init__(self, setup, directory, *, captures, racks, seed=0):
        self.setup = setup
        self.twin = TubeTwin(setup, seed)
        self.model = TubeTwinModel(setup)
        self.plan = plan_tube_views(self.model, setup, directory / "plan", seed=seed, captures=captures)
        self._truths = []
        cell = replace(self.twin.cell, sensor=self)
        settings = CollectSettings(racks=racks)
        self.path = collect_captures(
            lambda: nullcontext(cell), self.model, setup, self.plan, directory / "captures", settings, seed=seed
        ).path
        stems = [f"{name}-{index:04d}" for name in setup.objects.tubes for index in range(captures)]
        self.true_caps = dict(zip(stems, self._truths, strict=False))
        # Two scans come between: the empty table, and the rack before its first push.
        self.true_rack_poses = self._truths[len(stems) + 2 :]

    def capture(self):
        capture = self.twin.scanner.capture()
        self._truths.append(self.twin.scanner.compute_true_labels() or self.twin.world.T_base_rack)
        return capture

    def compute_cutout_ious(self, cutout_directory):
        """Return the IoU of each cut-out's box with the true box of its cap."""
        ious = []
        for cutout in read_cutouts(cutout_directory)[0]:
            stem, hand_number = cutout.path.stem.rsplit("_", 1)
            x, y, width, height = cutout.box_xywh
            true_box = self.true_caps[stem][int(hand_number) - 1].box
            ious.append(compute_box_iou((x, y, x + width, y + height), true_box))
        return np.array(ious)


class BulletReference:
    """A collision scene in PyBullet, which reads the URDF itself and computes distances with its own code."""

    def __init__(self, model, scene):
        self.scene = scene
        self.bullet = bullet = create_client()
        with suppress_native_output():
            self.body = bullet.loadURDF(str(model.robot.path), useFixedBase=True)
        joints = [bullet.getJointInfo(self.body, index) for index in range(bullet.getNumJoints(self.body))]
        joint_names = [joint[_JOINT_NAME].decode() for joint in joints]
        self.arm_joint_indices = [[joint_names.index(name) for name in arm] for arm in model.robot.joint_names]
        self.movable_joint_indices = [
            joint[_JOINT_INDEX] for joint in joints if joint[_JOINT_TYPE] != bullet.JOINT_FIXED
        ]
        link_names = [bullet.getBodyInfo(self.body)[0], *(joint[_CHILD_LINK_NAME] for joint in joints)]
        self._links = {index: model.robot.links[name.decode()] for index, name in enumerate(link_names, start=-1)}
        for joint in joints:
            if joint[_JOINT_TYPE] == bullet.JOINT_PRISMATIC:
                bullet.resetJointState(self.body, joint[_JOINT_INDEX], joint[_JOINT_UPPER_LIMIT])
        self._fixtures = [
            self.add_hull(solid.points) for solid in scene.solids if solid.arm == FIXED and not solid.mount
        ]
        self._held_bodies = [self.add_hull(solid.points) for solid in scene.held]

    def add_hull(self, points):
        """Add a static convex body, and return its id."""
        shape = self.bullet.createCollisionShape(self.bullet.GEOM_MESH, vertices=points.tolist())
        return self.bullet.createMultiBody(0, shape)

    def set_arm_joints(self, arm, joints):
        """Move one arm and what it holds, and return the pose of its last joint's frame."""
        indices = self.arm_joint_indices[arm]
        self.bullet.resetJointStatesMultiDof(self.body, indices, [[angle] for angle in joints])
        position, quaternion = self.bullet.getLinkState(self.body, indices[-1], computeForwardKinematics=True)[4:6]
        T_base_last = from_bullet_pose(position, quaternion) @ np.linalg.inv(self._links[indices[-1]].T_joint_link)
        if self._held_bodies:
            self.bullet.resetBasePositionAndOrientation(self._held_bodies[arm], *to_bullet_pose(T_base_last))
        return T_base_last

    def has_contact(self, arms, margin):
        """Return whether `arms` or what they hold are within `margin` of anything else, or touch themselves."""
        return (
            any(link.arm in arms for fixture in self._fixtures for link in self._list_links_near(fixture, margin))
            or (bool(self._held_bodies) and any(self._has_held_contact(arm, arms, margin) for arm in arms))
            or self._has_link_contact(arms, margin)
        )

    def is_occluded(self, arm, T_base_last, margin):
        """Return whether `arm` or the torso is within `margin` of one of that arm's viewing cones."""
        for constraint in self.scene.sights:
            if constraint.target.arm != arm:
                continue
            target = transform_points(T_base_last, constraint.target.points)
            cone = self.add_hull(np.vstack([target, constraint.viewpoint]))
            links = self._list_links_near(cone, margin)
            self.bullet.removeBody(cone)
            if any(link.arm in (arm, FIXED) and link.joint != constraint.target.joint for link in links):
                return True
        return False

    def _list_links_near(self, other_body, margin):
        return [self._links[point[_LINK_A]] for point in self.bullet.getClosestPoints(self.body, other_body, margin)]

    def _has_held_contact(self, arm, arms, margin):
        held_body = self._held_bodies[arm]
        other_bodies = [*self._fixtures, *(self._held_bodies[other] for other in arms if other != arm)]
        if any(self.bullet.getClosestPoints(held_body, other, margin) for other in other_bodies):
            return True
        for point in self.bullet.getClosestPoints(self.body, held_body, margin):
            link = self._links[point[_LINK_A]]
            if link.arm == arm:
                min_distance = 0 if link.joint < _FIRST_WRIST_JOINT else -np.inf
            else:
                min_distance = margin / 2 if link.arm == FIXED else margin
            if link.arm in (*arms, FIXED) and point[_DISTANCE] < min_distance:
                return True
        return False

    def _has_link_contact(self, arms, margin):
        for point in self.bullet.getClosestPoints(self.body, self.body, margin):
            a = self._links[point[_LINK_A]]
            b = self._links[point[_LINK_B]]
            if a.arm not in arms or b.arm not in (*arms, FIXED) or a.joint == b.joint == 0:
                continue
            if b.arm not in (a.arm, FIXED):
                return True
            if abs(a.joint - b.joint) > 2 and point[_DISTANCE] < (0 if a.arm == b.arm else margin / 2):
                return True
        return False


def measure_cap_occlusion(twin):
    """Return the fraction (caps, 2) of each held cap that the robot hides from the camera, and from the projector."""
    world = twin.world
    surface = ScanSurface.concatenate([*world.robot.get_fixed_surfaces(), world.build_moving_surfaces()[0]])
    views = (
        (world.setup.sensor.native_camera, world.calibration.T_base_cam),
        (world.setup.sensor.projector, world.calibration.T_base_projector),
    )
    fractions = []
    for label in range(1, len(world.held_tubes) + 1):
        cap_triangles = surface.corners[surface.labels == label]
        for camera, T_base_view in views:
            cap_points = transform_points(np.linalg.inv(T_base_view), cap_triangles.reshape(-1, 3))
            buffer = DepthBuffer(camera.crop(*camera.get_bounding_slices(cap_points)), T_base_view)
            buffer.draw(cap_triangles)
            cap_mask = buffer.inverse_depth > 0
            buffer.draw(surface.corners)
            fractions.append(np.mean(surface.labels[buffer.triangle_indices[cap_mask]] != label))
    return np.reshape(fractions, (-1, 2))


def measure_calibration_errors(world, result):
    """Compare a `CalibrationResult` with the twin's true `world`.

    `arms_mm` is the error of the camera's position relative to an arm's mount, `hands_mm` that of a hand's position as
    the camera sees it, and `degrees` that of the camera's rotation, each for the worst arm. `base_mm` is the error of
    the camera's position in the base frame.
    """
    T_base_cam = np.array(result.T_base_cam)
    true_T_base_cam = world.calibration.T_base_cam
    base_angle = compute_rotation_angle(np.linalg.inv(T_base_cam) @ true_T_base_cam)
    hand_positions = np.column_stack([make_box_corners(*world.setup.work_area.bounds), np.full(4, 0.15)])
    errors = []
    for chain, true_mount in zip(world.chains, world.mounts, strict=True):
        T_mount_cam = np.linalg.inv(result.mounts[chain.name]) @ T_base_cam
        true_T_mount_cam = np.linalg.inv(true_mount) @ true_T_base_cam
        seen_positions = transform_points(T_mount_cam @ np.linalg.inv(true_T_mount_cam), hand_positions)
        mount_angle = compute_rotation_angle(np.linalg.inv(T_mount_cam) @ true_T_mount_cam)
        errors.append(
            {
                "arms_mm": np.linalg.norm((T_mount_cam - true_T_mount_cam)[:3, 3]) / MM,
                "hands_mm": np.linalg.norm(seen_positions - hand_positions, axis=1).max() / MM,
                "degrees": np.degrees(max(mount_angle, base_angle)),
            }
        )
    worst_errors = {key: max(arm_errors[key] for arm_errors in errors) for key in errors[0]}
    return worst_errors | {"base_mm": np.linalg.norm((T_base_cam - true_T_base_cam)[:3, 3]) / MM}
