"""Separation of one mask of tangled strands into a mask for each.

The skeleton is cut into segments at the crossings, and segments are joined where they continue smoothly. Points are
(row, column).
"""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

# In widths of the strand.
MIN_SEGMENT_LENGTH = 1.0
HEADING_LENGTH = 3.0
MAX_JOIN_DISTANCE = 25
GAP_PER_UNIT_COST = 6  # of a join, outside the mask
# In radii of the strand.
CROSSING_RADIUS = 1.1 * 1.5
MAX_SPUR_LENGTH = 2.5
MAX_ASSIGNMENT_DISTANCE = 5

MAX_JOIN_COST = 2.6
COST_PER_RADIAN = 0.8
COLOR_DISTANCE_PER_UNIT_COST = 14.0  # in Lab's a and b
MAX_PIXEL_COLOR_COST = 3
LAB_WEIGHTS = np.array([0.2, 1, 1], np.float32)  # the lightness varies along a strand
MIN_HEADING_POINTS = 6
MAX_SEGMENTS = 400
NEIGHBOR_KERNEL = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)

type _Join = tuple[int, int]  # two indices of endpoints


@dataclass(frozen=True)
class _Endpoint:
    """One end of a segment. `heading` is the unit vector that leaves the segment there."""

    segment_index: int
    position: np.ndarray
    heading: np.ndarray
    width: float
    color: np.ndarray


class _Centerline(NamedTuple):
    """A segment, or a bridge that continues it, with the strand's radius and weighted Lab colour at each point."""

    segment_index: int
    points: np.ndarray
    radii: np.ndarray
    colors: np.ndarray


