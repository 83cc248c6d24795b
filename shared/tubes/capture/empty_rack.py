"""Capturing the empty rack in many poses, by pushing it across the table."""

from collections.abc import Callable

import numpy as np

from ...cell import Capture
from ...cell.recording import CaptureMetadata, list_captures
from ...control.session import CellSession
from ...cutouts.record import RejectedError
from ...errors import CellError
from ...runtime.rng import derive_rng
from ..operator import get_rack_operator
from ..rack_locator import locate_empty_rack
from ..setup import TubeSetup
from .pushes import RackPushPlanner
from .rack_metadata import make_rack_metadata

RACK_STEM = "_rack"  # no class name starts with an underscore


def capture_rack_poses(
    session: CellSession[TubeSetup], pose_count: int, *, seed: int, advance_progress: Callable[[int], None]
) -> None:
    """Push and capture the rack until `pose_count` captures of it are stored. The robot must be at home.

    Raises `CellError` if a scan does not show the rack, and `PlanningError` if no arm can push it.
    """
    stems = [f"{RACK_STEM}-{index:04d}" for index in range(pose_count)]
    missing_stems = [stems[index] for index in session.find_missing_indices(stems)]
    advance_progress(pose_count - len(missing_stems))
    if not missing_stems:
        return
    stored = list_captures(session.output_directory.path) if len(missing_stems) < pose_count else []
    visited_positions = [
        _locate_rack(capture.load(), capture.record.situation)[:2, 3] for capture in stored if capture.stem in stems
    ]
    for gripper in session.cell.grippers.values():
        gripper.close()
    operator = get_rack_operator(session.cell)
    operator.place_rack()
    planner = RackPushPlanner(session.model, session.setup, session.clearance, derive_rng(seed, "pushes"))
    joints = session.empty_hand_checker.home
    T_base_rack = _locate_rack(session.capture_scan(), make_rack_metadata(session, joints, "rack"))
    for stem in missing_stems:
        visited_positions.append(T_base_rack[:2, 3])
        moves = planner.plan_exploring_push(T_base_rack, np.array(visited_positions), derive_rng(seed, "push", stem))
        for move in moves:
            joints = session.executor.follow_path(move.path, move.checker)
        capture = session.capture_scan()
        metadata = make_rack_metadata(session, joints, "rack")
        T_base_rack = _locate_rack(capture, metadata)  # before storing, so that every stored capture shows the rack
        session.store_capture(stem, capture, metadata)
        advance_progress(1)
    operator.clear_table()


def _locate_rack(capture: Capture, metadata: CaptureMetadata) -> np.ndarray:
    try:
        return locate_empty_rack(capture, metadata)
    except RejectedError as reason:
        raise CellError(f"The rack cannot be pushed safely: {reason}. Check it and run the same command") from None
