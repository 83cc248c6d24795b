"""A scan of a rack, resampled on the horizontal planes in which cap tops lie. Map cells are 1 mm wide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ...cell import Calibration, Capture
from ...geometry.transforms import transform_points
from ...runtime.settings import MM
from ..model import RackLayout
from ..objects import Tube
from ..rack_locator import locate_occluded_rack

BORDER_MM = 16  # of a map, beyond the rack's sides
SUBPIXEL_BITS = 4  # for OpenCV's drawing functions
TILT_FACTOR = 1.3  # a tilted tube's foot rests against the wall opposite its cap, past the centre of the hole


class StandingTube(NamedTuple):
    """A tube that was found. `top` is the centre of its cap's top in the rack frame; `tube` gives its dimensions."""

    hole_index: int
    top: np.ndarray
    tube: Tube


class CapPlaneMaps(NamedTuple):
    """What the scan shows along the camera's ray through each cell of one horizontal plane."""

    heights: np.ndarray
    """The height that the ray reaches, in metres."""
    visible: np.ndarray
    """No cap or opaque tube occludes the cell."""
    on_plane: np.ndarray
    """A point was measured in the plane, or in a recess below it."""
    see_through: np.ndarray
    """A point was measured clearly below the plane."""
    lit_and_vacant: np.ndarray
    """The cell is visible and the projector lights it, so a cap there would have been measured, but none was."""


