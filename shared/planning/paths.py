"""Collision-free joint-space paths for all arms: straight where possible, and otherwise by RRT-Connect."""

import numpy as np

from ..errors import PlanningError
from .cartesian import PlannedMove
from .collision import CollisionChecker, PoseStatus

MAX_RRT_ITERATIONS = 3000
RRT_STEP = 0.6  # radians
_MAX_EXTEND_STEPS = 2
_MAX_CONNECT_STEPS = 30
# Samples stay near the direct move at first, and spread as iterations fail. The spreads are in radians.
_MIN_SAMPLE_SPREAD = 0.3
_MAX_SAMPLE_SPREAD = 2
_ITERATIONS_PER_RADIAN = 200

_ESCAPE_STEPS_DEG = (1, 2, 4, 8, 16)
_ESCAPE_SAMPLE_COUNT = 200
_MAX_ESCAPE_PATH_CHECKS = 20


def find_path(checker: CollisionChecker, start: np.ndarray, goal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return waypoints (N, arms, joints) of a valid path from `start` to `goal`.

    Raises `PlanningError` if either end is invalid or no path is found.
    """
    for name, configuration in (("start", start), ("goal", goal)):
        if not checker.is_free(configuration):
            raise PlanningError(
                f"The robot cannot move: at the {name} of its path, {checker.describe_violation(configuration)}"
            )
    if checker.is_path_free([start, goal]):
        return np.stack([start, goal])
    return np.stack(_shortcut_path(checker, _run_rrt_connect(checker, start, goal, rng)))


def plan_round_trip(
    moves: list[PlannedMove],
    approach_checker: CollisionChecker,
    return_checker: CollisionChecker,
    rng: np.random.Generator,
) -> list[PlannedMove]:
    """Check `moves`, and add a move from home before them and a move to home after them.

    Returns an empty list if there are no moves or any move is blocked.
    """
    if not moves or not all(move.checker.is_path_free(move.path) for move in moves):
        return []
    try:
        approach_path = find_path(approach_checker, approach_checker.home, moves[0].path[0], rng)
        return_path = find_path(return_checker, moves[-1].path[-1], return_checker.home, rng)
    except PlanningError:
        return []
    return [PlannedMove(approach_path, approach_checker), *moves, PlannedMove(return_path, return_checker)]


def find_escape_path(
    checker: CollisionChecker, start: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, CollisionChecker]:
    """Find a short move from `start`, which violates a margin, to a valid configuration.

    Returns the path and the relaxed checker that it passes. Raises `PlanningError` if there is none, as when the robot
    touches something.
    """
    relaxed_checker = checker.relax_margins(start)
    if relaxed_checker.is_free(start):
        towards_home = np.sign(checker.home - start)
        for step in np.radians(_ESCAPE_STEPS_DEG):
            directions = np.vstack([towards_home[None], rng.uniform(-1, 1, (_ESCAPE_SAMPLE_COUNT, *start.shape))])
            goals = _clip_to_goal_limits(checker, start + step * directions)
            valid_goals = goals[checker.classify_configurations(goals) == PoseStatus.KEPT]
            for goal in valid_goals[:_MAX_ESCAPE_PATH_CHECKS]:
                if relaxed_checker.is_path_free([start, goal]):
                    return np.stack([start, goal]), relaxed_checker
    raise PlanningError(
        f"The robot cannot move from where it stands, since {checker.describe_violation(start)}; jog or lead it "
        "clear, and run the same command"
    )


def _clip_to_goal_limits(checker: CollisionChecker, configurations: np.ndarray) -> np.ndarray:
    limits = np.stack([chain.goal_limits for chain in checker.scene.chains])
    return np.clip(configurations, limits[..., 0], limits[..., 1])


class _SearchTree:
    """One tree of RRT-Connect, whose nodes are configurations."""

    def __init__(self, root: np.ndarray) -> None:
        self.nodes = [root]
        self._parents = [-1]

    def extend_towards(self, checker: CollisionChecker, target: np.ndarray, max_steps: int) -> bool:
        """Add nodes from the nearest node towards `target` until blocked, and return whether `target` was reached."""
        index = int(np.square(np.array(self.nodes) - target).sum(axis=(1, 2)).argmin())
        for _ in range(max_steps):
            node = self.nodes[index]
            distance = np.abs(target - node).max()
            is_last_step = distance <= RRT_STEP
            new_node = target if is_last_step else node + (target - node) * RRT_STEP / distance
            if not checker.is_path_free([node, new_node]):
                return False
            self.nodes.append(new_node)
            self._parents.append(index)
            index = len(self.nodes) - 1
            if is_last_step:
                return True
        return False

    def trace_to_root(self) -> list[np.ndarray]:
        """Return the path from the newest node to the root."""
        index = len(self.nodes) - 1
        path = []
        while index >= 0:
            path.append(self.nodes[index])
            index = self._parents[index]
        return path


def _run_rrt_connect(
    checker: CollisionChecker, start: np.ndarray, goal: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    start_tree = _SearchTree(start)
    goal_tree = _SearchTree(goal)
    for iteration in range(MAX_RRT_ITERATIONS):
        tree, other_tree = (goal_tree, start_tree) if iteration % 2 else (start_tree, goal_tree)
        spread = min(_MIN_SAMPLE_SPREAD + iteration / _ITERATIONS_PER_RADIAN, _MAX_SAMPLE_SPREAD)
        sample = start + rng.random() * (goal - start) + rng.normal(0, spread, start.shape)
        node_count = len(tree.nodes)
        tree.extend_towards(checker, _clip_to_goal_limits(checker, sample), _MAX_EXTEND_STEPS)
        if len(tree.nodes) > node_count and other_tree.extend_towards(checker, tree.nodes[-1], _MAX_CONNECT_STEPS):
            return start_tree.trace_to_root()[::-1] + goal_tree.trace_to_root()[1:]
    raise PlanningError(
        f"Found no free path in {MAX_RRT_ITERATIONS} iterations; make room around the robot or lower plan.clearance_mm"
    )


def _shortcut_path(checker: CollisionChecker, path: list[np.ndarray]) -> list[np.ndarray]:
    """From each kept waypoint, skip to the last waypoint that a valid straight move reaches."""
    waypoints = [path[0]]
    index = 0
    while index < len(path) - 1:
        next_index = len(path) - 1
        while next_index > index + 1 and not checker.is_path_free([path[index], path[next_index]]):
            next_index -= 1
        index = next_index
        waypoints.append(path[index])
    return waypoints
