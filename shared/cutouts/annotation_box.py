"""The annotation box: the volume in the hand frame whose points belong to the held object."""

import numpy as np

from ..runtime.settings import MM, Interval, Settings

# The 12 edges, as pairs of indices into the result of `make_box_corners`.
BOX_EDGES = np.array([(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit])


class AnnotationBox(Settings):
    """An axis-aligned box in the hand frame. For a cell's captures, an interval that is unset is fitted."""

    x_mm: Interval | None = None
    """The [min, max] of the box along the hand's x axis, in millimetres. Saved scans need all three intervals."""
    y_mm: Interval | None = None
    """The [min, max] of the box along the hand's y axis, in millimetres."""
    z_mm: Interval | None = None
    """The [min, max] of the box along the hand's z axis, in millimetres."""

    @property
    def is_complete(self) -> bool:
        """Whether all three intervals are set."""
        return None not in (self.x_mm, self.y_mm, self.z_mm)

    @property
    def bounds(self) -> np.ndarray:
        """The minimum and the maximum corner (2, 3), in metres."""
        return np.array([self.x_mm, self.y_mm, self.z_mm]).T * MM

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Return which `points` (..., 3), in metres, are inside the box's inscribed cylinder along z."""
        min_corner, max_corner = self.bounds
        half_extents = np.maximum((max_corner - min_corner) / 2, 1e-9)
        normalized = (points - (min_corner + max_corner) / 2) / half_extents
        return (np.hypot(normalized[..., 0], normalized[..., 1]) <= 1) & (np.abs(normalized[..., 2]) <= 1)
