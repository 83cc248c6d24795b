"""The frames that `source=` names: images, inhand's captures, or other tools' scans."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..cell import Calibration, Capture
from ..cell.recording import has_captures, list_captures
from ..cutouts.scans.files import find_scans
from ..errors import InputError
from ..imaging.image_io import GreyMapping, find_images, read_image


class SourceFrame(NamedTuple):
    """`load` returns an image, or a capture if there is depth. Only inhand's own captures have a `calibration`."""

    path: Path
    load: Callable[[], np.ndarray | Capture]
    calibration: Calibration | None = None


def list_capture_frames(source: Path) -> list[SourceFrame]:
    """Return inhand's captures in the directory `source`, or the one whose file it names. Other sources give none."""
    directory = source.parent if source.is_file() else source
    if not has_captures(directory):
        return []
    stem = source.stem.removesuffix(".depth") if source.is_file() else None
    frames = []
    for stored in list_captures(directory):
        if stem in (None, stored.stem):
            metadata = stored.record.situation
            calibration = Calibration(np.array(metadata.T_base_cam), np.array(metadata.T_base_projector))
            frames.append(SourceFrame(stored.image_path, stored.load, calibration))
    return frames


def list_source_frames(source: Path, grey: GreyMapping | None) -> list[SourceFrame]:
    """Return the captures in `source`, or else its scans, or else its images. `grey` converts a sensor's raw counts.

    Raises `InputError` if it holds none of those.
    """
    if capture_frames := list_capture_frames(source):
        return capture_frames
    try:
        scans = find_scans(source)
    except InputError:  # there is no depth
        return [SourceFrame(path, partial(read_image, path, None, grey)) for path in find_images(source)]
    return [SourceFrame(scan.path, partial(scan.load_capture, grey or GreyMapping())) for scan in scans]


def make_output_stem(path: Path, root: Path) -> str:
    """Return a name for the outputs of the file `path`, which is unique among the files below `root`."""
    return path.name if path == root or root.is_file() else path.relative_to(root).as_posix()
