"""Kinematics of grippers whose fingers are parallelograms: revolute joints that mimic one drive joint."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.transform import Rotation

from ...shared.geometry.transforms import make_transform_from_rotation, transform_points

TABLE_SIZE = 101
SWEEP_STEP = 0.08  # radians; a chord then misses an arc of radius 80 mm by 0.06 mm


class Pivot(NamedTuple):
    """A revolute joint at `multiplier * drive_angle + offset`.

    `point` and `axis` are in the frame of the arm's last joint, with all pivots at zero.
    """

    name: str
    point: tuple[float, ...]
    axis: tuple[float, ...]
    multiplier: float
    offset: float

    def get_angle[T: (float, np.ndarray)](self, drive_angle: T) -> T:
        """Return this joint's angle at `drive_angle`, in radians."""
        return self.multiplier * drive_angle + self.offset


def compose_pivots(pivots: Sequence[Pivot], drive_angles: np.ndarray) -> np.ndarray:
    """Return the displacements (N, 4, 4) of the link that `pivots` lead to, at `drive_angles` (N,)."""
    displacements = np.tile(np.eye(4), (len(drive_angles), 1, 1))
    for pivot in pivots:
        rotations = Rotation.from_rotvec(np.outer(pivot.get_angle(drive_angles), pivot.axis)).as_matrix()
        displacements = displacements @ make_transform_from_rotation(rotations, pivot.point - rotations @ pivot.point)
    return displacements


def is_parallel(pivots: Sequence[Pivot]) -> bool:
    """Return whether the rotations of `pivots` cancel, as a fingertip's do."""
    net_rotation = sum(np.multiply(pivot.axis, pivot.multiplier) for pivot in pivots)
    return bool(pivots) and np.allclose(net_rotation, 0, atol=1e-4)


@dataclass(frozen=True)
class Linkage:
    """A lookup table over ascending `openings`, the gaps between the fingertips in metres.

    `extensions` are the distances of the tips ahead of their closed position, along the hand's x axis.
    """

    openings: np.ndarray
    drive_angles: np.ndarray
    extensions: np.ndarray

    @classmethod
    def from_fingertip(cls, pivots: Sequence[Pivot], limits: tuple[float, float], T_hand_last: np.ndarray) -> Self:
        """Tabulate a fingertip's path between the drive joint's `limits`. It is closed where nearest to the other."""
        drive_angles = np.linspace(*limits, TABLE_SIZE)
        path = transform_points(T_hand_last, (compose_pivots(pivots, drive_angles) @ (*pivots[-1].point, 1))[:, :3])
        order = np.argsort(np.abs(path[:, 1]))
        travel = path[order] - path[order[0]]
        return cls(2 * np.abs(travel[:, 1]), drive_angles[order], travel[:, 0])

    def get_drive_angle(self, opening: float) -> float:
        """Interpolate the drive joint's angle at `opening`."""
        return float(np.interp(opening, self.openings, self.drive_angles))

    def get_extension(self, opening: float) -> float:
        """Interpolate the fingertips' extension at `opening`."""
        return float(np.interp(opening, self.openings, self.extensions))

    def sample_drive_angles(self, min_opening: float, max_opening: float) -> np.ndarray:
        """Return drive angles at most `SWEEP_STEP` apart between the two openings, including both ends."""
        start = self.get_drive_angle(min_opening)
        end = self.get_drive_angle(max_opening)
        return np.linspace(start, end, int(np.ceil(abs(end - start) / SWEEP_STEP)) + 1)
