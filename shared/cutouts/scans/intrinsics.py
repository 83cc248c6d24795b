"""Reads camera intrinsics from the YAML and JSON files of other tools, such as ROS, RealSense, BOP and Open3D."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...geometry.camera import Camera
from ...geometry.lens import Lens
from ...runtime.settings import read_yaml

INTRINSICS_FILE_PATTERN = re.compile(r"(?i).*\.intr|.*(camera|intrinsic).*\.(ya?ml|json)")
DISTORTION_LENGTHS = (4, 5, 8, 12, 14)  # OpenCV's models
MAX_PRINCIPAL_POINT_OFFSET = 0.25  # from the image's centre, as a fraction of its size


def read_intrinsics(path: Path, image_size: tuple[int, int]) -> tuple[Lens, float | None]:
    """Return the lens of a depth image of `image_size` (W, H), and the metres per depth count if the file has them.

    Raises `InputError` if the file is invalid, or belongs to another image size that it does not give.
    """
    entries = {str(key).strip("_").lower(): value for key, value in read_yaml(path).items()}
    try:
        fx, fy, cx, cy = _parse_pinhole(entries)
        distortion = _parse_distortion(entries)
        calibrated_width = _parse_positive_number(entries, "width", "image_width")
        depth_unit_mm = _parse_positive_number(entries, "depth_unit_mm")
    except ValueError, TypeError, KeyError:
        raise InputError(
            f"{path} must give fx, fy, cx and cy in pixels, or a 3×3 K; distortion is OpenCV's, "
            "and width and depth_unit_mm are positive"
        ) from None
    width, height = image_size
    scale = 1.0 if calibrated_width is None else width / calibrated_width
    camera = Camera(width, height, fx, fy, cx, cy).resize(scale, image_size)
    if max(abs(camera.cx / width - 0.5), abs(camera.cy / height - 0.5)) >= MAX_PRINCIPAL_POINT_OFFSET:
        raise InputError(f"{path} is not of a {width}×{height} image; add the `width` that it is for")
    lens = Lens(camera) if distortion is None else Lens(camera, distortion)
    return lens, None if depth_unit_mm is None else depth_unit_mm / 1000


def _find_array(entries: dict[str, Any], *keys: str) -> np.ndarray | None:
    """Return the flattened value of the first of `keys` that is set. ROS and OpenCV nest a matrix under `data`."""
    value: Any = next((entries[key] for key in keys if entries.get(key) is not None), None)
    return None if value is None else np.array(value["data"] if isinstance(value, dict) else value, float).ravel()


def _get_array(entries: dict[str, Any], *keys: str) -> np.ndarray:
    if (array := _find_array(entries, *keys)) is None:
        raise KeyError(keys)
    return array


def _parse_pinhole(entries: dict[str, Any]) -> list[float]:
    """Return [fx, fy, cx, cy]."""
    if "fx" in entries:
        key_aliases = (("fx",), ("fy",), ("cx", "ppx"), ("cy", "ppy"))
        values = np.concatenate([_get_array(entries, *keys) for keys in key_aliases])
    else:
        matrix = _get_array(entries, "cam_k", "k", "camera_matrix", "intrinsic_matrix").reshape(3, 3)
        if matrix[2, 0]:  # Open3D stores it in column-major order
            matrix = matrix.T
        values = matrix[[0, 1, 0, 1], [0, 1, 2, 2]]
    if not np.isfinite(values).all() or values[:2].min() <= 0:
        raise ValueError(f"invalid fx, fy, cx, cy: {values}")
    return values.tolist()


def _parse_distortion(entries: dict[str, Any]) -> tuple[float, ...] | None:
    coefficients = _find_array(entries, "distortion", "distortion_coefficients", "coeffs", "d")
    if coefficients is None:
        return None
    if len(coefficients) not in DISTORTION_LENGTHS:
        raise ValueError(f"distortion has {len(coefficients)} coefficients")
    return tuple(coefficients.tolist())


def _parse_positive_number(entries: dict[str, Any], *keys: str) -> float | None:
    array = _find_array(entries, *keys)
    if array is None:
        return None
    if not array.item() > 0:
        raise ValueError(f"{keys[0]} is {array.item()}")
    return array.item()
