"""Writing a rack's state as JSON, as CSV and as an annotated image."""

from collections import Counter
from typing import Any

import cv2
import numpy as np

from ...cell import Capture
from ...geometry.transforms import transform_points
from ...imaging.image_io import convert_to_rgb, encode_jpeg
from ...runtime.filesystem import OutputDirectory, make_natural_sort_key
from ...runtime.tables import encode_csv
from ..model import RackLayout
from .rack_state import RackState

FORMAT_VERSION = 1
JPEG_QUALITY = 90
TYPE_COLOURS = [
    (9, 105, 218),
    (26, 127, 55),
    (130, 80, 223),
    (191, 135, 0),
    (5, 152, 160),
    (219, 97, 162),
    (120, 90, 40),
]
UNKNOWN_COLOUR = (220, 30, 30)
EMPTY_COLOUR = (150, 150, 150)
WHITE = (255, 255, 255)
FONT = cv2.FONT_HERSHEY_SIMPLEX
MARGIN_IN_HOLE_RADII = 3
HOLE_RADIUS_PX = 30  # after scaling
RING_RADIUS_PX = 27
LEGEND_LINE_PX = 24
LEGEND_MARGIN_PX = 8

type _Colour = tuple[int, int, int]


class RackStateWriter:
    """Writes the states of racks that have one layout. The order of `type_names` decides their colours."""

    def __init__(self, output_directory: OutputDirectory, rack: RackLayout, type_names: list[str]) -> None:
        self._output_directory = output_directory
        self._rack = rack
        self._type_colours = {name: TYPE_COLOURS[index % len(TYPE_COLOURS)] for index, name in enumerate(type_names)}

    def write_state(self, stem: str, rack_state: RackState, capture: Capture, T_base_cam: np.ndarray) -> dict[str, int]:
        """Write `<stem>.json`, `.csv` and `.jpg`. Return the number of holes of each type, empty and unknown."""
        labels = rack_state.labels
        hole_indices = sorted(range(len(labels)), key=lambda index: make_natural_sort_key(labels[index]))
        rows = [_make_hole_row(rack_state, hole_index) for hole_index in hole_indices]
        record = {"format": FORMAT_VERSION, "T_base_rack": rack_state.T_base_rack.round(6).tolist(), "holes": rows}
        table = [list(rows[0]), *(list(row.values()) for row in rows)]
        image = self._draw_rack(rack_state, capture, T_base_cam)
        legend = _draw_legend({**self._type_colours, "unknown": UNKNOWN_COLOUR, "empty": EMPTY_COLOUR}, image.shape[1])
        self._output_directory.write_json(f"{stem}.json", record)
        self._output_directory.write_file(f"{stem}.csv", encode_csv(table))
        self._output_directory.write_file(f"{stem}.jpg", encode_jpeg(np.vstack([image, legend]), JPEG_QUALITY))
        return dict(Counter(hole.name or hole.state for hole in rack_state.holes))

    def _draw_rack(self, rack_state: RackState, capture: Capture, T_base_cam: np.ndarray) -> np.ndarray:
        """Crop the capture to the rack, and draw each hole's label on its cap or its opening."""
        rack = self._rack
        openings = np.column_stack([rack.holes[:, :2], np.full(len(rack.holes), rack.size[2])])
        pairs = zip(rack_state.holes, openings, strict=True)
        points_rack = np.array([opening if hole.top is None else hole.top for hole, opening in pairs])
        points_cam = transform_points(np.linalg.inv(T_base_cam) @ rack_state.T_base_rack, points_rack)
        pixels = capture.camera.project(points_cam)
        radius_px = rack.opening / 2 * capture.camera.fx / points_cam[:, 2].mean()
        x0, y0 = np.maximum(pixels.min(axis=0) - MARGIN_IN_HOLE_RADII * radius_px, 0).astype(int)
        x1, y1 = (pixels.max(axis=0) + MARGIN_IN_HOLE_RADII * radius_px).astype(int)
        scale = HOLE_RADIUS_PX / radius_px
        crop = convert_to_rgb(capture.to_image())[y0:y1, x0:x1]
        image = cv2.resize(crop, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        for hole_index in np.argsort(points_rack[:, 2]):
            hole = rack_state.holes[hole_index]
            x, y = ((pixels[hole_index] - (x0, y0) + 0.5) * scale).astype(int).tolist()
            colour = EMPTY_COLOUR
            if hole.state != "empty":
                colour = self._type_colours.get(hole.name or "", UNKNOWN_COLOUR)
                cv2.circle(image, (x, y), RING_RADIUS_PX, colour, thickness=3, lineType=cv2.LINE_AA)
            _draw_label(image, rack_state.labels[hole_index], x, y, colour)
        return image


def _make_hole_row(rack_state: RackState, hole_index: int) -> dict[str, Any]:
    hole = rack_state.holes[hole_index]
    position = rack_state.get_top_position(hole_index)
    x_mm, y_mm, z_mm = [None] * 3 if position is None else (position * 1000).round(1).tolist()
    return {
        "hole": rack_state.labels[hole_index],
        "state": hole.state,
        "type": hole.name,
        "x_mm": x_mm,
        "y_mm": y_mm,
        "z_mm": z_mm,
        "score": hole.score and round(hole.score, 3),
        "reason": hole.reason or None,
    }


def _draw_label(image: np.ndarray, label: str, x: int, y: int, colour: _Colour) -> None:
    """Draw up to three characters on a white plate that is centred on (x, y)."""
    cv2.rectangle(image, (x - 16, y - 8), (x + 16, y + 8), WHITE, cv2.FILLED)
    cv2.putText(image, label, (x - 15, y + 5), FONT, fontScale=0.45, color=colour, lineType=cv2.LINE_AA)


def _draw_legend(colours: dict[str, _Colour], width: int) -> np.ndarray:
    legend = np.full((LEGEND_LINE_PX * len(colours) + LEGEND_MARGIN_PX, width, 3), 255, np.uint8)
    for line_number, (name, colour) in enumerate(colours.items(), start=1):
        origin = (LEGEND_MARGIN_PX, LEGEND_LINE_PX * line_number)
        cv2.putText(legend, name, origin, FONT, fontScale=0.6, color=colour, lineType=cv2.LINE_AA)
    return legend
