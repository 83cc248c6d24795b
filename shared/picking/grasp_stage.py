"""The grasp stage: grasps in images and scans, from a model's masks or from a dataset's."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..cell import Capture, Setup
from ..datasets.masks import Patch, decode_mask
from ..datasets.reader import compute_dataset_fingerprint, read_dataset
from ..errors import InputError
from ..geometry.camera import Camera
from ..imaging.image_io import convert_to_rgb, encode_jpeg, read_image
from ..learning.detector import DEFAULT_MIN_SCORE, Detector
from ..runtime.filesystem import OutputDirectory
from ..runtime.progress import track_progress
from ..runtime.settings import MM
from ..runtime.stage_cache import (
    Destination,
    Result,
    Stage,
    check_output_outside_inputs,
    compute_fingerprint,
    run_stage,
)
from .grasps import Grasp, GraspSettings, find_grasps
from .lifting import GraspCandidate, by_depth, on_plane
from .source_frames import SourceFrame, list_source_frames, make_output_stem

# Returns the class name and mask of each object, given a frame and its image.
type Segmenter = Callable[[SourceFrame, np.ndarray], list[tuple[str, Patch]]]

FORMAT_VERSION = 1
ASPECT_RATIO_TOLERANCE = 0.01
PREVIEW_JPEG_QUALITY = 85
BEST_GRASP_COLOR = (0, 255, 0)
OTHER_GRASP_COLOR = (255, 200, 0)
IMAGE_SIDE_PER_LINE_WIDTH = 400
# In line widths.
MARKER_RADIUS = 5
FINGER_GAP = 3


def find_grasps_with_model(
    weights: Path,
    source: Path,
    output: Destination,
    settings: GraspSettings,
    setup: Setup,
    *,
    min_score: float = DEFAULT_MIN_SCORE,
    device: str | None = None,
    refine: str | None = None,
) -> Stage:
    """Write `grasps.json` and `pictures/` for the objects that the model segments in `source`.

    With depth, or with `settings.plane_mm` and a calibration, the grasps are also given in 3D. Raises `InputError` if
    the model gives no masks, or no frame can be read.
    """
    check_output_outside_inputs(output, {"source": source})

    def write_grasps(output_directory: OutputDirectory) -> Result:
        detector = Detector(weights, device=device, refine=refine)
        if not detector.has_masks:
            raise InputError(f"{weights} finds only boxes; train with task=segment, or add refine=sam")

        def segment_frame(_: SourceFrame, image: np.ndarray) -> list[tuple[str, Patch]]:
            detections = detector.detect(image, min_score=min_score)
            return [(detection.name, decode_mask(detection.mask or [], image.shape[1::-1])) for detection in detections]

        frames = list_source_frames(source, detector.metadata.grey)
        return _process_frames(output_directory, frames, segment_frame, root=source, settings=settings, setup=setup)

    inputs = [
        compute_fingerprint(weights),
        source,
        compute_fingerprint(source),
        settings,
        setup.to_stage_record(),
        min_score,
        refine,
    ]
    return run_stage(output, "grasp", {"by model": inputs}, write_grasps)


def find_grasps_with_labels(data: Path, output: Destination, settings: GraspSettings, setup: Setup) -> Stage:
    """Write `grasps.json` and `pictures/` for every image of a dataset. Raises `InputError` if a label has no mask."""
    dataset = read_dataset(data)
    images = {image.path: image for split_images in dataset.splits.values() for image in split_images}
    for image in images.values():
        if not all(label.mask for label in image.labels):
            raise InputError(f"{image.path} has a label with only a box, and grasps need masks")

    def decode_labels(frame: SourceFrame, _: np.ndarray) -> list[tuple[str, Patch]]:
        image = images[frame.path]
        return [(label.name, decode_mask(label.mask or [], image.size)) for label in image.labels]

    def write_grasps(output_directory: OutputDirectory) -> Result:
        frames = [SourceFrame(path, partial(read_image, path, None, dataset.grey)) for path in images]
        root = Path(os.path.commonpath(list(images)))
        result = _process_frames(output_directory, frames, decode_labels, root=root, settings=settings, setup=setup)
        return result | {"skipped": [*dataset.skipped, *dataset.report_crowds(*dataset.splits), *result["skipped"]]}

    inputs = [data, compute_dataset_fingerprint(dataset), settings, setup.to_stage_record()]
    return run_stage(output, "grasp", {"by labels": inputs}, write_grasps)


def draw_grasps(image: np.ndarray, grasps: list[Grasp], *, suction: bool) -> np.ndarray:
    """Return an RGB copy of `image` with the fingers or the cup of each grasp. The first grasp is green."""
    canvas = convert_to_rgb(image).copy()
    line_width = max(max(image.shape) // IMAGE_SIDE_PER_LINE_WIDTH, 1)
    for rank, grasp in reversed(list(enumerate(grasps))):
        color = OTHER_GRASP_COLOR if rank else BEST_GRASP_COLOR
        center = np.array([grasp.x, grasp.y])
        cv2.circle(
            canvas, center.tolist(), (MARKER_RADIUS if suction else 1) * line_width, color, line_width, cv2.LINE_AA
        )
        if suction:
            continue
        finger_offset = grasp.across * (grasp.width_px / 2 + FINGER_GAP * line_width)
        half_finger = grasp.across[::-1] * (MARKER_RADIUS, -MARKER_RADIUS) * line_width
        for finger in (center - finger_offset, center + finger_offset):
            start, end = np.rint([finger - half_finger, finger + half_finger]).astype(int).tolist()
            cv2.line(canvas, start, end, color, 2 * line_width, cv2.LINE_AA)
    return canvas


def _process_frames(
    output_directory: OutputDirectory,
    frames: list[SourceFrame],
    segment_frame: Segmenter,
    *,
    root: Path,
    settings: GraspSettings,
    setup: Setup,
) -> Result:
    """Write the stage's files. Each preview is named by its frame's path below `root`."""
    if settings.plane_mm is not None and not setup.measured and not all(frame.calibration for frame in frames):
        raise InputError("grasp.plane_mm needs to know where the camera stands; give calibration=")
    entries_by_file = {}
    skipped = []
    for frame in track_progress(frames, "grasp", len(frames)):
        try:
            entries_by_file[str(frame.path)], preview = _process_frame(frame, segment_frame, settings, setup)
        except InputError as error:
            skipped.append({"file": str(frame.path), "reason": str(error)})
            continue
        preview_name = f"pictures/{make_output_stem(frame.path, root)}.jpg"
        output_directory.write_file(preview_name, encode_jpeg(preview, PREVIEW_JPEG_QUALITY))
    if not entries_by_file:
        raise InputError(skipped[0]["reason"])
    return {
        "images": len(entries_by_file),
        "grasps": sum(map(len, entries_by_file.values())),
        "file": output_directory.write_json("grasps.json", {"format": FORMAT_VERSION, "images": entries_by_file}),
        "skipped": skipped,
    }


def _process_frame(
    frame: SourceFrame, segment_frame: Segmenter, settings: GraspSettings, setup: Setup
) -> tuple[list[dict[str, Any]], np.ndarray]:
    """Return the frame's entries in `grasps.json`, and its preview."""
    content = frame.load()
    image = content.to_image() if isinstance(content, Capture) else content
    objects = segment_frame(frame, image)
    grasps = find_grasps([patch for _, patch in objects], settings)
    calibration = frame.calibration or (setup.calibration if setup.measured else None)
    T_base_cam = calibration.T_base_cam if calibration else np.eye(4)
    entries = []
    for grasp in grasps:
        name, patch = objects[grasp.number]
        candidate = None
        if isinstance(content, Capture):
            candidate = by_depth(grasp, patch, content.depth, content.camera, T_base_cam)
        if candidate is None and settings.plane_mm is not None:
            camera = content.camera if isinstance(content, Capture) else _scale_sensor_camera(setup, image, frame.path)
            candidate = on_plane(grasp, camera, T_base_cam, settings.plane_mm * MM)
        entries.append(_make_entry(name, grasp, candidate, "base" if calibration else "camera"))
    return entries, draw_grasps(image, grasps, suction=settings.suction)


def _scale_sensor_camera(setup: Setup, image: np.ndarray, path: Path) -> Camera:
    """Return the sensor's intrinsics at the size of `image`. Raises `InputError` if the aspect ratios differ."""
    native = setup.sensor.native_camera
    height, width = image.shape[:2]
    if abs(width / height * native.height / native.width - 1) > ASPECT_RATIO_TOLERANCE:
        raise InputError(
            f"{path} is {width}×{height}, which is not the aspect ratio of the sensor's "
            f"{native.width}×{native.height}; check sensor="
        )
    return native.resize(width / native.width, (width, height))


def _make_entry(name: str, grasp: Grasp, candidate: GraspCandidate | None, coordinate_frame: str) -> dict[str, Any]:
    entry = {
        "class": name,
        "pixel": [grasp.x, grasp.y],
        "angle_deg": round(np.degrees(grasp.angle), 1),
        "by": grasp.by,
        "width_px": round(grasp.width_px, 1),
        "clearance_px": round(grasp.clearance_px, 1),
    }
    if candidate is None:
        return entry
    vectors = {key: getattr(candidate, key).astype(float).round(5).tolist() for key in ("point", "normal", "across")}
    return entry | {"frame": coordinate_frame, **vectors, "width": round(candidate.width, 5)}
