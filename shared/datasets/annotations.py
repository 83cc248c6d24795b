"""Annotation shapes as the format readers parse them, and their conversion to labels."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .masks import Patch, Rle, Segmentation, Size, convert_to_rle, decode_mask, encode_rle, merge_rles
from .records import Label, normalize_class_name

type Box = tuple[float, float, float, float]

ELLIPSE_VERTICES = 96
MIN_POLYGON_VALUES = 6  # x and y of three vertices
MAX_OVERHANG = 10  # image sizes beyond the border; rasterizing takes memory in proportion to a polygon's length


class Annotation(NamedTuple):
    """A `box` (x0, y0, x1, y1), a `mask` or both, in pixels. `location` tells the user where it is in its file.

    Annotations with the same `name` and `group` are one object. One with a `skip_reason` is only reported.
    """

    location: str
    name: str = ""
    box: Box | None = None
    mask: Segmentation | None = None
    is_crowd: bool = False
    group: Hashable = None
    skip_reason: str | None = None


@contextmanager
def report_malformed(path: Path, location: str = "") -> Iterator[None]:
    """Convert an error from parsing the entry at `location` in `path` to an `InputError` that names both."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{path}{', ' if location else ''}{location}: {cause:.200}") from None


def skip_shape(location: str, shape_type: str) -> Annotation:
    """Return an annotation that only reports the unsupported `shape_type` at `location`."""
    return Annotation(location, skip_reason=f"has the type {shape_type}, which is not a box, a polygon or a mask")


def parse_points(values: Any) -> np.ndarray:
    """Convert x, y `values`, flat or in pairs, to points (N, 2). Raises `ValueError` unless they are finite pairs."""
    points = np.asarray(values, float)
    if points.size % 2 or not np.isfinite(points).all():
        raise ValueError(f"expected pairs of finite coordinates, but got {values}")
    return points.reshape(-1, 2)


def compute_bounds(values: Any) -> Box:
    """Return the bounding box of the points in `values`."""
    xs, ys = parse_points(values).T.tolist()
    return min(xs), min(ys), max(xs), max(ys)


def make_polygon(values: Any) -> Segmentation:
    """Return the COCO polygon whose vertices are the x, y `values`, flat or in pairs."""
    return [parse_points(values).ravel().tolist()]


def make_rectangle(box: Box, rotation_deg: float, pivot: ArrayLike | None = None) -> Segmentation:
    """Return the polygon of `box` rotated clockwise about `pivot`, by default its centre."""
    x0, y0, x1, y1 = box
    corners = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
    return make_polygon(_rotate_points(corners, rotation_deg, corners.mean(axis=0) if pivot is None else pivot))


def make_ellipse(centre: ArrayLike, radii: ArrayLike, rotation_deg: float = 0) -> Segmentation:
    """Return a polygon that approximates the ellipse with the x and y `radii`, rotated clockwise about `centre`."""
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_VERTICES, endpoint=False)
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * np.asarray(radii) + np.asarray(centre)
    return make_polygon(_rotate_points(points, rotation_deg, centre))


def _rotate_points(points: np.ndarray, rotation_deg: float, pivot: ArrayLike) -> np.ndarray:
    cos = math.cos(math.radians(rotation_deg))
    sin = math.sin(math.radians(rotation_deg))
    return (points - np.asarray(pivot)) @ np.array([[cos, sin], [-sin, cos]]) + np.asarray(pivot)


def make_box_annotation(
    location: str, name: str, box: Box, rotation_deg: float, pivot: ArrayLike | None = None
) -> Annotation:
    """Return the annotation of `box`. A rotated box becomes a polygon, as in YOLO's oriented rows."""
    if rotation_deg % 360:
        return Annotation(location, name, mask=make_rectangle(box, rotation_deg, pivot))
    return Annotation(location, name, box)


def encode_bitmap(bitmap: np.ndarray, left: int, top: int, size: Size) -> Segmentation:
    """Encode the boolean `bitmap`, with its corner at (`left`, `top`), as RLE clipped to an image of `size`."""
    visible = bitmap[max(-top, 0) : max(size[1] - top, 0), max(-left, 0) : max(size[0] - left, 0)]
    return encode_rle(Patch(max(left, 0), max(top, 0), visible if visible.size else np.zeros((1, 1), bool)), size)


def group_annotations(annotations: Iterable[Annotation]) -> list[list[Annotation]]:
    """Group `annotations` by the object that they belong to, in order of first appearance."""
    groups: dict[Hashable, list[Annotation]] = {}
    for index, annotation in enumerate(annotations):
        key = index if annotation.group is None or annotation.skip_reason else (annotation.name, annotation.group)
        groups.setdefault(key, []).append(annotation)
    return list(groups.values())


def make_label(annotations: Sequence[Annotation], size: Size) -> Label | None:
    """Merge the `annotations` of one object into a label clipped to an image of `size`, or None if it has no area."""
    boxes = []
    masks = []
    for annotation in annotations:
        box, mask = _rasterize_annotation(annotation, size)
        if box:
            boxes.append(box)
        if mask:
            masks.append(mask)
    if not boxes:
        return None
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    box = max(min(x0), 0), max(min(y0), 0), min(max(x1), size[0]), min(max(y1), size[1])
    if box[0] >= box[2] or box[1] >= box[3]:
        return None
    return Label(normalize_class_name(annotations[0].name), box, mask=merge_rles(masks) if masks else None)


def _rasterize_annotation(annotation: Annotation, size: Size) -> tuple[Box | None, Rle | None]:
    """Return the box, and the mask as RLE, which takes a tenth of a polygon's memory."""
    if not annotation.mask:
        return annotation.box, None
    if isinstance(annotation.mask, dict):
        rle = convert_to_rle(annotation.mask, size)
        return annotation.box or decode_mask(rle, size).box, rle
    rings = [ring for ring in annotation.mask if len(ring) >= MIN_POLYGON_VALUES]
    if not rings:
        return annotation.box, None
    bounds = compute_bounds([value for ring in rings for value in ring])
    overhang = max(-bounds[0], -bounds[1], bounds[2] - size[0], bounds[3] - size[1])
    if overhang > MAX_OVERHANG * max(size):
        raise ValueError(f"the polygon lies {overhang:.3g} px outside the image of {size[0]}×{size[1]}")
    rle = convert_to_rle(rings, size)
    # Clipping a polygon can shorten its box along the border too.
    return annotation.box or (bounds if overhang <= 1 else decode_mask(rle, size).box), rle
