import numpy as np
import pytest
from inhand.shared.errors import PlanningError
from inhand.shared.geometry.transforms import transform_points
from inhand.shared.planning.collision import PATH_STEP, CollisionChecker, CollisionScene, PoseStatus
from inhand.shared.planning.model import ConvexSolid
from inhand.shared.planning.paths import find_path
from inhand.shared.planning.scenes import make_holding_scene
from inhand.shared.tubes.capture.held_tubes import make_held_tubes
from scipy.optimize import nnls
from support.truth import BulletReference

CLEARANCE = 0.012
BOTH_ARMS = (0, 1)


@pytest.fixture(scope="module")
def checker(model, setup):
    return CollisionChecker(make_holding_scene(model, make_held_tubes(setup), CLEARANCE))


@pytest.fixture(scope="module")
def reference(model, checker):
    return BulletReference(model, checker.scene)


def compute_hull_distance(a, b):
    """Return the exact distance between two convex hulls, by least squares over convex weights."""
    differences = (a[:, None] - b).reshape(-1, 3)
    weights = nnls(np.vstack([differences.T, np.full(len(differences), 1e3)]), [0, 0, 0, 1e3])[0]
    return np.linalg.norm(weights @ differences)


def set_configuration(reference, configuration):
    for arm, joints in enumerate(configuration):
        reference.set_arm_joints(arm, joints)


def test_checker_matches_the_exact_hull_distance_conservatively(model):
    rng = np.random.default_rng(0)
    chain = model.chains[0]
    T_base_last = chain.compute_joint_poses(chain.home[None])[0, -1]
    free_count = 0
    for _ in range(300):
        held, obstacle = rng.normal(size=(2, 12, 3)) * rng.uniform(0.002, 0.05, (2, 1, 3))
        obstacle = transform_points(T_base_last, obstacle + rng.normal(0, 0.04, 3))
        scene = CollisionScene([chain], [ConvexSolid("held", held, 0, 6), ConvexSolid("obstacle", obstacle)], CLEARANCE)
        distance = compute_hull_distance(transform_points(T_base_last, held), obstacle)
        if CollisionChecker(scene).is_free(chain.home[None]):
            assert distance > CLEARANCE - 1e-6
            free_count += 1
        else:
            assert distance < CLEARANCE + 0.0005
    assert 50 < free_count < 250


def test_checker_agrees_with_pybullet(checker, reference):
    samples = np.random.default_rng(1).normal(checker.home, 0.4, (300, 2, 7))
    configurations = np.clip(samples, checker.limits[..., 0], checker.limits[..., 1])
    statuses = checker.classify_configurations(configurations)
    false_rejection_count = 0
    for configuration, status in zip(configurations, statuses, strict=True):
        set_configuration(reference, configuration)
        if status == PoseStatus.KEPT:
            assert not reference.has_contact(BOTH_ARMS, 0.008)
        else:
            false_rejection_count += not reference.has_contact(BOTH_ARMS, 0.013)
    assert 50 < np.count_nonzero(statuses) < 250
    assert false_rejection_count < 15


def test_checker_rejects_a_joint_past_its_limit(checker):
    configuration = checker.home.copy()
    configuration[1, 6] = np.radians(230)
    assert not checker.is_free(configuration)
    assert checker.describe_violation(configuration) == "a joint is past its limit"


def test_interpolate_move_bounds_the_travel_of_every_point(model, checker):
    start, end = np.random.default_rng(2).normal(checker.home, 0.7, (2, 2, 7))
    poses = model.chains[0].compute_joint_poses(checker.interpolate_move(start, end)[:, 0])
    for solid in checker.solids:
        if solid.arm == 0:
            points = poses[:, solid.joint, :3, :3] @ solid.points.T + poses[:, solid.joint, :3, 3:]
            assert np.linalg.norm(np.diff(points, axis=0), axis=1).max() <= PATH_STEP


def test_find_path_avoids_what_blocks_the_straight_move(checker, reference):
    rng = np.random.default_rng(3)
    samples = rng.normal(checker.home, 0.7, (1500, 2, 7))
    valid = samples[checker.classify_configurations(samples) == PoseStatus.KEPT]
    blocked_moves = [move for move in zip(valid[::2], valid[1::2], strict=False) if not checker.is_path_free(move)][:3]
    assert len(blocked_moves) == 3
    for start, goal in blocked_moves:
        path = find_path(checker, start, goal, rng)
        assert np.array_equal(path[[0, -1]], [start, goal])
        for configuration in np.concatenate(np.linspace(path[:-1], path[1:], 25)):
            set_configuration(reference, configuration)
            assert not reference.has_contact(BOTH_ARMS, 0.005)


def test_find_path_names_the_violation_at_the_goal(checker):
    samples = np.random.default_rng(4).normal(checker.home, 0.5, (200, 2, 7))
    goal = samples[checker.classify_configurations(samples) == PoseStatus.HITS_SURROUNDINGS][0]
    with pytest.raises(PlanningError, match=r"at the goal .* is within 12 mm of"):
        find_path(checker, checker.home, goal, np.random.default_rng(0))
