"""The cut stage for 3D scans that other tools saved, of objects on a table or in a hand."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ...cell import Capture
from ...datasets.masks import Patch
from ...errors import InputError
from ...geometry.shapes import make_box_corners
from ...geometry.transforms import transform_points
from ...imaging.axes import AXIS_POINTS, draw_axes
from ...imaging.image_io import GreyMapping, convert_to_rgb, encode_jpeg
from ...parallel import map_in_threads
from ...runtime.filesystem import OutputDirectory
from ...runtime.progress import track_progress
from ...runtime.stage_cache import (
    Destination,
    Result,
    Stage,
    check_output_outside_inputs,
    compute_fingerprint,
    run_stage,
)
from ..annotation_box import BOX_EDGES, AnnotationBox
from ..matting import Matte, add_alpha_channel
from ..record import OVERLAYS_DIRECTORY, RejectedError
from ..scans.files import SavedScan, find_scans
from ..scans.segmentation import ScanSegmentation, segment_box_contents, segment_table_objects
from ..scans.truncation import is_truncated
from ..settings import ScanCutSettings
from ..writer import CutoutWriter

TRUNCATED_REASON = "an object reaches the edge of the image or of its measured depth"
UNASSIGNED_REASON = "a wall or an object reaches the edge of the image or of its measured depth, and was left out"
BOX_COLOUR = (255, 220, 0)


class _ProcessedScan(NamedTuple):
    """`outcome` is the segmentation or the reason for rejection. `capture` is None if the scan cannot be read."""

    capture: Capture | None
    overlay: np.ndarray | None
    outcome: ScanSegmentation | str


def cut_scans(scan_directory: Path, output: Destination, settings: ScanCutSettings, grey: GreyMapping) -> Stage:
    """Write `<class>/<scan stem>.png` for each object, and a contact sheet.

    A scan with a hand pose is segmented by the annotation box of its class, and any other by the table plane.
    `grey` converts raw sensor counts to grey levels. Raises `InputError` if a class gives no cut-out.
    """
    scans = find_scans(scan_directory)
    check_output_outside_inputs(output, {"captures": scan_directory})
    class_names = sorted({scan.class_name for scan in scans})
    settings.check_class_names(class_names)

    def write_outputs(directory: OutputDirectory) -> Result:
        writer = CutoutWriter(directory, class_names)
        processed_scans = map_in_threads(partial(_process_scan, settings=settings, grey=grey), scans)
        for scan, processed in zip(scans, track_progress(processed_scans, "cut", len(scans)), strict=True):
            _write_scan(writer, scan, processed)
        return writer.finalize()

    # Stored stage records have the key `hole_depth_mm`, and would not match without it.
    settings_record = {"boxes": settings.boxes, "hole_depth_mm": None}
    inputs = {"scans": compute_fingerprint(scan_directory), "settings": settings_record, "grey": grey}
    return run_stage(output, "cut", inputs, write_outputs)


def _process_scan(scan: SavedScan, settings: ScanCutSettings, grey: GreyMapping) -> _ProcessedScan:
    capture = overlay = None
    try:
        capture = scan.load_capture(grey)
        T_cam_hand = scan.read_hand_pose()
        if T_cam_hand is None:
            return _ProcessedScan(capture, None, segment_table_objects(capture))
        box = settings.boxes.get(scan.class_name, AnnotationBox())
        overlay = _draw_hand_overlay(capture, T_cam_hand, box)
        if not box.is_complete:
            raise RejectedError(
                f"cut.boxes.{scan.class_name} needs x_mm, y_mm and z_mm in the hand's frame; see {OVERLAYS_DIRECTORY}"
            )
        return _ProcessedScan(capture, overlay, segment_box_contents(capture, T_cam_hand, box.bounds))
    except (InputError, RejectedError) as error:
        return _ProcessedScan(capture, overlay, str(error))


def _write_scan(writer: CutoutWriter, scan: SavedScan, processed: _ProcessedScan) -> None:
    """Write the overlay of `scan`, and a cut-out or a rejection for each of its objects."""
    capture, overlay, outcome = processed
    class_name = scan.class_name
    source = str(scan.path)
    scan_stem = writer.reserve_stem(class_name, scan.path.stem)
    image = capture.to_image() if capture else None
    if overlay is not None:
        writer.directory.write_file(f"{OVERLAYS_DIRECTORY}/{class_name}/{scan_stem}.jpg", encode_jpeg(overlay))
    if isinstance(outcome, str):
        writer.write_rejection(class_name, scan_stem, source, outcome, image if overlay is None else overlay)
        return
    assert capture and image is not None
    writer.grey = capture.grey
    is_measured = np.isfinite(capture.depth)
    for index, mask in enumerate(outcome.object_masks):
        stem = writer.reserve_stem(class_name, scan_stem) if index else scan_stem
        if is_truncated(mask, is_measured):
            writer.write_rejection(class_name, stem, source, TRUNCATED_REASON, image)
            continue
        patch = Patch(0, 0, mask).trimmed()
        rgba = add_alpha_channel(image[patch.slices], 255 * patch.mask.astype(np.uint8))
        writer.write_cutout(class_name, stem, Matte(rgba, patch.x, patch.y), source, mask.shape)
    # The visible part of a truncated object may be too small, or too far off the table, to be segmented as one.
    if any(is_truncated(mask, is_measured) for mask in outcome.unassigned_masks):
        writer.write_rejection(class_name, f"{scan_stem}.truncated", source, UNASSIGNED_REASON, image)


def _draw_hand_overlay(capture: Capture, T_cam_hand: np.ndarray, box: AnnotationBox) -> np.ndarray:
    """Return the capture's image with the axes of the hand frame, and with `box` if it is complete."""
    if T_cam_hand[2, 3] < 2 * AXIS_POINTS.max():
        raise RejectedError("its hand is not in front of the camera; the file must hold T_cam_hand")
    image = convert_to_rgb(capture.to_image()).copy()
    if box.is_complete:
        corners = capture.camera.project(transform_points(T_cam_hand, make_box_corners(*box.bounds)))
        edges = np.rint(corners).astype(np.int32)[BOX_EDGES]
        cv2.polylines(image, list(edges), False, BOX_COLOUR, 1, cv2.LINE_AA)
    draw_axes(image, capture.camera.project(transform_points(T_cam_hand, AXIS_POINTS)))
    return image
