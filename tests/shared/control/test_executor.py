import numpy as np
import pytest
from inhand.shared.control.executor import MotionExecutor
from inhand.shared.errors import CellError
from inhand.shared.planning.collision import CollisionChecker
from inhand.shared.planning.scenes import make_empty_hand_scene


class FakeRobot:
    """Jumps to the end of each path, and misses it by `error_deg` at every joint."""

    def __init__(self, joints, error_deg=0.0):
        self.paths = []
        self._joints = joints
        self._error = np.radians(error_deg)

    def joints(self):
        return self._joints

    def follow(self, path):
        self.paths.append(path)
        self._joints = path[-1] + self._error


@pytest.fixture(scope="module")
def checker(model):
    return CollisionChecker(make_empty_hand_scene(model, 0.012))


def create_executor(robot, setup, **tolerances):
    settings = setup.robot.model_copy(update=tolerances)
    return MotionExecutor(robot, settings, rng=np.random.default_rng(0), approve=lambda path: None)


def rotate_wrists(joints, degrees):
    rotated = joints.copy()
    rotated[:, -1] += np.radians(degrees)
    return rotated


def test_follow_path_never_sends_a_blocked_path(setup, checker):
    robot = FakeRobot(checker.home)
    samples = np.random.default_rng(0).normal(checker.home, 0.6, (100, 2, 7))
    goal = next(goal for goal in samples if checker.is_free(goal) and not checker.is_path_free([checker.home, goal]))
    with pytest.raises(CellError, match="not free"):
        create_executor(robot, setup).follow_path(np.stack([checker.home, goal]), checker)
    assert not robot.paths


def test_follow_path_never_sends_a_path_that_starts_elsewhere(setup, checker):
    robot = FakeRobot(checker.home)
    path = np.stack([rotate_wrists(checker.home, 1), rotate_wrists(checker.home, 5)])
    with pytest.raises(CellError, match="not free"):
        create_executor(robot, setup).follow_path(path, checker)
    assert not robot.paths


def test_move_to_raises_if_the_robot_stops_short(setup, checker):
    executor = create_executor(FakeRobot(checker.home, error_deg=0.8), setup)
    with pytest.raises(CellError, match=r"0\.8° short of its goal, over robot\.arrival_tolerance_deg=0\.5"):
        executor.move_to(rotate_wrists(checker.home, 5), checker)


def test_move_to_accepts_an_error_within_the_arrival_tolerance(setup, checker):
    executor = create_executor(FakeRobot(checker.home, error_deg=0.8), setup, arrival_tolerance_deg=1)
    goal = rotate_wrists(checker.home, 5)
    assert executor.move_to(goal, checker) == pytest.approx(goal + np.radians(0.8))


@pytest.mark.parametrize(("tolerance_deg", "move_count"), [(0.05, 1), (0.2, 0)])
def test_move_to_skips_a_move_within_the_standstill_tolerance(setup, checker, tolerance_deg, move_count):
    robot = FakeRobot(checker.home)
    executor = create_executor(robot, setup, standstill_tolerance_deg=tolerance_deg)
    executor.move_to(rotate_wrists(checker.home, 0.1), checker)
    assert len(robot.paths) == move_count
