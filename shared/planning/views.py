"""Strategies that rank the object poses by how much a capture of each would add."""

from typing import Protocol

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial import KDTree

from ..cell import Calibration, HeldObject, Setup
from ..geometry.viewing import compute_view_slopes, convert_slopes_to_axes
from .candidates import CandidatePoses

# Objects stand nearly upright in use, so each such step of tilt counts as one earlier use of a direction.
TILT_PER_USE = np.radians(8)
RANK_LIMITS = (1, 1.5, 4)  # for each preference mask, how many poses it admits per frame

STANDING_SLOPE_SPREAD = 0.06  # the standard deviation of the slope of a standing object's axis
MIN_VIEW_SAMPLES = 4000
MIN_SAMPLES_PER_VIEW = 4
KMEANS_ITERATIONS = 10
# The three view slopes are weighted as in pasting. A metre of the table equals a slope of 0.1, for the lighting there.
FEATURE_WEIGHTS = np.array([1, 0.4, 0.4, 0.1, 0.1])
POSES_PER_VIEW = 24
EXCESS_DISTANCE_LIMITS = (0.01, 0.03, np.inf)  # for each mask, how much farther from a view than its nearest pose


class ViewSelector(Protocol):
    """Tracks which object poses each arm should still show."""

    def get_preference_masks(self) -> list[np.ndarray]:
        """Return masks (arms, object poses), from the preferred poses to ever larger sets of substitutes."""
        ...

    def mark_selected(self, arm: int, pose_index: int) -> None:
        """Record that `arm` shows the object pose at `pose_index`."""
        ...


class UniformViewSelector:
    """The paper's strategy: every position of the grid, with many directions.

    `shoulders` (arms, 3) are the positions of the arms' first joints.
    """

    def __init__(
        self, candidates: CandidatePoses, shoulders: np.ndarray, *, frame_count: int, rng: np.random.Generator
    ) -> None:
        poses = candidates.T_base_hand[:, 0]
        reachable = candidates.reachable
        # Each arm keeps to its own side where it can, since crossed arms need long detours.
        distances = np.where(reachable, np.linalg.norm(poses[:, :3, 3] - shoulders[:, None], axis=2), np.inf)
        is_nearest_arm = reachable & (distances <= distances.min(axis=0))
        ranks = np.stack([_rank_uniformly(poses, mask, RANK_LIMITS[-1] * frame_count, rng) for mask in is_nearest_arm])
        self._masks = [ranks < limit * frame_count for limit in RANK_LIMITS]

    def get_preference_masks(self) -> list[np.ndarray]:
        return self._masks

    def mark_selected(self, arm: int, pose_index: int) -> None:
        """Do nothing, since the ranks are fixed."""


