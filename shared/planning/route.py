"""Selecting frames from the candidate poses, and ordering them into a short closed route.

A frame is a configuration (arms, joints) in which every arm shows its object to the scanner.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from ..errors import PlanningError
from .candidates import CandidatePoses
from .collision import CollisionChecker, PoseStatus
from .views import ViewSelector

_NEIGHBOUR_COUNTS = (4, 16, 64)  # how many of each arm's nearest candidates are combined, in successive attempts


class _FrameChoice(NamedTuple):
    """A frame, and the index of the object pose that each arm shows in it."""

    joints: np.ndarray
    pose_indices: list[int]


def select_frames(
    checker: CollisionChecker, candidates: CandidatePoses, frame_count: int, selector: ViewSelector
) -> np.ndarray:
    """Select up to `frame_count` frames (N, arms, joints), ordered as a short closed route.

    The first frame, which is used for the handover, holds the objects most nearly upright. No arm repeats an object
    pose. Raises `PlanningError` if there is no valid frame.
    """
    is_available = candidates.statuses == PoseStatus.KEPT
    reachable = candidates.reachable
    uprightness = candidates.T_base_hand[:, 0, 2, 2]
    most_upright = np.stack([uprightness >= uprightness[mask].max() - 1e-6 for mask in reachable])
    frames: list[np.ndarray] = []
    while len(frames) < frame_count:
        preferred_masks = selector.get_preference_masks() if frames else [most_upright]
        start = frames[-1] if frames else checker.home
        # Where the arms obstruct each other in all preferred poses, the next mask supplies substitutes.
        for mask in (*preferred_masks, reachable):
            if choice := _find_nearest_frame(checker, candidates, is_available & mask[..., None], start):
                break
        else:
            break
        frames.append(choice.joints)
        for arm, pose_index in enumerate(choice.pose_indices):
            is_available[arm, pose_index] = False
            selector.mark_selected(arm, pose_index)
    if not frames:
        raise PlanningError("The arms obstruct each other in every frame; lower plan.grid_mm or plan.omega_deg")
    return _reorder_by_two_opt(checker, np.stack(frames))


def _find_nearest_frame(
    checker: CollisionChecker, candidates: CandidatePoses, is_allowed: np.ndarray, start: np.ndarray
) -> _FrameChoice | None:
    """Find the valid frame that is quickest to reach from `start`, among `is_allowed` (arms, object poses, grasps)."""
    if not is_allowed.any(axis=(1, 2)).all():
        return None
    sorted_joints = []
    sorted_pose_indices = []
    for arm, mask in enumerate(is_allowed):
        joints = candidates.joints[arm][mask]
        order = np.argsort((np.abs(joints - start[arm]) / checker.speeds[arm]).max(axis=1), kind="stable")
        sorted_joints.append(joints[order])
        sorted_pose_indices.append(np.nonzero(mask)[0][order])
    for neighbour_count in _NEIGHBOUR_COUNTS:
        combinations = np.array(list(product(*(range(min(neighbour_count, len(joints))) for joints in sorted_joints))))
        frames = np.stack([joints[combinations[:, arm]] for arm, joints in enumerate(sorted_joints)], axis=1)
        seconds = np.where(checker.classify_configurations(frames), np.inf, checker.estimate_seconds(start, frames))
        best = seconds.argmin()
        if np.isfinite(seconds[best]):
            pose_indices = [indices[combinations[best, arm]] for arm, indices in enumerate(sorted_pose_indices)]
            return _FrameChoice(frames[best], pose_indices)
    return None


def _reorder_by_two_opt(checker: CollisionChecker, frames: np.ndarray) -> np.ndarray:
    """Shorten the closed route by reversing segments of it, keeping the first frame first."""
    seconds = np.array([checker.estimate_seconds(frame, frames) for frame in frames])
    tour = np.array([*range(len(frames)), 0])
    has_improved = True
    while has_improved:
        has_improved = False
        for start in range(1, len(frames) - 1):
            predecessor = tour[start - 1]
            segment_ends = tour[start + 1 : -1]
            successors = tour[start + 2 :]
            current_seconds = seconds[predecessor, tour[start]] + seconds[segment_ends, successors]
            gains = current_seconds - seconds[predecessor, segment_ends] - seconds[tour[start], successors]
            if gains.max() > 1e-9:
                stop = start + 2 + gains.argmax()
                tour[start:stop] = tour[start:stop][::-1].copy()
                has_improved = True
    return frames[tour[:-1]]
