"""The `cut` stage for a cell's captures: caps by class, racks with their holes, and the empty table."""

from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from ...cell import Capture
from ...cell.recording import StoredCapture, list_captures
from ...cutouts.annotation_box import AnnotationBox
from ...cutouts.manual_edits import apply_manual_edits, describe_deleted_files
from ...cutouts.matting import add_alpha_channel
from ...cutouts.record import (
    RACKS_DIRECTORY,
    REJECTED_DIRECTORY,
    TABLES_DIRECTORY,
    RejectedError,
    write_cutout,
    write_height_map,
)
from ...cutouts.review import get_review_directory, read_decisions
from ...errors import InputError
from ...imaging.image_io import encode_png
from ...parallel import map_in_threads
from ...runtime.filesystem import OutputDirectory
from ...runtime.progress import track_progress
from ...runtime.settings import MM
from ...runtime.stage_cache import Destination, Result, Stage, compute_digest, compute_fingerprint, run_stage
from ..rack_locator import locate_empty_rack
from ..settings import CapCuttingSettings, CutSettings, TubeSettings
from .caps import CapCutouts, PendingCutout, RejectedView, cut_caps
from .exposure import ExposureMeter, sample_exposure
from .holes import RackHeightMap, RackHoles, find_holes
from .rack_mask import compute_rack_alpha
from .stored_views import StoredViews, write_views

BOXES_FILE = "boxes.yaml"


class BackgroundCutter:
    """Cuts each class in a thread once its captures are stored. Pass it to `cut_captures`, with equal settings."""

    def __init__(self, settings: CutSettings, *, tube_settings: TubeSettings | None = None) -> None:
        self._boxes = settings.boxes
        self._cutting_settings = (tube_settings or TubeSettings()).cutting
        self._executor = ThreadPoolExecutor(1)
        self.futures: dict[str, Future[CapCutouts]] = {}

    def __call__(self, class_name: str, capture_directory: Path) -> None:
        """Start cutting `class_name`, and return at once."""
        box_overrides = self._boxes.get(class_name, AnnotationBox())
        self.futures[class_name] = self._executor.submit(
            lambda: cut_caps(class_name, list_captures(capture_directory), box_overrides, self._cutting_settings)
        )


def apply_reviewed_boxes(settings: CutSettings, output: Destination, class_names: list[str]) -> CutSettings:
    """Add the boxes that the studio saved in `output` for `class_names`. Spans in `settings` take precedence."""
    boxes = dict(settings.boxes)
    for class_name, saved_box in read_decisions(get_review_directory(output)).boxes.items():
        if class_name in class_names:
            overrides = boxes.get(class_name, AnnotationBox()).model_dump(exclude_none=True)
            boxes[class_name] = saved_box.model_copy(update=overrides)
    return settings.model_copy(update={"boxes": boxes})


