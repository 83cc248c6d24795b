"""The stored form of a cut-out from any source: an RGBA PNG with a JSON sidecar file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.records import normalize_class_name
from ..errors import InputError
from ..imaging.image_io import IMAGE_FILE_SUFFIXES, GreyMapping, encode_png, find_images, open_image, read_image
from ..runtime.filesystem import OutputDirectory, check_format_version, list_visible_files, read_json
from ..runtime.stage_cache import compute_digest

FORMAT_VERSION = 1

# The subdirectories of a cut-out directory. A name that starts with _ or . is not a class.
RACKS_DIRECTORY = "_racks"  # full frames whose alpha channel marks the rack
TABLES_DIRECTORY = "_tables"  # full frames of the empty table
HEIGHTS_DIRECTORY = "_heights"  # the height map of each of those frames
BACKGROUNDS_DIRECTORY = "_backgrounds"  # photos with their object inpainted
DISTRACTORS_DIRECTORY = "_distractors"  # cut-outs of other objects in those photos
REJECTED_DIRECTORY = "_rejected"  # a thumbnail and a reason for each rejected input
OVERLAYS_DIRECTORY = "_overlays"  # saved scans with the hand frame drawn in
CANDIDATES_DIRECTORY = "_candidates"  # cut-outs that the user selects by moving them to a class directory
REVIEW_DIRECTORY = "_review"  # the user's decisions
PHOTOS_DIRECTORY = ".photos"  # upright copies of the photos, for correcting a mask

# A height map stores `height / HEIGHT_STEP + HEIGHT_OFFSET` in 16 bits, and 0 for an unmeasured pixel.
HEIGHT_STEP = 5e-5
HEIGHT_OFFSET = 20_000


class RejectedError(Exception):
    """An input cannot be labelled reliably. The message is the reason that is reported to the user."""


@dataclass(frozen=True)
class Cutout:
    """A stored cut-out.

    Attributes:
        name: The class name.
        path: The image file.
        source: The photo or capture that it was cut from. Cut-outs with the same source belong to the same split.
        box_xywh: Its bounding box in the source, in pixels.
        grey: The mapping from sensor counts to grey levels, if the source is monochrome.
        view: The viewing geometry, if a cell measured it.
        span: Its longer side as a fraction of the photo's longer side.
        origin: A digest of the source's content, which is the same when it is cut again.
        is_corrected: Whether the user replaced its mask.
    """

    name: str
    path: Path
    source: str
    box_xywh: tuple[int, int, int, int] | None = None
    grey: GreyMapping | None = None
    view: dict[str, Any] = field(default_factory=dict)
    span: float | None = None
    origin: str = ""
    is_corrected: bool = False

    def read_rgba(self) -> np.ndarray:
        """Read the image (H, W, 4)."""
        return read_image(self.path, "RGBA")


def write_cutout(
    directory: OutputDirectory,
    class_name: str,
    stem: str,
    rgba: np.ndarray,
    record: dict[str, Any],
    *,
    image_prefix: str = "",
) -> None:
    """Write `<class_name>/<stem>.json`, and then `<image_prefix><class_name>/<stem>.png`.

    `record` holds the fields of `Cutout` from `source` to `origin`.
    """
    directory.write_json(f"{class_name}/{stem}.json", {"format": FORMAT_VERSION, **record}, indent=None)
    directory.write_file(f"{image_prefix}{class_name}/{stem}.png", encode_png(rgba))


def read_cutout(path: Path, class_name: str) -> Cutout:
    """Read the sidecar file of the image at `path`. An image without one is its own source."""
    record_path = path.with_suffix(".json")
    record = read_json(record_path) if record_path.exists() else {}
    if not isinstance(record, dict) or "source" not in record:
        return Cutout(class_name, path, source=f"{class_name}/{path.name}")
    check_format_version({"format": FORMAT_VERSION, **record}, FORMAT_VERSION, record_path)
    return Cutout(
        class_name,
        path,
        source=str(record["source"]),
        box_xywh=tuple(record["box_xywh"]) if "box_xywh" in record else None,
        grey=GreyMapping(**record["grey"]) if record.get("grey") else None,
        view=record.get("view", {}),
        span=record.get("span"),
        origin=str(record.get("origin", "")),
    )


def read_cutouts(root: Path, frame_subdirectory: str = RACKS_DIRECTORY) -> tuple[list[Cutout], list[Cutout]]:
    """Return the object cut-outs below `root`, and the full frames in its `frame_subdirectory`.

    If `root` has no class directories, its images are one class that is named after it.
    """
    if not root.is_dir():
        raise InputError(f"{root} is not a directory of cut-outs; check the path")
    paths = find_images(root)
    nested_paths = [path for path in paths if path.parent != root]
    if nested_paths:
        class_index = len(root.parts)
        cutouts = [read_cutout(path, normalize_class_name(path.parts[class_index])) for path in nested_paths]
        objects = [cutout for cutout in cutouts if not cutout.name.startswith("_")]
    else:
        objects = cutouts = [read_cutout(path, normalize_class_name(root.name)) for path in paths]
    return objects, [cutout for cutout in cutouts if cutout.name == frame_subdirectory]


def read_auxiliary_images(root: Path, subdirectory: str) -> list[Cutout]:
    """Return the images in a `subdirectory` of `root` that is not a class, such as the backgrounds, if any."""
    paths = list_visible_files(root / subdirectory)
    return [read_cutout(path, subdirectory) for path in paths if path.suffix.lower() in IMAGE_FILE_SUFFIXES]


def read_rejected_photos(root: Path) -> list[Cutout]:
    """Return the photos that gave no cut-out, but whose mask the user can draw. Each `path` is a thumbnail."""
    paths = sorted(root.glob(f"{REJECTED_DIRECTORY}/*/[!.]*.jpg"))
    rejections = (read_cutout(path, normalize_class_name(path.parent.name)) for path in paths)
    return [rejection for rejection in rejections if rejection.origin]


def get_photo_file_name(source: str) -> str:
    """Return the path of the stored copy of the photo `source`, relative to the cut-out directory."""
    return f"{PHOTOS_DIRECTORY}/{compute_digest(source)}.jpg"


def write_height_map(directory: OutputDirectory, stem: str, heights: np.ndarray) -> None:
    """Write a full frame's `heights` (H, W) above the table, in metres. NaN is unmeasured."""
    counts = np.nan_to_num(np.clip(np.rint(heights / HEIGHT_STEP) + HEIGHT_OFFSET, 1, np.iinfo(np.uint16).max))
    directory.write_file(f"{HEIGHTS_DIRECTORY}/{stem}.png", encode_png(counts.astype(np.uint16)))


def read_height_map(frame: Cutout) -> np.ndarray:
    """Read the heights that `write_height_map` stored for `frame`."""
    with open_image(frame.path.parents[1] / HEIGHTS_DIRECTORY / frame.path.name) as image:
        counts = np.asarray(image).astype(np.float32)
    return np.where(counts > 0, (counts - HEIGHT_OFFSET) * HEIGHT_STEP, np.nan)
