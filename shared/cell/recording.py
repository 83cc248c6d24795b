"""Captures on disk: a raw image, a depth image, and a JSON record that is written last and marks them complete."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ..errors import InputError
from ..geometry.camera import Camera
from ..imaging.image_io import GreyMapping, encode_png, open_image
from ..parallel import map_in_threads
from ..runtime.filesystem import OutputDirectory, check_format_version, read_json
from ..runtime.settings import Positive, Settings, parse_settings
from .calibration_result import TransformMatrix
from .capture import Capture

FORMAT = 1
RECORD_GLOB = "[!.]*-[0-9][0-9][0-9][0-9].json"
_MAX_DEPTH_COUNT = 65535


class HeldObjectRecord(Settings):
    """One object in one hand at a capture.

    Its nominal size is stored as two cylinders about the hand's z axis: the body, and the target (`cap_*`).
    """

    arm: str
    """The name of the arm that holds it."""
    name: str
    """Its class name."""
    handover: str
    """Identifies the handover. Views with the same `handover` and `arm` share one grasp."""
    T_base_hand: TransformMatrix
    """The hand's pose, from the measured joint angles."""
    cap_rise: Positive
    """The distance from the hand frame to the bottom of the target, in metres."""
    cap_diameter: Positive
    """The target's diameter, in metres."""
    cap_height: Positive
    """The target's height, in metres."""
    length: Positive
    """The object's length including the target, in metres."""
    diameter: Positive
    """The body's diameter, in metres."""
    clear: bool
    """Whether the body is transparent."""


class CaptureMetadata(Settings):
    """The state of the cell at a capture. The optional fields apply to some values of `kind` only."""

    kind: Literal["in-hand", "rack", "table", "filled", "board"]
    """What the capture shows."""
    joints: list[list[float]]
    """The measured joint angles of each arm, in radians."""
    T_base_cam: TransformMatrix
    """The camera's calibrated pose."""
    T_base_projector: TransformMatrix
    """The projector's calibrated pose."""
    robot_seconds: float = 0
    """The time that the moves and scans since the previous capture take at the joints' top speeds."""
    held: list[HeldObjectRecord] = []
    """The objects in the hands."""
    rack_size: tuple[float, float, float] | None = None
    """The rack's length, width and height, in metres."""
    rack_holes: list[tuple[float, float]] | None = None
    """The nominal centres of the rack's holes, in metres in the rack frame."""
    work_area: tuple[tuple[float, float], tuple[float, float]] | None = None
    """The low and high corner of the work area, in metres."""
    pattern: list[str | None] | None = None
    """For a filled rack, the class in each hole, or null if it is empty."""
    lengths: dict[str, Positive] | None = None
    """For a filled rack, the length of each class, in metres."""
    board: str | None = None
    """The name of the arm that holds the calibration board."""
    T_base_hand: TransformMatrix | None = None
    """The pose of the hand that holds the board, from the measured joint angles."""
    rendered: bool = False
    """Whether a twin rendered the frame."""


class CaptureRecord(Settings):
    """The content of a capture's JSON file."""

    format: int = FORMAT
    """The version of the file's format."""
    camera: Camera
    """The intrinsics of both images."""
    grey: GreyMapping | None
    """The mapping from raw counts to 8 bits, or null for an RGB image."""
    depth_step: Positive
    """Metres per count of the depth image, in which 0 is unmeasured."""
    situation: CaptureMetadata
    """The state of the cell."""


@dataclass(frozen=True)
class StoredCapture:
    """A complete capture on disk, whose pixels are read on demand."""

    stem: str
    image_path: Path
    record: CaptureRecord

    def load(self) -> Capture:
        """Read both images. Raises `InputError` if either does not have the recorded size."""
        depth_path = self.image_path.with_name(f"{self.stem}.depth.png")
        with open_image(self.image_path) as image, open_image(depth_path) as depth_image:
            raw = np.asarray(image)
            depth_counts = np.asarray(depth_image)
        camera = self.record.camera
        shape = (camera.height, camera.width)
        if depth_counts.shape != shape or raw.shape != (shape if self.record.grey else (*shape, 3)):
            raise InputError(f"{self.image_path} is not the {camera.width}×{camera.height} image that was captured")
        depth = np.where(depth_counts > 0, depth_counts * np.float32(self.record.depth_step), np.float32("nan"))
        return Capture(raw, depth, camera, self.record.grey)


def is_capture_stored(directory: OutputDirectory, stem: str) -> bool:
    """Return whether `directory` holds the complete capture `stem`."""
    return (directory.path / f"{stem}.json").exists()


def write_capture(directory: OutputDirectory, stem: str, capture: Capture, metadata: CaptureMetadata) -> None:
    """Write `<stem>.png`, `<stem>.depth.png` and `<stem>.json`, and flush them to disk before returning."""
    depth = np.nan_to_num(capture.depth)
    depth_step = max(float(depth.max()), 1.0) / _MAX_DEPTH_COUNT  # 0.02 mm over a table: well under a scanner's noise
    encoded_images = map_in_threads(encode_png, [capture.raw, np.rint(depth / depth_step).astype(np.uint16)])
    for suffix, data in zip((".png", ".depth.png"), encoded_images, strict=True):
        directory.write_file(stem + suffix, data, durable=True)
    record = CaptureRecord(camera=capture.camera, grey=capture.grey, depth_step=depth_step, situation=metadata)
    directory.write_json(f"{stem}.json", record.model_dump(), durable=True, indent=None)


def copy_capture(source_directory: Path, stem: str, output_directory: OutputDirectory) -> None:
    """Copy a complete capture, its record last, unless `output_directory` already holds it."""
    if is_capture_stored(output_directory, stem):
        return
    for name in (f"{stem}.png", f"{stem}.depth.png", f"{stem}.json"):
        output_directory.write_file(name, (source_directory / name).read_bytes(), durable=True)


def has_captures(directory: Path) -> bool:
    """Return whether inhand stored captures in `directory`. Other tools' scans have no record beside their depth."""
    return any(path.with_suffix(".depth.png").exists() for path in directory.glob(RECORD_GLOB))


def list_captures(directory: Path) -> list[StoredCapture]:
    """List the complete captures in `directory`, sorted by name. Raises `InputError` if there are none."""
    captures = []
    for path in sorted(directory.glob(RECORD_GLOB)):
        values = read_json(path)
        check_format_version(values, FORMAT, path)
        record = parse_settings(CaptureRecord, values, str(path))
        captures.append(StoredCapture(path.stem, path.with_suffix(".png"), record))
    if not captures:
        raise InputError(f"{directory} holds no captures; give the directory that `inhand collect` wrote")
    return captures