def cut_captures(
    capture_directory: Path,
    output: Destination,
    settings: CutSettings | None = None,
    *,
    tube_settings: TubeSettings | None = None,
    background_cutter: BackgroundCutter | None = None,
) -> Stage:
    """Write `<class>/<capture>_<hand>.png`, the racks, the table, the rejected views and `boxes.yaml`.

    Raises `InputError` if `settings` names an unknown class, or if every view of a class is rejected.
    """
    settings = settings or CutSettings()
    tube_settings = tube_settings or TubeSettings()
    captures = list_captures(capture_directory)
    class_names = sorted({held.name for capture in captures for held in capture.record.situation.held})
    settings.check_class_names(class_names)
    settings = apply_reviewed_boxes(settings, output, class_names)

    def get_caps(class_name: str) -> CapCutouts:
        if background_cutter and class_name in background_cutter.futures:
            return background_cutter.futures[class_name].result()
        return cut_caps(class_name, captures, settings.boxes.get(class_name, AnnotationBox()), tube_settings.cutting)

    def write_cutouts(output_directory: OutputDirectory) -> Result:
        writer = _CaptureCutoutWriter(output_directory)
        # The first frame is the reference for all exposures, so the table comes first.
        for capture in _filter_by_kind(captures, "table"):
            writer.write_table(capture)
        holes_summary = writer.write_racks(_filter_by_kind(captures, "rack"), settings.hole_depth_mm)
        boxes = {}
        for class_name in track_progress(class_names, "cut", len(class_names)):
            caps = get_caps(class_name)
            writer.write_caps(class_name, caps, tube_settings.cutting)
            boxes[class_name] = caps.box.model_dump(mode="json")
        boxes_yaml = yaml.safe_dump({"boxes": boxes}, default_flow_style=None, allow_unicode=True)
        output_directory.write_file(BOXES_FILE, boxes_yaml.encode())
        deleted_names = apply_manual_edits(output_directory)
        counts = writer.counts - Counter(name.partition("/")[0] for name in deleted_names)
        return {
            "cutouts": {class_name: counts[class_name] for class_name in class_names},
            "racks": counts[RACKS_DIRECTORY],
            "holes": holes_summary,
            "boxes": boxes,
            "skipped": writer.skipped + describe_deleted_files(output_directory, deleted_names),
        }

    inputs = {"captures": compute_fingerprint(capture_directory), "settings": settings}
    return run_stage(output, "cut", inputs | tube_settings.to_stage_inputs("cutting"), write_cutouts)


def _filter_by_kind(captures: list[StoredCapture], kind: str) -> list[StoredCapture]:
    return [capture for capture in captures if capture.record.situation.kind == kind]


class _RackScan(NamedTuple):
    capture: StoredCapture
    T_base_rack: np.ndarray
    height_map: RackHeightMap


def _measure_rack(capture: StoredCapture) -> _RackScan | RejectedView:
    metadata = capture.record.situation
    try:
        frame = capture.load()
        T_base_rack = locate_empty_rack(frame, metadata)
    except (RejectedError, InputError) as reason:
        return RejectedView(capture, reason)
    T_cam_rack = np.linalg.inv(metadata.T_base_cam) @ T_base_rack
    return _RackScan(capture, T_base_rack, RackHeightMap.from_capture(frame, T_cam_rack, metadata.rack_size or ()))


def _summarize_holes(holes: RackHoles) -> Result:
    return {
        "count": len(holes.centres),
        "from": "the scans" if holes.is_measured else "objects.rack",
        "width_mm": round(holes.width / MM, 1),
        "depth_mm": holes.depth and round(holes.depth / MM, 1),
    }


