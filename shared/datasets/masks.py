"""Instance masks in three forms: COCO segmentations, boolean patches, and the single polygon of a YOLO row."""

from collections import defaultdict
from typing import Any, NamedTuple

import cv2
import numpy as np

Size = tuple[int, int]  # an image's width and height in pixels
Rle = dict[str, Any]  # COCO's run-length encoding: `size` as [height, width], and column-major `counts`
Segmentation = list[list[float]] | Rle  # or polygons, each x, y, x, y... from the image's top left corner

MIN_VERTICES_TO_SIMPLIFY = 12
SIMPLIFICATION_TOLERANCE_PX = 1.0  # at twice the mask's resolution


class Patch(NamedTuple):
    """A boolean `mask` (H, W) whose top left corner is at pixel (`x`, `y`) of an otherwise empty image."""

    x: int
    y: int
    mask: np.ndarray

    def trimmed(self) -> Patch:
        """Return the patch cropped to the bounding box of its true pixels."""
        x, y, width, height = cv2.boundingRect(np.ascontiguousarray(self.mask).view(np.uint8))
        return Patch(self.x + x, self.y + y, self.mask[y : y + height, x : x + width])

    @property
    def box(self) -> tuple[int, int, int, int]:
        """(x0, y0, x1, y1) in the image, with exclusive upper bounds."""
        return self.x, self.y, self.x + self.mask.shape[1], self.y + self.mask.shape[0]

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rows and columns that it covers, to index an image with."""
        return np.s_[self.y : self.y + self.mask.shape[0], self.x : self.x + self.mask.shape[1]]


def encode_rle(patch: Patch, size: Size) -> Rle:
    """Encode `patch`, in an image of `size`, as compressed RLE, without allocating an array of the image's size."""
    width, height = size
    columns = np.pad(patch.mask.T, ((0, 0), (1, 1)))
    column, row = np.divmod(np.flatnonzero(columns[:, 1:] != columns[:, :-1]), columns.shape[1] - 1)
    boundaries, multiplicity = np.unique((patch.x + column) * height + patch.y + row, return_counts=True)
    # A run that continues in the next column ends and starts at the same offset, which is then no boundary.
    boundaries = boundaries[(multiplicity == 1) & (boundaries < width * height)]
    counts = np.diff(boundaries, prepend=0, append=width * height).tolist()
    return convert_to_rle({"size": [height, width], "counts": counts}, size)


def convert_to_rle(mask: Segmentation, size: Size) -> Rle:
    """Convert any COCO segmentation to compressed RLE. Polygons are rasterized as pycocotools does."""
    from faster_coco_eval import mask as coco

    if isinstance(mask, dict) and isinstance(mask["counts"], str):
        return mask
    width, height = size
    rle: Any = coco.frPyObjects(mask, height, width)  # type: ignore
    if isinstance(mask, list):
        rle = coco.merge(rle)
    return {"size": [height, width], "counts": rle["counts"].decode()}


def merge_rles(masks: list[Rle]) -> Rle:
    """Return the union of compressed RLE `masks` of one size."""
    from faster_coco_eval import mask as coco

    if len(masks) == 1:
        return masks[0]
    return {"size": masks[0]["size"], "counts": coco.merge(masks)["counts"].decode()}


def sum_run_lengths(mask: Rle) -> int:
    """Return the sum of all runs, which in a valid `mask` is the image's area. Raises `ValueError` for a bad run."""
    try:
        counts = _decompress_counts(mask) if isinstance(mask["counts"], str) else mask["counts"]
    except RuntimeError as error:
        raise ValueError(f"counts is not compressed run lengths ({error})") from None
    if min(counts, default=0) < 0:
        raise ValueError("counts has a negative run length")
    return sum(counts)


def decode_mask(mask: Segmentation, size: Size) -> Patch:
    """Rasterize `mask`, in an image of `size`, within its bounding box. An empty mask gives a patch of no pixels."""
    height = size[1]
    counts = np.array(_decompress_counts(convert_to_rle(mask, size)))
    # Only the occupied columns are drawn, since drawing a whole image takes longer than compositing one.
    left = int(counts[0] // height)
    counts = counts[: len(counts) // 2 * 2]  # without the final run of background
    counts[:1] %= height
    pixels = np.repeat(np.arange(len(counts) + 1) % 2 == 1, [*counts, -counts.sum() % height])
    if not pixels.any():
        return Patch(0, 0, np.zeros((0, 0), bool))
    transposed = Patch(0, left, pixels.reshape(-1, height)).trimmed()
    return Patch(transposed.y, transposed.x, transposed.mask.T.copy())


def compute_mask_area(mask: Segmentation, size: Size) -> int:
    """Return the number of pixels that `mask` covers in an image of `size`."""
    from faster_coco_eval import mask as coco

    return int(coco.area(convert_to_rle(mask, size)))


def trace_polygon(patch: Patch) -> np.ndarray:
    """Return one polygon (N, 2), as x, y in the image, that outlines every component and hole of a non-empty `patch`.

    Zero-width bridges join the contours, so they add no pixel.
    """
    # At twice the resolution, a contour through pixel centres lies between the centres and edges of the true pixels.
    upsampled = cv2.resize(patch.mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours = sorted(cv2.findContours(upsampled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], key=len, reverse=True)
    main_contour, *other_contours = map(_simplify_contour, contours)
    vertices = _bridge_contours(main_contour, other_contours) if other_contours else main_contour
    return (vertices + 0.5) / 2 + (patch.x, patch.y)


def _decompress_counts(rle: Rle) -> list[int]:
    from faster_coco_eval.mask_api_new_cpp import toUncompressedRLE

    return toUncompressedRLE([rle])[0]["counts"]


def _simplify_contour(contour: np.ndarray) -> np.ndarray:
    """Convert an OpenCV contour (N, 1, 2) to fewer vertices (M, 2)."""
    if len(contour) >= MIN_VERTICES_TO_SIMPLIFY:
        contour = cv2.approxPolyDP(contour, SIMPLIFICATION_TOLERANCE_PX, closed=True)
    return contour[:, 0]


def _bridge_contours(main_contour: np.ndarray, other_contours: list[np.ndarray]) -> np.ndarray:
    """Insert each of `other_contours` into `main_contour`, as a closed loop from the nearest pair of vertices."""
    from scipy.spatial import KDTree

    tree = KDTree(main_contour)
    loops_by_vertex: dict[int, list[np.ndarray]] = defaultdict(list)
    for contour in other_contours:
        distances, nearest_indices = tree.query(contour)
        start = int(np.argmin(distances))
        vertex_index = int(nearest_indices[start])  # type: ignore
        loops_by_vertex[vertex_index] += [contour[start:], contour[: start + 1], main_contour[[vertex_index]]]
    parts = []
    segment_start = 0
    for vertex_index, loops in sorted(loops_by_vertex.items()):
        parts += [main_contour[segment_start : vertex_index + 1], *loops]
        segment_start = vertex_index + 1
    return np.vstack([*parts, main_contour[segment_start:]])
