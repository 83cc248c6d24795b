"""Solving both arms' candidate poses, against a loop that passes each pose to PyBullet."""

import numpy as np
from inhand.shared.planning.candidates import make_hand_poses, solve_candidates
from inhand.shared.planning.collision import PoseStatus
from inhand.shared.planning.scenes import make_observation_scene
from inhand.shared.planning.settings import PlanSettings
from inhand.shared.tubes.capture.held_tubes import make_held_tubes
from inhand.sim.model.twin_model import TwinModel
from inhand.sim.physics.bullet import to_bullet_pose
from support.truth import BulletReference, load_setup

from bench import Figure, time_call

CLEARANCE = 0.012
POSITION_TOLERANCE = 1e-3
ROTATION_TOLERANCE = 1e-2


def solve_with_pybullet(reference, arm, chain, goal):
    """Return the joint angles that one IK call finds from home, for the pose `goal` of the last joint's frame."""
    indices = reference.arm_joint_indices[arm]
    reference.bullet.resetJointStatesMultiDof(reference.body, indices, chain.home[:, None].tolist())
    # With PyBullet's default options, no pose is reached to within a millimetre.
    solution = reference.bullet.calculateInverseKinematics(
        reference.body,
        indices[-1],
        *to_bullet_pose(goal),
        maxNumIterations=100,
        residualThreshold=1e-4,
        jointDamping=[0.01] * len(reference.movable_joint_indices),
    )
    return np.take(solution, [reference.movable_joint_indices.index(index) for index in indices])


def count_valid_poses_with_pybullet(model, scene, poses):
    """Solve each pose for each arm, and run the checks in order until one fails."""
    reference = BulletReference(model, scene)
    valid_count = 0
    for arm, chain in enumerate(model.chains):
        for goal in poses.reshape(-1, 4, 4) @ np.linalg.inv(chain.T_last_hand):
            joints = solve_with_pybullet(reference, arm, chain, goal)
            if np.any((joints < chain.limits[:, 0]) | (joints > chain.limits[:, 1])):
                continue
            T_base_last = reference.set_arm_joints(arm, joints)
            error = np.abs(T_base_last - goal)
            valid_count += bool(
                error[:3, 3].max() < POSITION_TOLERANCE
                and error.max() < ROTATION_TOLERANCE
                and not reference.has_contact((arm,), scene.clearance)
                and not reference.is_occluded(arm, T_base_last, scene.clearance)
            )
    return valid_count


def measure(directory):
    setup = load_setup()
    model = TwinModel(setup)
    tubes = make_held_tubes(setup)
    rng = np.random.default_rng(0)
    scene = make_observation_scene(model, tubes, setup.calibration, CLEARANCE)
    poses = make_hand_poses(setup, tubes, PlanSettings())
    solve_candidates(scene, poses[:1], rng)  # compiles, once for each install
    seconds, candidates = time_call(lambda: solve_candidates(scene, poses, rng))
    bullet_seconds, bullet_count = time_call(lambda: count_valid_poses_with_pybullet(model, scene, poses))
    yield Figure(
        f"{candidates.statuses.size} candidates",
        f"{seconds:.2f} s against {bullet_seconds:.1f} s, {bullet_seconds / seconds:.0f}×",
        "≥ 10×",
        bullet_seconds >= 10 * seconds,
    )
    kept_count = int((candidates.statuses == PoseStatus.KEPT).sum())
    yield Figure("poses found", f"{kept_count} against {bullet_count}", "no fewer", kept_count >= bullet_count)
    dense_poses = make_hand_poses(setup, tubes, PlanSettings(grid_mm=30))
    seconds, candidates = time_call(lambda: solve_candidates(scene, dense_poses, rng))
    yield Figure(f"{candidates.statuses.size} candidates", f"{seconds:.1f} s")
