"""Groups the files in a directory into scans, and loads each scan as a `Capture`."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ...cell import Capture
from ...cell.frames import capture_of
from ...cell.pose_tables import read_poses
from ...datasets.records import normalize_class_name
from ...errors import InputError
from ...geometry.lens import Lens
from ...imaging.colour_profiles import convert_to_srgb
from ...imaging.image_io import IMAGE_FILE_SUFFIXES, GreyMapping, open_image
from ...runtime.filesystem import list_visible_files
from ...runtime.settings import MM
from .intrinsics import INTRINSICS_FILE_PATTERN, read_intrinsics
from .point_clouds import read_organised_cloud

CLOUD_SUFFIXES = (".ply", ".pcd")
POSE_SUFFIXES = (".txt", ".csv", ".npy")
DEPTH_TOKENS = {"depth", "depthmap"}
# The tokens in which the names of one scan's files may differ.
ROLE_TOKENS = DEPTH_TOKENS | {"map", "rgb", "color", "colour", "image", "texture", "gray", "grey", "intensity", "hand"}
MIN_MEDIAN_DEPTH = 0.05
MAX_MEDIAN_DEPTH = 10
ASPECT_RATIO_TOLERANCE = 0.01


@dataclass(frozen=True)
class SavedScan:
    """The files of one scan.

    `path` is an organised point cloud, or a depth image that needs `image_path` and `intrinsics_path`.
    `hand_pose_path` contains `T_cam_hand`.
    """

    class_name: str
    path: Path
    image_path: Path | None
    intrinsics_path: Path | None
    hand_pose_path: Path | None

    def read_hand_pose(self) -> np.ndarray | None:
        """Return `T_cam_hand`, or None if the scan has no hand pose."""
        return read_poses(self.hand_pose_path)[0] if self.hand_pose_path else None

    def load_capture(self, grey: GreyMapping) -> Capture:
        """Load the scan, with `grey` applied to raw counts but not to an 8-bit image. Raises `InputError`."""
        return self._load_cloud(grey) if self.path.suffix.lower() in CLOUD_SUFFIXES else self._load_depth_image(grey)

    def _load_cloud(self, grey: GreyMapping) -> Capture:
        points, image = read_organised_cloud(self.path)
        if (lens := Lens.from_point_cloud(points)) is None:
            raise InputError(f"{self.path} is not as its camera saw it; save it in the camera's own coordinates")
        return capture_of(image, self._convert_to_metres(points[..., 2], None), lens, grey)

    def _load_depth_image(self, grey: GreyMapping) -> Capture:
        if self.intrinsics_path is None:
            raise InputError(f"{self.path} needs beside it exactly one camera.yaml, with fx, fy, cx, cy")
        if self.image_path is None:
            raise InputError(f"{self.path} needs beside it exactly one image, named with rgb instead of depth")
        depth = _read_array(self.path)
        image = _read_array(self.image_path)
        if depth.ndim != 2 or depth.dtype == np.uint8:
            raise InputError(f"{self.path} is a visualization of depth; save the depth itself, in 16 bits or as floats")
        depth_height, depth_width = depth.shape
        lens, metres_per_count = read_intrinsics(self.intrinsics_path, (depth_width, depth_height))
        depth = self._convert_to_metres(depth, metres_per_count)
        height, width = image.shape[:2]
        if abs(width * depth_height / (height * depth_width) - 1) > ASPECT_RATIO_TOLERANCE:
            raise InputError(
                f"{self.image_path} is {width}×{height}, but its depth is {depth_width}×{depth_height}; "
                "save the depth aligned to the image"
            )
        lens = Lens(lens.camera.resize(width / depth_width, (width, height)), lens.distortion)
        depth = cv2.resize(depth, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        if image.ndim == 2 and image.dtype == np.uint8:
            image = np.dstack([image] * 3)
        return capture_of(image, depth, lens, grey)

    def _convert_to_metres(self, depth: np.ndarray, metres_per_count: float | None) -> np.ndarray:
        """Without `metres_per_count`, the median decides between millimetres and metres."""
        measured_depths = depth[np.isfinite(depth) & (depth > 0)]
        if not len(measured_depths):
            raise InputError(f"{self.path} has no measured depth")
        median_count = np.median(measured_depths)
        metres_per_count = metres_per_count or (MM if median_count > MAX_MEDIAN_DEPTH else 1)
        median_depth = median_count * metres_per_count
        if not MIN_MEDIAN_DEPTH < median_depth < MAX_MEDIAN_DEPTH:
            raise InputError(
                f"{self.path} would be {median_depth:.3g} m deep; give depth_unit_mm beside its intrinsics"
            )
        return depth.astype(np.float32) * np.float32(metres_per_count)


def find_scans(root: Path) -> list[SavedScan]:
    """Return the scans below `root`, or raise `InputError` if there are none.

    The names of one scan's files differ only in `ROLE_TOKENS`. The intrinsics are those in the nearest directory.
    A scan's class is its top-level subdirectory, or else the name of `root`.
    """
    groups = defaultdict(lambda: defaultdict(list))
    intrinsics_by_directory = defaultdict(list)
    for path in list_visible_files(root):
        if INTRINSICS_FILE_PATTERN.fullmatch(path.name):
            intrinsics_by_directory[path.parent].append(path)
        elif role := _classify_file(path):
            name_tokens = tuple(token for token in _tokenize_stem(path) if token not in ROLE_TOKENS)
            groups[path.parent, name_tokens][role].append(path)
    scans = []
    for paths_by_role in groups.values():
        for path in paths_by_role["scan"]:
            intrinsics_paths = next(filter(None, map(intrinsics_by_directory.get, path.parents)), [])
            scan = SavedScan(
                class_name=normalize_class_name(root.name if path.parent == root else path.relative_to(root).parts[0]),
                path=path,
                image_path=_get_if_unique(paths_by_role["image"]),
                intrinsics_path=_get_if_unique(intrinsics_paths),
                hand_pose_path=next(iter(paths_by_role["hand"]), None),
            )
            scans.append(scan)
    if not scans:
        raise InputError(
            f"{root} holds no captures; name the directory that `inhand collect` wrote, or one with organised PLY or "
            "PCD files, or with depth images that have depth in their names"
        )
    return scans


def _classify_file(path: Path) -> str | None:
    """Return the role of a file in its scan: "scan", "hand", "image" or None."""
    tokens = set(_tokenize_stem(path))
    suffix = path.suffix.lower()
    if suffix in CLOUD_SUFFIXES or (suffix in (*IMAGE_FILE_SUFFIXES, ".npy") and DEPTH_TOKENS & tokens):
        return "scan"
    if "hand" in tokens and suffix in POSE_SUFFIXES:
        return "hand"
    return "image" if suffix in IMAGE_FILE_SUFFIXES else None


def _tokenize_stem(path: Path) -> list[str]:
    """Split the stem into lower-case words and numbers, also at camel-case boundaries."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path.stem).lower())


def _get_if_unique(paths: list[Path]) -> Path | None:
    return paths[0] if len(paths) == 1 else None


def _read_array(path: Path) -> np.ndarray:
    """Read an image or a NumPy file. EXIF orientation is ignored, since it would misalign an image with its depth."""
    if path.suffix.lower() == ".npy":
        try:
            return np.squeeze(np.load(path, mmap_mode="r"))
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} cannot be read as an array ({error})") from None
    with open_image(path) as image:
        is_single_channel = image.mode[0] in "LIF" and image.mode != "LA"
        return np.asarray(image if is_single_channel else convert_to_srgb(image).convert("RGB"))