class ClusteredViewSelector:
    """Selects one view for each cluster of the ways in which upright objects in the work area are seen and lit.

    A tilted object within reach looks like an upright one out of reach. Several poses give nearly the same view, which
    leaves the route free to take the quickest. `shoulders` (arms, 3) are the positions of the arms' first joints.
    """

    def __init__(
        self,
        candidates: CandidatePoses,
        shoulders: np.ndarray,
        setup: Setup,
        held_object: HeldObject,
        *,
        frame_count: int,
        rng: np.random.Generator,
    ) -> None:
        arm_count = len(shoulders)
        views = _cluster_standing_views(setup, held_object, arm_count * frame_count, rng)
        # Each arm takes the views on its own side, since crossed arms need long detours.
        sides = views[:, 3:] @ (shoulders[-1] - shoulders[0])[:2]
        self._views = views[np.argsort(sides, kind="stable")].reshape(arm_count, frame_count, -1)
        positions = candidates.T_base_hand[:, 0, :3, 3]
        axes = candidates.T_base_hand[:, 0, :3, 2]
        self._pose_features = _compute_view_features(
            positions + held_object.target_offset * axes, axes, setup.calibration
        )
        self._is_view_pending = np.ones((arm_count, frame_count), bool)
        self._nearest_poses: list[np.ndarray] = []
        self._excess_distances: list[np.ndarray] = []
        for arm_views, mask in zip(self._views, candidates.reachable, strict=True):
            pose_indices = np.flatnonzero(mask)
            tree = KDTree(self._pose_features[pose_indices])
            distances, neighbours = tree.query(arm_views, min(POSES_PER_VIEW, len(pose_indices)))
            distances = np.reshape(distances, (frame_count, -1))
            self._nearest_poses.append(pose_indices[np.reshape(neighbours, (frame_count, -1))])
            self._excess_distances.append(distances - distances.min(axis=1, keepdims=True))

    def get_preference_masks(self) -> list[np.ndarray]:
        masks = np.zeros((len(EXCESS_DISTANCE_LIMITS), len(self._views), len(self._pose_features)), bool)
        for mask, limit in zip(masks, EXCESS_DISTANCE_LIMITS, strict=True):
            for arm, nearest_poses in enumerate(self._nearest_poses):
                is_offered = (self._excess_distances[arm] <= limit) & self._is_view_pending[arm, :, None]
                mask[arm, nearest_poses[is_offered]] = True
        return list(masks)

    def mark_selected(self, arm: int, pose_index: int) -> None:
        """Close the pending view for which the pose was offered, or else the one that it is most similar to."""
        is_this_pose = self._nearest_poses[arm] == pose_index
        offered_costs = np.where(is_this_pose, self._excess_distances[arm], np.inf).min(axis=1)
        fallback_costs = 1 + np.linalg.norm(self._views[arm] - self._pose_features[pose_index], axis=1)
        costs = np.where(self._is_view_pending[arm], np.minimum(offered_costs, fallback_costs), np.inf)
        self._is_view_pending[arm, costs.argmin()] = False


def _rank_uniformly(poses: np.ndarray, is_allowed: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rank `count` allowed poses so that every prefix uses the positions evenly, with many directions.

    The other poses have an infinite rank.
    """
    _, position_ids = np.unique(poses[:, :3, 3].round(6), axis=0, return_inverse=True)
    _, direction_ids = np.unique(poses[:, :3, 2].round(6), axis=0, return_inverse=True)
    tilts = np.arccos(np.minimum(poses[:, 2, 2], 1))
    use_counts = np.where(is_allowed, tilts / TILT_PER_USE + rng.random(len(poses)), np.inf)
    ranks = np.full(len(poses), np.inf)
    for rank in range(min(count, is_allowed.sum())):
        best = use_counts.argmin()
        use_counts += 1.0 * (position_ids == position_ids[best]) + (direction_ids == direction_ids[best])
        use_counts[best] = np.inf
        ranks[best] = rank
    return ranks


def _cluster_standing_views(
    setup: Setup, held_object: HeldObject, view_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Sample objects standing in the work area, and return `view_count` cluster centres of their view features."""
    low, high = setup.work_area.bounds
    sample_count = max(MIN_VIEW_SAMPLES, MIN_SAMPLES_PER_VIEW * view_count)
    positions = rng.uniform(low, high, (sample_count, 2))
    heights = rng.choice(held_object.standing_heights, sample_count)
    axes = convert_slopes_to_axes(rng.normal(0, STANDING_SLOPE_SPREAD, (sample_count, 2)))
    features = _compute_view_features(np.column_stack([positions, heights]), axes, setup.calibration)
    # Farthest-point initialisation gives views to the edge of the range too.
    seed_indices = [0]
    distances = np.full(sample_count, np.inf)
    while len(seed_indices) < view_count:
        distances = np.minimum(distances, np.linalg.norm(features - features[seed_indices[-1]], axis=1))
        seed_indices.append(int(distances.argmax()))
    return kmeans2(features, features[seed_indices], KMEANS_ITERATIONS, minit="matrix")[0]


def _compute_view_features(targets: np.ndarray, axes: np.ndarray, calibration: Calibration) -> np.ndarray:
    """Return weighted features (N, 5) for targets at positions (N, 3) with unit `axes`: three view slopes, x and y.

    A view of a round target also serves mirrored, so the side on which the projector lies is ignored.
    """
    _, slopes = compute_view_slopes(targets, axes, calibration.T_base_cam[:3, 3], calibration.T_base_projector[:3, 3])
    return np.column_stack([slopes[:, :2], np.abs(slopes[:, 2]), targets[:, :2]]) * FEATURE_WEIGHTS