def trace_strands(mask: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the strand of each pixel of a boolean `mask`, numbered from 1, and the strand count. `image` is RGB."""
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab).astype(np.float32) * LAB_WEIGHTS
    radii = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    segments = _extract_segments(mask, radii)
    if not segments:
        return np.zeros(mask.shape, np.int32), 0
    endpoints = [
        _build_endpoint(index, points[::step], radii, lab) for index, points in enumerate(segments) for step in (1, -1)
    ]
    joins, strands = _join_endpoints(endpoints, mask)
    centerlines = [
        _Centerline(index, points, radii[*points.T], lab[*points.T]) for index, points in enumerate(segments)
    ]
    centerlines += [_build_bridge(endpoints[first], endpoints[second]) for first, second in joins]
    segment_labels = np.unique([strands[index] for index in range(len(segments))], return_inverse=True)[1] + 1
    return _assign_pixels(mask, lab, centerlines, segment_labels), int(segment_labels.max())


def _assign_pixels(
    mask: np.ndarray, lab: np.ndarray, centerlines: list[_Centerline], segment_labels: np.ndarray
) -> np.ndarray:
    """Give each pixel the label of the strand that is nearest in position and colour."""
    labels = np.zeros(mask.shape, np.int32)
    pixels = np.argwhere(mask)
    min_costs = np.full(len(pixels), np.inf)
    for label in range(1, segment_labels.max() + 1):
        lines = [line for line in centerlines if segment_labels[line.segment_index] == label]
        radii = np.concatenate([line.radii for line in lines])
        colors = np.concatenate([line.colors for line in lines])
        tree = KDTree(np.concatenate([line.points for line in lines]))
        distances, nearest = tree.query(pixels, distance_upper_bound=MAX_ASSIGNMENT_DISTANCE * radii.max())
        nearby = np.flatnonzero(np.isfinite(distances))
        nearest = np.asarray(nearest)[nearby]
        # Where two strands cross, the colour tells which is on top.
        color_distances = np.linalg.norm(lab[*pixels[nearby].T] - colors[nearest], axis=1)
        costs = np.asarray(distances)[nearby] / radii[nearest]
        costs += np.minimum(color_distances / COLOR_DISTANCE_PER_UNIT_COST, MAX_PIXEL_COLOR_COST)
        is_better = costs < min_costs[nearby]
        min_costs[nearby[is_better]] = costs[is_better]
        labels[*pixels[nearby[is_better]].T] = label
    return labels


def _extract_segments(mask: np.ndarray, radii: np.ndarray) -> list[np.ndarray]:
    """Return the skeleton's stretches between crossings, each as ordered points (N, 2), the longest first."""
    skeleton = _build_pruned_skeleton(mask, radii)
    degrees = _count_neighbors(skeleton)
    cut_skeleton = skeleton & (degrees < 3)
    for y, x in np.argwhere(degrees > 2).tolist():
        cv2.circle(cut_skeleton.view(np.uint8), (x, y), round(CROSSING_RADIUS * radii[y, x]), (0,), cv2.FILLED)
    segments = [
        points
        for points in _trace_lines(cut_skeleton)
        if len(points) > MIN_SEGMENT_LENGTH * 2 * np.median(radii[*points.T]) + 2
    ]
    return sorted(segments, key=len, reverse=True)[:MAX_SEGMENTS]


def _build_pruned_skeleton(mask: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Return the skeleton without the spurs that a rough edge grows, which would count as crossings."""
    from skimage.morphology import skeletonize

    skeleton = skeletonize(mask).astype(np.uint8)
    degrees = _count_neighbors(skeleton)
    for points in _trace_lines(skeleton & (degrees < 3)):
        if degrees[*points.T].min() < 2 and len(points) < MAX_SPUR_LENGTH * radii[*points.T].max():
            skeleton[*points.T] = 0
    return skeletonize(skeleton).astype(np.uint8)


def _count_neighbors(skeleton: np.ndarray) -> np.ndarray:
    return cv2.filter2D(skeleton, -1, NEIGHBOR_KERNEL, borderType=cv2.BORDER_CONSTANT) * skeleton


def _trace_lines(skeleton: np.ndarray) -> list[np.ndarray]:
    """Return the ordered points of each line of a skeleton that has no junctions."""
    contours, hierarchy = cv2.findContours(skeleton, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    lines = []
    for index, contour in enumerate(contours):
        if hierarchy[0, index, 3] >= 0:  # the inside of a loop
            continue
        # The contour of a thin line runs to each end and back; that of a loop runs around once.
        points = contour[:, 0, ::-1]
        reversals = np.flatnonzero(np.all(np.roll(points, 1, axis=0) == np.roll(points, -1, axis=0), axis=1))
        lines.append(points[reversals[0] : reversals[-1] + 1] if len(reversals) > 1 else points)
    return lines


def _build_endpoint(segment_index: int, points: np.ndarray, radii: np.ndarray, lab: np.ndarray) -> _Endpoint:
    """Describe the end of a segment at which `points` start."""
    width = 2 * float(np.median(radii[*points.T]))
    tail = points[: max(round(HEADING_LENGTH * width), MIN_HEADING_POINTS)]
    heading = tail[:2].mean(axis=0) - tail[len(tail) // 2 :].mean(axis=0)
    color = np.median(lab[*points[: 4 * len(tail)].T], axis=0)
    return _Endpoint(segment_index, points[0], heading / (np.linalg.norm(heading) + 1e-9), width, color)


def _interpolate_curve(start: _Endpoint, end: _Endpoint) -> np.ndarray:
    """Return the cubic Bézier curve that leaves `start` and enters `end` along their headings."""
    distance = np.linalg.norm(start.position - end.position)
    t = np.linspace(0, 1, int(distance) + 2)[:, None]
    start_control = start.position + start.heading * distance / 3
    end_control = end.position + end.heading * distance / 3
    controls = 3 * t * (1 - t) * ((1 - t) * start_control + t * end_control)
    return (1 - t) ** 3 * start.position + controls + t**3 * end.position


def _build_bridge(start: _Endpoint, end: _Endpoint) -> _Centerline:
    points = _interpolate_curve(start, end)
    radii = np.full(len(points), (start.width + end.width) / 4)
    return _Centerline(start.segment_index, points, radii, np.linspace(start.color, end.color, len(points)))


def _join_endpoints(endpoints: list[_Endpoint], mask: np.ndarray) -> tuple[list[_Join], DisjointSet]:
    """Join endpoints, the cheapest pair first and never into a ring. Also returns the segments of each strand."""
    max_distance = MAX_JOIN_DISTANCE * max(endpoint.width for endpoint in endpoints)
    costs: dict[_Join, float] = {}
    for first, second in KDTree([endpoint.position for endpoint in endpoints]).query_pairs(max_distance):
        if (cost := _compute_join_cost(endpoints[first], endpoints[second], mask)) < MAX_JOIN_COST:
            costs[first, second] = costs[second, first] = cost
    segment_indices = [endpoint.segment_index for endpoint in endpoints]
    strands = DisjointSet(segment_indices)
    unjoined = set(range(len(endpoints)))
    joins = []
    for first, second in sorted(costs, key=lambda join: (costs[join], join)):
        if {first, second} <= unjoined and strands.merge(segment_indices[first], segment_indices[second]):
            unjoined -= {first, second}
            joins.append((first, second))
    # A loop that barely crosses itself looks like a ring beside a straight strand, so it is spliced into that strand.
    for loop_start, loop_end in combinations(sorted(unjoined), 2):
        loop_segment = segment_indices[loop_start]
        if not {loop_start, loop_end} <= unjoined or not strands.connected(loop_segment, segment_indices[loop_end]):
            continue
        other_joins = [join for join in joins if not strands.connected(loop_segment, segment_indices[join[0]])]
        if splice := _find_cheapest_splice(loop_start, loop_end, other_joins, costs):
            before, after = splice
            joins = [join for join in joins if set(join) != {before, after}] + [(before, loop_start), (loop_end, after)]
            strands.merge(segment_indices[before], loop_segment)
            unjoined -= {loop_start, loop_end}
    return joins, strands


def _find_cheapest_splice(
    loop_start: int, loop_end: int, joins: list[_Join], costs: dict[_Join, float]
) -> _Join | None:
    """Return the endpoints, in order, of the one of `joins` that a loop is cheapest to insert into."""
    added_costs = {
        (before, after): costs[before, loop_start] + costs[loop_end, after] - costs[join]
        for join in joins
        for before, after in (join, join[::-1])
        if (before, loop_start) in costs and (loop_end, after) in costs
    }
    return min(added_costs, key=added_costs.__getitem__, default=None)


def _compute_join_cost(first: _Endpoint, second: _Endpoint, mask: np.ndarray) -> float:
    """Penalize bending, distance, differences in colour and width, and the length of the bridge outside `mask`."""
    chord = second.position - first.position
    distance = float(np.linalg.norm(chord))
    width = (first.width + second.width) / 2
    if not 0 < distance < MAX_JOIN_DISTANCE * width:
        return np.inf
    angles = np.arccos(np.clip([first.heading @ chord / distance, -second.heading @ chord / distance], -1, 1))
    color_cost = np.linalg.norm(first.color - second.color) / COLOR_DISTANCE_PER_UNIT_COST
    appearance_cost = color_cost + abs(np.log(first.width / second.width))
    cost = COST_PER_RADIAN * angles.sum() + distance / width / MAX_JOIN_DISTANCE + appearance_cost
    if cost > MAX_JOIN_COST:
        return np.inf
    pixels = np.clip(np.rint(_interpolate_curve(first, second)).astype(int), 0, np.subtract(mask.shape, 1))
    return cost + np.mean(~mask[*pixels.T]) * distance / width / GAP_PER_UNIT_COST