@dataclass(frozen=True)
class RackView:
    """A window of a capture around a located rack. Positions are in the rack frame, in metres."""

    rack: RackLayout
    T_base_rack: np.ndarray
    projection: np.ndarray
    """The matrix (3, 4) from the rack frame to the capture's pixels."""
    camera_position: np.ndarray
    projector_position: np.ndarray
    window_corner: np.ndarray
    """The window's top left pixel (x, y) in the capture."""
    points: np.ndarray
    """The window's points (H, W, 3)."""
    level_mask: np.ndarray
    """The window's pixels (H, W) that lie on level faces."""

    @classmethod
    def from_capture(
        cls,
        capture: Capture,
        calibration: Calibration,
        rack: RackLayout,
        *,
        work_area: np.ndarray,
        x_direction: np.ndarray | None = None,
    ) -> RackView:
        """Locate the rack as `locate_occluded_rack` does. `x_direction` defaults to the image's x axis."""
        T_base_cam = calibration.T_base_cam
        if x_direction is None:
            x_direction = T_base_cam[:3, 0]
        location = locate_occluded_rack(capture, T_base_cam, rack, work_area=work_area, x_direction=x_direction)
        sensor_positions = np.array([T_base_cam[:3, 3], calibration.T_base_projector[:3, 3]])
        camera_position, projector_position = transform_points(np.linalg.inv(location.T_base_rack), sensor_positions)
        return cls(
            rack=rack,
            T_base_rack=location.T_base_rack,
            projection=capture.camera.K @ (np.linalg.inv(T_base_cam) @ location.T_base_rack)[:3],
            camera_position=camera_position,
            projector_position=projector_position,
            window_corner=location.window_corner,
            points=location.points,
            level_mask=location.level_mask,
        )

    @property
    def origin_cell(self) -> np.ndarray:
        """The cell (x, y) of the rack's centre."""
        return np.rint(self.rack.size[:2] / 2 / MM).astype(int) + BORDER_MM

    def to_cells(self, points: np.ndarray) -> np.ndarray:
        """Convert points (..., 3) to fractional cells (..., 2)."""
        return points[..., :2] / MM + self.origin_cell

    def to_points(self, cells: np.ndarray, height: float) -> np.ndarray:
        """Convert cells (..., 2) of the plane at `height` to points (..., 3)."""
        return np.insert((cells - self.origin_cell) * MM, 2, height, axis=-1)

    def project_points(self, points: np.ndarray) -> np.ndarray:
        """Project points (..., 3) to pixels that are measured from the image's corner, as detection boxes are."""
        homogeneous = points @ self.projection[:, :3].T + self.projection[:, 3]
        return homogeneous[..., :2] / homogeneous[..., 2:] + 0.5

    def back_project_pixels(self, pixels: np.ndarray, height: float) -> np.ndarray:
        """Return the cells (N, 2) at which the rays of `pixels` (N, 2) cross the plane at `height`."""
        return cv2.perspectiveTransform(np.array([pixels - 0.5]), np.linalg.inv(self._compute_homography(height)))[0]

    def compute_plane_maps(
        self, height: float, standing_tubes: Sequence[StandingTube], *, recess_depth: float, tolerance: float
    ) -> CapPlaneMaps:
        """Resample the scan on the plane at `height`, which `standing_tubes` occlude and shadow.

        A point counts as on the plane from `tolerance` above it to `recess_depth + tolerance` below it.
        """
        map_size = (2 * self.origin_cell + 1).tolist()
        window_shift = np.array([[1, 0, -self.window_corner[0]], [0, 1, -self.window_corner[1]], [0, 0, 1]])
        homography = window_shift @ self._compute_homography(height)

        def resample(image: np.ndarray) -> np.ndarray:
            return cv2.warpPerspective(image, homography, map_size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST)

        heights = resample(self.points[..., 2].copy())
        is_level = resample(self.level_mask.view(np.uint8)) > 0
        in_window = resample(np.ones_like(self.level_mask, np.uint8)) > 0
        tall_tubes = [standing for standing in standing_tubes if standing.top[2] > height - tolerance]
        behind_opaque, behind_glass = self._draw_occlusions(self.camera_position, height, tall_tubes)
        shadowed = np.logical_or(*self._draw_occlusions(self.projector_position, height, tall_tubes))
        visible = in_window & ~behind_opaque & ~((heights > height + 2 * tolerance) & is_level)
        on_plane = visible & (heights < height + tolerance) & (heights > height - recess_depth - tolerance)
        reliable = visible & ~behind_glass  # glass refracts the light, so depth from behind it may be anything
        return CapPlaneMaps(
            heights=heights,
            visible=visible,
            on_plane=on_plane,
            see_through=reliable & (heights < height - recess_depth - 2 * tolerance),
            lit_and_vacant=reliable & ~shadowed & ~on_plane,
        )

    def _compute_homography(self, height: float) -> np.ndarray:
        """Return the homography from cells of the plane at `height` to the capture's pixels."""
        x, y = -self.origin_cell * MM
        return self.projection @ np.array([[MM, 0, x], [0, MM, y], [0, 0, height], [0, 0, 1]])

    def _draw_occlusions(
        self, viewpoint: np.ndarray, height: float, standing_tubes: Sequence[StandingTube]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return masks of the cells that lie behind something opaque, and behind a clear tube, from `viewpoint`."""
        opaque = np.zeros(2 * self.origin_cell[::-1] + 1, np.uint8)
        glass = np.zeros_like(opaque)
        for hole_index, top, tube in standing_tubes:
            foot = self.rack.holes[hole_index]
            rim_height = top[2] - tube.cap.height_mm * MM
            # Three points on the tube's axis: the cap's top, its lower rim, and where the tube crosses the plane.
            axis_heights = np.maximum((top[2], rim_height, 0), height)
            offset_fractions = 1 - TILT_FACTOR * (top[2] - axis_heights) / (top[2] - foot[2])
            axis = foot + (top - foot) * offset_fractions[:, None]
            axis[:, 2] = axis_heights
            projected = viewpoint + (axis - viewpoint) * (viewpoint[2] - height) / (viewpoint[2] - axis[:, 2:])
            top_cell, rim_cell, base_cell = np.rint(self.to_cells(projected) * 2**SUBPIXEL_BITS).astype(int).tolist()
            cv2.line(opaque, top_cell, rim_cell, (1,), round(tube.cap.diameter_mm), shift=SUBPIXEL_BITS)
            if rim_height > height:
                body_mask = glass if tube.clear else opaque
                cv2.line(body_mask, rim_cell, base_cell, (1,), round(tube.diameter_mm), shift=SUBPIXEL_BITS)
        return opaque > 0, glass > 0
