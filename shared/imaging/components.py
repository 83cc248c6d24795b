"""Connected components of binary masks: a typed wrapper around OpenCV."""

from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

type Connectivity = Literal[4, 8]


class ConnectedComponents(NamedTuple):
    """A label image (H, W), and statistics that are indexed by label. Label 0 is the background.

    `areas` (N,), `boxes_xywh` (N, 4) and `centroids` (N, 2) are in pixels.
    """

    labels: NDArray[np.int32]
    areas: NDArray[np.int32]
    boxes_xywh: NDArray[np.int32]
    centroids: NDArray[np.float64]

    @property
    def label_count(self) -> int:
        """The number of labels, including the background."""
        return len(self.areas)


def label_components(mask: np.ndarray, *, connectivity: Connectivity = 8) -> tuple[int, NDArray[np.int32]]:
    """Return the number of labels, including the background's 0, and the label image of a bool or uint8 `mask`."""
    label_count, labels = cv2.connectedComponents(_convert_to_uint8(mask), connectivity=connectivity)
    return label_count, np.asarray(labels, np.int32)


def find_components(mask: np.ndarray, *, connectivity: Connectivity = 8) -> ConnectedComponents:
    """Label the components of a bool or uint8 `mask`, and measure each one."""
    _, labels, stats, centroids = cv2.connectedComponentsWithStats(_convert_to_uint8(mask), connectivity=connectivity)
    stats = np.asarray(stats, np.int32)
    return ConnectedComponents(
        labels=np.asarray(labels, np.int32),
        areas=stats[:, cv2.CC_STAT_AREA],
        boxes_xywh=stats[:, : cv2.CC_STAT_AREA],
        centroids=np.asarray(centroids, np.float64),
    )


def keep_largest_components(mask: np.ndarray, *, min_area_ratio: float = 1.0) -> np.ndarray:
    """Return the mask of the components whose area is at least `min_area_ratio` times that of the largest."""
    components = find_components(mask)
    if components.label_count == 1:
        return mask
    areas = components.areas[1:]
    return np.isin(components.labels, 1 + np.flatnonzero(areas >= min_area_ratio * areas.max()))


def _convert_to_uint8(mask: np.ndarray) -> np.ndarray:
    return mask.view(np.uint8) if mask.dtype == bool else mask
