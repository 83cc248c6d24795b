"""Aligned views of each class, stored with the cut-outs so that another box can be previewed without the captures."""

import io
import json
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from ...cell import Capture
from ...cell.recording import HeldObjectRecord
from ...cutouts.annotation_box import AnnotationBox
from ...errors import InputError
from ...geometry.camera import Camera
from ...imaging.image_io import GreyMapping
from ...runtime.filesystem import OutputDirectory, check_format_version
from ..settings import CapCuttingSettings
from .cap_alignment import CapView

FORMAT_VERSION = 1
VIEWS_DIRECTORY = ".views"
MAX_VIEWS_PER_CLASS = 40


class StoredViews(NamedTuple):
    """The views of one class. Its cut-outs were made with `used_box` and `settings`."""

    views: list[CapView]
    fitted_box: AnnotationBox
    used_box: AnnotationBox
    settings: CapCuttingSettings


def write_views(output_directory: OutputDirectory, class_name: str, stored_views: StoredViews) -> None:
    """Write `.views/<class_name>.npz`."""
    arrays = {}
    view_records = []
    for index, view in enumerate(stored_views.views):
        window = view.window
        arrays |= {f"raw{index}": window.raw, f"depth{index}": window.depth, f"T_hand_cam{index}": view.T_hand_cam}
        view_records.append(
            {
                "held": view.held.model_dump(),
                "corner": view.corner,
                "camera": asdict(window.camera),
                "grey": window.grey and window.grey.model_dump(),
            }
        )
    record = {
        "format": FORMAT_VERSION,
        "views": view_records,
        "fitted": stored_views.fitted_box.model_dump(),
        "used": stored_views.used_box.model_dump(),
    }
    if changed_settings := stored_views.settings.model_dump(exclude_defaults=True):
        record["settings"] = changed_settings
    buffer = io.BytesIO()
    np.savez(buffer, record=json.dumps(record, default=float), **arrays)
    output_directory.write_file(f"{VIEWS_DIRECTORY}/{class_name}.npz", buffer.getvalue())


def list_classes_with_views(cutout_directory: Path) -> list[str]:
    """Return the sorted names of the classes that have stored views."""
    return sorted(path.stem for path in (cutout_directory / VIEWS_DIRECTORY).glob("[!.]*.npz"))


def read_views(cutout_directory: Path, class_name: str) -> StoredViews:
    """Read what `write_views` stored. Raises `InputError` if the file is damaged."""
    path = cutout_directory / VIEWS_DIRECTORY / f"{class_name}.npz"
    try:
        with np.load(path) as archive:
            arrays = dict(archive)
        record = json.loads(str(arrays["record"]))
        check_format_version(record, FORMAT_VERSION, path)
    except BadZipFile, ValueError, KeyError, EOFError:
        raise InputError(f"{path} is damaged; cut the captures again, to another out=") from None
    views = []
    for index, view_record in enumerate(record["views"]):
        grey = GreyMapping(**view_record["grey"]) if view_record["grey"] else None
        window = Capture(arrays[f"raw{index}"], arrays[f"depth{index}"], Camera(**view_record["camera"]), grey)
        held = HeldObjectRecord(**view_record["held"])
        views.append(CapView(held, window, tuple(view_record["corner"]), arrays[f"T_hand_cam{index}"]))
    settings = CapCuttingSettings(**record.get("settings", {}))
    return StoredViews(views, AnnotationBox(**record["fitted"]), AnnotationBox(**record["used"]), settings)
