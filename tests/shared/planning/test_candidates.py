import numpy as np
import pytest
from inhand.shared.planning.candidates import make_hand_poses, sample_axis_directions, solve_candidates
from inhand.shared.planning.collision import PoseStatus
from inhand.shared.planning.scenes import make_observation_scene
from inhand.shared.planning.settings import PlanSettings
from inhand.shared.tubes.capture.held_tubes import make_held_tubes
from support.truth import BulletReference, measure_cap_occlusion


@pytest.fixture(scope="module")
def scene(model, setup):
    return make_observation_scene(model, make_held_tubes(setup), setup.calibration, 0.012)


@pytest.fixture(scope="module")
def candidates(scene, setup):
    poses = make_hand_poses(setup, make_held_tubes(setup), PlanSettings())
    return solve_candidates(scene, poses, np.random.default_rng(0))


def render_occlusion(twin, candidates, status):
    """Return the hidden and shaded fraction (N, 2) of the left hand's cap, at about 30 candidates with `status`."""
    twin.cell.operator.hand_over("left", "white", twin.cell.grippers["left"])
    solutions = candidates.joints[0][candidates.statuses[0] == status]
    fractions = []
    for joints in solutions[:: len(solutions) // 30]:
        twin.world.joints[0] = joints
        fractions.append(measure_cap_occlusion(twin)[0])
    return np.array(fractions)


def test_axis_directions_are_an_icosphere_cut_at_the_tilt():
    assert len(sample_axis_directions(np.pi)) == 642
    assert sample_axis_directions(0) == pytest.approx(np.array([[0, 0, 1]]))
    # A spherical cap of half-angle θ covers (1 - cos θ) / 2 of the sphere.
    assert len(sample_axis_directions(np.radians(60))) == pytest.approx(642 / 4, rel=0.06)


def test_hand_poses_rotate_grasps_about_the_object_axis(candidates):
    grasps = candidates.T_base_hand[100]
    assert np.allclose(grasps[:, :3, 2:], grasps[0, :3, 2:])
    angles = np.degrees(np.arccos(grasps[1:, :3, 0] @ grasps[0, :3, 0]))
    assert angles == pytest.approx([60, 120, 180, 120, 60], abs=1e-4)


def test_kept_candidates_reach_their_pose_in_pybullet(model, scene, candidates):
    reference = BulletReference(model, scene)
    for arm, chain in enumerate(model.chains):
        is_kept = candidates.statuses[arm] == PoseStatus.KEPT
        assert is_kept.mean() > 0.3
        goals = candidates.T_base_hand[is_kept]
        for joints, goal in zip(candidates.joints[arm][is_kept][::50], goals[::50], strict=True):
            assert reference.set_arm_joints(arm, joints) @ chain.T_last_hand == pytest.approx(goal, abs=1e-3)


def test_kept_candidates_stay_inside_the_joint_limits_by_a_margin(model, candidates):
    for chain, joints, statuses in zip(model.chains, candidates.joints, candidates.statuses, strict=True):
        kept_joints = joints[statuses == PoseStatus.KEPT]
        low, high = chain.limits.T
        assert np.minimum(kept_joints - low, high - kept_joints).min() > np.radians(0.49)


def test_kept_candidates_render_without_occlusion(twin, candidates):
    assert not render_occlusion(twin, candidates, PoseStatus.KEPT).any()


@pytest.mark.parametrize(
    ("status", "column"), [(PoseStatus.HIDDEN_FROM_CAMERA, 0), (PoseStatus.SHADED_FROM_PROJECTOR, 1)]
)
def test_occluded_candidates_often_render_with_occlusion(twin, candidates, status, column):
    assert np.mean(render_occlusion(twin, candidates, status)[:, column] > 0) > 0.3