class _CaptureCutoutWriter:
    """Writes cut-outs with their records. `counts` is by directory name, and `skipped` lists the rejections."""

    def __init__(self, output_directory: OutputDirectory) -> None:
        self._output_directory = output_directory
        self._exposure_meter = ExposureMeter()
        self.counts = Counter[str]()
        self.skipped: list[dict[str, Any]] = []

    def write_table(self, capture: StoredCapture) -> None:
        try:
            frame = capture.load()
        except InputError as reason:
            self._write_rejection(RejectedView(capture, reason))
            return
        alpha = np.zeros(frame.depth.shape, np.uint8)
        self._write_frame(TABLES_DIRECTORY, capture, frame, alpha, {"work_area": capture.record.situation.work_area})

    def write_racks(self, captures: list[StoredCapture], hole_depth_mm: float | None) -> Result | None:
        """Write each rack with its holes. Return a summary of the holes, or None if no rack was found."""
        scans = []
        for measured in map_in_threads(_measure_rack, captures):
            if isinstance(measured, RejectedView):
                self._write_rejection(measured)
            else:
                scans.append(measured)
        if not scans:
            return None
        holes, rotations = find_holes([scan.height_map for scan in scans], captures[0].record.situation.rack_holes)
        hole_depth = hole_depth_mm * MM if hole_depth_mm else holes.depth
        for scan, rotation in zip(scans, rotations, strict=True):
            self._write_rack(scan, rotation, holes, hole_depth)
        return _summarize_holes(holes)

    def write_caps(self, class_name: str, caps: CapCutouts, settings: CapCuttingSettings) -> None:
        exposures = {
            stem: self._exposure_meter.measure_exposure(samples) for stem, samples in caps.exposure_samples.items()
        }
        for rejection in caps.rejections:
            self._write_rejection(rejection)
        for cutout in caps.cutouts:
            self._write_cutout(class_name, cutout, exposures[cutout.capture.stem])
        if caps.views:  # also if the box rejects them all, so that it can be corrected in the studio
            stored_views = StoredViews(caps.views, caps.fitted_box, caps.box, settings)
            write_views(self._output_directory, class_name, stored_views)
        if not caps.cutouts:
            raise InputError(
                f"Every view of {class_name} was rejected, the first because {caps.rejections[0].reason}; "
                "check the cap's sizes in objects=, cut.boxes, and the calibration"
            )

    def _write_rack(self, scan: _RackScan, rotation: np.ndarray, holes: RackHoles, hole_depth: float | None) -> None:
        frame = scan.capture.load()
        metadata = scan.capture.record.situation
        try:
            alpha = compute_rack_alpha(frame, metadata, scan.T_base_rack)
        except RejectedError as reason:
            self._write_rejection(RejectedView(scan.capture, reason))
            return
        geometry = {
            "T_base_rack": (scan.T_base_rack @ rotation).tolist(),
            "size": metadata.rack_size,
            "work_area": metadata.work_area,
            "top": scan.height_map.top_height,
            "holes": holes.centres.round(5).tolist(),
            "hole_width": holes.width,
            # If no scan shows a floor, the holes most likely reach down to the table.
            "hole_depth": hole_depth or scan.height_map.top_height,
        }
        self._write_frame(RACKS_DIRECTORY, scan.capture, frame, alpha, geometry)

    def _write_frame(
        self, directory_name: str, capture: StoredCapture, frame: Capture, alpha: np.ndarray, geometry: dict[str, Any]
    ) -> None:
        """Write a whole frame as a cut-out, with its height map."""
        heights = frame.to_points(np.array(capture.record.situation.T_base_cam))[..., 2]
        write_height_map(self._output_directory, capture.stem, heights)
        cutout = PendingCutout(capture, capture.stem, add_alpha_channel(frame.to_image(), alpha), [0, 0], geometry)
        self._write_cutout(directory_name, cutout, self._exposure_meter.measure_exposure(sample_exposure(frame)))

    def _write_cutout(self, directory_name: str, cutout: PendingCutout, exposure: float) -> None:
        capture_record = cutout.capture.record
        sensor_poses = capture_record.situation.model_dump(include={"T_base_cam", "T_base_projector"})
        record = {
            "source": cutout.capture.image_path.name,
            "origin": compute_digest([cutout.stem, capture_record.situation.joints, capture_record.depth_step]),
            "box_xywh": [*cutout.corner, *cutout.rgba.shape[1::-1]],
            "grey": capture_record.grey and capture_record.grey.model_dump(),
            "view": {"camera": asdict(capture_record.camera), **sensor_poses, "exposure": exposure, **cutout.geometry},
        }
        write_cutout(self._output_directory, directory_name, cutout.stem, cutout.rgba, record)
        self.counts[directory_name] += 1

    def _write_rejection(self, rejection: RejectedView) -> None:
        capture, reason, hand_number, view = rejection
        entry = {"file": str(capture.image_path), "reason": str(reason)}
        if view:
            entry["arm"] = view.held.arm
            if view.window.raw.size:
                entry["picture"] = f"{REJECTED_DIRECTORY}/{capture.stem}_{hand_number}.png"
                self._output_directory.write_file(entry["picture"], encode_png(view.window.to_image()))
        self.skipped.append(entry)
