"""Reads organised point clouds from PLY and PCD files.

The parsers are trimesh and pypcd4. Open3D drops a cloud's width and height, and raises no error for a truncated file.
"""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError

MAX_POINTS = 40_000_000
MAX_HEADER_BYTES = 20_000
PLY_SIZE_PATTERNS = (
    rb"Width\s*=\s*(\d+)\s*;\s*Height\s*=\s*(\d+)",  # Photoneo
    rb"(?s)num_cols\s+(\d+).*?num_rows\s+(\d+)",
    rb"(?is)\bwidth\s+(\d+).*?\bheight\s+(\d+)",
)


class _PointTable(NamedTuple):
    """The per-point `fields` by name, and the grid size that the file declares, or 0."""

    fields: dict[str, np.ndarray]
    width: int
    height: int


def read_organised_cloud(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the points (H, W, 3) in the file's unit, and its image: raw intensities (H, W), or RGB.

    Raises `InputError` if the file is unreadable, too large, not organised, or has neither colour nor intensity.
    """
    try:
        header = _read_header(path)
        table = _read_pcd(path) if path.suffix.lower() == ".pcd" else _read_ply(path, header)
        points = np.column_stack([table.fields[axis] for axis in "xyz"]).astype(np.float32)
    except InputError:
        raise
    except Exception as error:  # the parsers raise many types of exception
        raise InputError(f"{path} cannot be read as a point cloud ({error})") from None
    if table.height < 2 or table.width * table.height != len(points):
        raise InputError(f"{path} is not organised; save it with one point for each pixel, holes included")
    if (image := _extract_image(table)) is None:
        raise InputError(f"{path} has no colour or texture; save it with one")
    return points.reshape(table.height, table.width, 3), image


def _extract_image(table: _PointTable) -> np.ndarray | None:
    fields, width, height = table
    if intensity_names := [name for name in ("Texture32", "intensity") if name in fields]:
        return np.reshape(fields[intensity_names[0]], (height, width))
    if packed_names := [name for name in ("rgb", "rgba") if name in fields]:
        bgra = np.ascontiguousarray(fields[packed_names[0]]).view(np.uint8).reshape(height, width, 4)
        return bgra[..., 2::-1]
    if "red" in fields:
        rgb = np.column_stack([fields[name] for name in ("red", "green", "blue")])
        return rgb.astype(np.uint8).reshape(height, width, 3)
    return None


def _read_header(path: Path) -> bytes:
    """Raises `InputError` if the header declares more than `MAX_POINTS`."""
    with path.open("rb") as file:
        header = re.split(rb"end_header|\nDATA ", file.read(MAX_HEADER_BYTES))[0]
    if any(int(count) > MAX_POINTS for count in re.findall(rb"(?:element \w+|POINTS) (\d+)", header)):
        raise InputError(f"{path} has over {MAX_POINTS // 10**6} million points; save it at a lower resolution")
    return header


def _split_fields(records: Any) -> dict[str, np.ndarray]:
    """Convert a structured array to a dict of columns."""
    return records if isinstance(records, dict) else {name: records[name] for name in records.dtype.names}


def _read_pcd(path: Path) -> _PointTable:
    from pypcd4.pypcd4 import PointCloud

    cloud = PointCloud.from_path(path)
    return _PointTable(_split_fields(cloud.pc_data), cloud.metadata.width, cloud.metadata.height)


def _read_ply(path: Path, header: bytes) -> _PointTable:
    from trimesh.exchange.ply import load_ply

    with path.open("rb") as file:
        elements = load_ply(file, skip_materials=True)["metadata"]["_ply_raw"]
    size = next((match.groups() for pattern in PLY_SIZE_PATTERNS if (match := re.search(pattern, header))), (0, 0))
    if "camera" in elements and "viewportx" in (camera := _split_fields(elements["camera"]["data"])):  # PCL
        size = camera["viewportx"].item(), camera["viewporty"].item()
    return _PointTable(_split_fields(elements["vertex"]["data"]), int(size[0]), int(size[1]))
