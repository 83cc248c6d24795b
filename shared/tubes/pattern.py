"""The assignment of tube types to the holes of a rack."""

from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np

FILL_FRACTION = 0.7
ROW_TOLERANCE = 0.004  # metres; holes that are closer along an axis are in the same row or column
_SHUFFLE_COUNT = 10


@dataclass(frozen=True)
class RackPattern:
    """`names` holds a tube type, or None, for each of `holes` (N, 2), which are in metres in the rack frame."""

    holes: np.ndarray
    names: list[str | None]

    @classmethod
    def sample_random(cls, holes: np.ndarray, tube_types: list[str], rng: np.random.Generator) -> RackPattern:
        """Fill `FILL_FRACTION` of the holes with equally many tubes of each type.

        Of several shuffles, it returns the one whose occupancy changes most when the rack is rotated by 180°.
        """
        tube_count = max(round(FILL_FRACTION * len(holes)), 1)
        type_indices = rng.permutation(max(tube_count, len(tube_types)))[:tube_count] % len(tube_types)
        names = [tube_types[index] for index in type_indices] + [None] * (len(holes) - tube_count)
        shuffles = [[names[index] for index in rng.permutation(len(holes))] for _ in range(_SHUFFLE_COUNT)]
        opposite_holes = np.linalg.norm(holes[:, None] + holes, axis=2).argmin(axis=1)

        def count_asymmetric_holes(shuffle: list[str | None]) -> int:
            return sum(bool(shuffle[hole]) != bool(shuffle[opposite]) for hole, opposite in enumerate(opposite_holes))

        return cls(holes, max(shuffles, key=count_asymmetric_holes))

    @property
    def grid_indices(self) -> list[tuple[int, int]]:
        """The row and the column of each hole, seen from above."""
        return list(zip(_group_coordinates(-self.holes[:, 1]), _group_coordinates(self.holes[:, 0]), strict=True))

    @property
    def labels(self) -> list[str]:
        """The name of each hole, as on a well plate: A1 is at the top left, and row AA follows row Z."""
        letter_count = len(ascii_uppercase)
        return [
            f"{ascii_uppercase[row % letter_count] * (row // letter_count + 1)}{column + 1}"
            for row, column in self.grid_indices
        ]

    def to_grid(self) -> list[list[int | None]]:
        """Return the hole indices by row and column, with None where the rack has no hole."""
        holes_by_cell = {cell: hole for hole, cell in enumerate(self.grid_indices)}
        last_row, last_column = np.max(self.grid_indices, axis=0)
        return [[holes_by_cell.get((row, column)) for column in range(last_column + 1)] for row in range(last_row + 1)]


def _group_coordinates(coordinates: np.ndarray) -> list[int]:
    """Number the groups of nearly equal coordinates in ascending order, and return the group of each."""
    ordered = np.sort(coordinates)
    group_starts = ordered[1:][np.diff(ordered) > ROW_TOLERANCE]
    return np.searchsorted(group_starts, coordinates, side="right").tolist()
