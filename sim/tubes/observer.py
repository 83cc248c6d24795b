"""The ground truth of each tube's move within a rack, for the report."""

import numpy as np

from ...shared.cell.interface import PickReport
from ...shared.geometry.transforms import transform_points
from ...shared.runtime.settings import MM
from .contacts import RackContacts
from .world import TubeWorld

SEATED_TOLERANCE = 3 * MM  # of a tube's foot, above where it rested before


class RackObserver:
    """A `PickObserver`. It works in the rack's frame, since the rack may be pushed before the result is read."""

    def __init__(self, world: TubeWorld, contacts: RackContacts) -> None:
        self._world = world
        self._contacts = contacts

    def track(self, source: np.ndarray, target: np.ndarray | None) -> None:
        """Track the tube whose cap is at `source`, and the hole nearest to `target`. Both are in the base frame."""
        world = self._world
        assert world.T_base_rack is not None
        assert target is not None
        source_in_rack, target_in_rack = transform_points(np.linalg.inv(world.T_base_rack), np.array([source, target]))
        distances = [float(np.linalg.norm(tube.top - source_in_rack)) for tube in world.racked_tubes]
        has_tube = min(distances, default=np.inf) < world.rack.opening / 2
        self._tube_index = int(np.argmin(distances)) if has_tube else None
        self._initial_tubes = world.racked_tubes
        holes = world.rack.holes
        self._target_hole = holes[np.linalg.norm(holes[:, :2] - target_in_rack[:2], axis=1).argmin()]

    def get_result(self) -> PickReport:
        """Return `arrived` if the tracked tube is seated in its target hole, and otherwise `missed`."""
        if self._tube_index is None:
            return PickReport("missed")
        tube = self._world.racked_tubes[self._tube_index]
        foot = tube.T_holder_tube[:3, 3]
        rest_height = max(self._target_hole[2], self._initial_tubes[self._tube_index].T_holder_tube[2, 3])
        is_in_hole = np.abs(foot - self._target_hole)[:2].max() < self._world.rack.opening / 2
        is_seated = foot[2] < rest_height + SEATED_TOLERANCE
        return PickReport("arrived" if is_in_hole and is_seated else "missed", tube.shape.name)

    def list_untracked_parts(self) -> list[PickReport]:
        """Return no parts, since a tube that is never moved is no failure."""
        return []

    def list_touches(self) -> list[str]:
        """Return each body that a hand has touched other than by gripping it, in order."""
        return list(self._contacts.touched)
