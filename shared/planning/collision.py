"""Collision and visibility checks of robot configurations and paths.

A configuration is the joint angles (arms, joints) of all arms, in radians. Distances are in metres.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from ..parallel import run_in_slices
from ..runtime.settings import MM
from .convex_distance import NO_VIOLATION, PackedHulls, find_first_violations
from .kinematics import KinematicChain
from .model import FIXED, ConvexSolid

# The links of one arm are placed exactly relative to each other, so they need no allowance for mounting errors.
OWN_ARM_MARGIN = 0.002
# No point moves farther than this between two checked configurations, so it is within half of it from the nearer one.
PATH_STEP = 2 * OWN_ARM_MARGIN
_COARSE_STRIDE = 16  # most blocked moves already fail at every 16th sample
_MIN_CONFIGURATIONS_PER_THREAD = 512
_RELAXED_STEP_DIVISOR = 8


class PoseStatus(IntEnum):
    """Whether a configuration is valid, or else the first check that it fails."""

    KEPT = 0
    OUT_OF_REACH = 1
    HITS_ITSELF = 2
    HITS_OTHER_ARM = 3
    HITS_SURROUNDINGS = 4
    HIDDEN_FROM_CAMERA = 5
    SHADED_FROM_PROJECTOR = 6

    @property
    def label(self) -> str:
        """The name in summaries, such as "out of reach"."""
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class VisibilityConstraint:
    """The robot must stay out of the hull of a `viewpoint` in the base frame and a `target` in a hand.

    That hull is the paper's visual polyhedron. `verdict` is the status of a configuration that violates it.
    """

    target: ConvexSolid
    viewpoint: np.ndarray
    verdict: PoseStatus


@dataclass(frozen=True)
class CollisionScene:
    """The geometry to check. Its field names are keys of `survey.json`."""

    chains: Sequence[KinematicChain]
    solids: Sequence[ConvexSolid]
    """The robot and its surroundings."""
    clearance: float
    """The minimum distance of an arm from the other arm and from the surroundings."""
    held: Sequence[ConvexSolid] = ()
    """Objects in the hands."""
    pushed: Sequence[ConvexSolid] = ()
    """Objects that the fingers, and only the fingers, may touch."""
    sights: Sequence[VisibilityConstraint] = ()
    close: Sequence[ConvexSolid] = ()
    """Objects among which the hands work. A hand keeps only `close_margin` from them."""
    close_margin: float = 0.001


class _PairRule(NamedTuple):
    """The solids at two indices must be over `margin` apart, or else the configuration has `status`."""

    first: int
    second: int
    margin: float
    status: PoseStatus


class CollisionChecker:
    """Checks configurations against `scene`. With `only_arm`, it ignores the other arms."""

    def __init__(self, scene: CollisionScene, *, only_arm: int | None = None) -> None:
        self.scene = scene
        self.sample_step = min(PATH_STEP, 2 * scene.close_margin) if scene.close else PATH_STEP
        self.limits = np.stack([chain.limits for chain in scene.chains])
        self.speeds = np.stack([chain.speeds for chain in scene.chains])
        self.home = np.stack([chain.home for chain in scene.chains])
        self._origins = np.stack([chain.origins for chain in scene.chains])
        bodies = [*scene.solids, *scene.held, *scene.pushed, *scene.close]
        constraints = list(scene.sights)
        if only_arm is not None:
            bodies = [body for body in bodies if body.arm in (FIXED, only_arm)]
            constraints = [constraint for constraint in constraints if constraint.target.arm == only_arm]
        self.solids = [*bodies, *(constraint.target for constraint in constraints)]
        viewpoints = [constraint.viewpoint for constraint in constraints]
        self._hulls = _pack_hulls(self.solids, viewpoints, joint_count=self.home.shape[1])
        self._lever_arms = _compute_lever_arms(scene.chains, bodies)
        rules = [*self._iterate_collision_rules(bodies), *self._iterate_visibility_rules(bodies, constraints)]
        self._pairs = np.array([(rule.first, rule.second) for rule in rules], np.int64).reshape(-1, 2)
        self._margins = np.array([rule.margin for rule in rules], float)
        # The last entry is the one that the index NO_VIOLATION selects.
        self._statuses = np.array([*(rule.status for rule in rules), PoseStatus.KEPT])

    def embed_arm_joints(self, arm: int, arm_joints: np.ndarray) -> np.ndarray:
        """Return configurations (N, arms, joints) with `arm` at `arm_joints` (N, joints) and the others at home."""
        configurations = np.repeat(self.home[None], len(arm_joints), axis=0)
        configurations[:, arm] = arm_joints
        return configurations

    def classify_configurations(self, configurations: np.ndarray) -> np.ndarray:
        """Return a `PoseStatus` (N,) for each of `configurations` (N, arms, joints). It is 0 for a valid one."""
        is_within_limits = (configurations >= self.limits[..., 0]) & (configurations <= self.limits[..., 1])
        statuses = self._statuses[self._find_violated_rules(configurations)]
        return np.where(is_within_limits.all(axis=(1, 2)), statuses, PoseStatus.OUT_OF_REACH)

    def is_free(self, configuration: np.ndarray) -> bool:
        """Return whether one configuration is valid."""
        return not self.classify_configurations(configuration[None])[0]

    def is_path_free(self, path: np.ndarray | Sequence[np.ndarray]) -> bool:
        """Return whether the straight joint-space moves between the waypoints of `path` are valid throughout."""
        moves = [self.interpolate_move(start, end) for start, end in pairwise(path)]
        return not any(
            self.classify_configurations(move[::stride]).any() for stride in (_COARSE_STRIDE, 1) for move in moves
        )

    def describe_violation(self, configuration: np.ndarray) -> str:
        """Say why an invalid configuration is invalid, as a clause for an error message."""
        rule = self._find_violated_rules(configuration[None])[0]
        if rule == NO_VIOLATION:
            return "a joint is past its limit"
        first, second = (self.solids[index].name for index in self._pairs[rule])
        return f"{first} is within {self._margins[rule] / MM:g} mm of {second}"

    def relax_margins(self, configuration: np.ndarray) -> CollisionChecker:
        """Return a checker in which each margin that `configuration` violates is reduced until it passes.

        It samples paths more finely, and no margin falls to zero, so solids that touch still fail.
        """
        relaxed = copy(self)
        relaxed._margins = self._margins.copy()
        relaxed.sample_step = self.sample_step / _RELAXED_STEP_DIVISOR
        while True:
            rule = relaxed._find_violated_rules(configuration[None])[0]
            if rule == NO_VIOLATION or relaxed._margins[rule] <= relaxed.sample_step:
                return relaxed
            relaxed._margins[rule] -= relaxed.sample_step / 2

    def interpolate_move(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Sample a straight move, ends included, so that no point moves over `sample_step` between samples."""
        max_travel = (np.abs(end - start) * self._lever_arms).sum(axis=1).max()
        return np.linspace(start, end, int(max_travel / self.sample_step) + 2)

    def estimate_seconds(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Return the duration of straight moves (..., arms, joints), with the slowest joint at its top speed."""
        return (np.abs(end - start) / self.speeds).max(axis=(-2, -1))

    def _find_violated_rules(self, configurations: np.ndarray) -> np.ndarray:
        """Return the index of the first rule that each configuration violates, or `NO_VIOLATION`."""
        configurations = np.ascontiguousarray(configurations, float)
        rules = np.empty(len(configurations), np.int64)

        def check_slice(rows: slice) -> None:
            find_first_violations(
                self._origins, self._hulls, self._pairs, self._margins, configurations[rows], rules[rows]
            )

        run_in_slices(check_slice, len(configurations), _MIN_CONFIGURATIONS_PER_THREAD)
        return rules

    def _iterate_collision_rules(self, bodies: list[ConvexSolid]) -> Iterator[_PairRule]:
        pushed_ids = {id(solid) for solid in self.scene.pushed}
        close_ids = {id(solid) for solid in self.scene.close}
        last_joint = self.home.shape[1] - 1
        for (i, first), (j, second) in combinations(enumerate(bodies), 2):
            if first.arm == second.arm == FIXED or (first.finger and id(second) in pushed_ids):
                continue
            is_same_arm = first.arm == second.arm
            is_shoulder_pair = first.joint == second.joint == 0  # shoulders only rotate in place
            if is_same_arm or first.mount or second.mount or is_shoulder_pair:
                if abs(first.joint - second.joint) > 1 and not self._is_nested_pair(i, j):
                    # Against the torso, only one arm's mounting error counts.
                    margin = OWN_ARM_MARGIN if is_same_arm else self.scene.clearance / 2
                    yield _PairRule(i, j, margin, PoseStatus.HITS_ITSELF)
            else:
                is_hand_at_work = id(second) in close_ids and first.joint == last_joint
                margin = self.scene.close_margin if is_hand_at_work else self.scene.clearance
                status = PoseStatus.HITS_SURROUNDINGS if FIXED in (first.arm, second.arm) else PoseStatus.HITS_OTHER_ARM
                yield _PairRule(i, j, margin, status)

    def _is_nested_pair(self, i: int, j: int) -> bool:
        """Return whether two nearly adjacent links overlap at home, which means that they do so by design."""
        if abs(self.solids[i].joint - self.solids[j].joint) > 2:
            return False
        violations = np.empty(1, np.int64)
        margins = np.array([OWN_ARM_MARGIN])
        find_first_violations(self._origins, self._hulls, np.array([[i, j]]), margins, self.home[None], violations)
        return violations[0] != NO_VIOLATION

    def _iterate_visibility_rules(
        self, bodies: list[ConvexSolid], constraints: list[VisibilityConstraint]
    ) -> Iterator[_PairRule]:
        held_ids = {id(solid) for solid in self.scene.held}
        for i, constraint in enumerate(constraints, start=len(bodies)):
            for j, body in enumerate(bodies):
                is_robot = body.arm != FIXED or body.mount
                is_same_arm = body.arm == constraint.target.arm
                if is_robot and not (is_same_arm and id(body) in held_ids):
                    is_same_hand = is_same_arm and body.joint == constraint.target.joint
                    yield _PairRule(i, j, OWN_ARM_MARGIN if is_same_hand else self.scene.clearance, constraint.verdict)


def _pack_hulls(solids: list[ConvexSolid], apexes: list[np.ndarray], *, joint_count: int) -> PackedHulls:
    """Pack `solids` into arrays. `apexes` belong to the last of them."""
    low = np.array([solid.points.min(axis=0) for solid in solids])
    high = np.array([solid.points.max(axis=0) for solid in solids])
    body_count = len(solids) - len(apexes)
    return PackedHulls(
        points=np.ascontiguousarray(np.vstack([solid.points for solid in solids]), float),
        starts=np.cumsum([0, *(len(solid.points) for solid in solids)]),
        frames=np.array([0 if solid.arm == FIXED else 1 + solid.arm * joint_count + solid.joint for solid in solids]),
        centres=(low + high) / 2,
        half_sizes=(high - low) / 2,
        has_apex=np.arange(len(solids)) >= body_count,
        apexes=np.vstack([np.zeros((body_count, 3)), *apexes]),
    )


def _compute_lever_arms(chains: Sequence[KinematicChain], solids: list[ConvexSolid]) -> np.ndarray:
    """Return, for each joint (arms, joints), an upper bound on its distance from any point that it moves."""
    lever_arms = np.zeros((len(chains), len(chains[0].origins)))
    for solid in solids:
        if solid.arm == FIXED:
            continue
        link_lengths = np.linalg.norm(chains[solid.arm].origins[1 : solid.joint + 1, :3, 3], axis=1)
        radii = np.cumsum([np.linalg.norm(solid.points, axis=1).max(), *link_lengths[::-1]])[::-1]
        lever_arms[solid.arm, : len(radii)] = np.maximum(lever_arms[solid.arm, : len(radii)], radii)
    return lever_arms
