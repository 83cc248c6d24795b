"""The `collect` stage: each tube type in the hands, then the empty table, then the empty rack in many poses."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...cell.recording import CaptureMetadata, copy_capture, list_captures
from ...collection.in_hand import InHandCapturer
from ...collection.table import scan_table
from ...control.session import CellConnector, open_session
from ...planning.model import CellModel
from ...planning.plan import ViewPlan
from ...runtime.filesystem import OutputDirectory
from ...runtime.progress import report_progress
from ...runtime.stage_cache import Destination, Result, Stage, run_stage
from ..recorded_objects import write_objects
from ..setup import TubeSetup
from .empty_rack import capture_rack_poses
from .held_tubes import make_held_tubes
from .reuse import ReusableCaptures, find_reusable_captures
from .settings import CollectSettings


def collect_captures(
    connect: CellConnector,
    model: CellModel,
    setup: TubeSetup,
    plan: ViewPlan,
    output: Destination,
    settings: CollectSettings,
    *,
    seed: int = 0,
    devices: Any = None,
    earlier_directory: Path | None = None,
    on_class_captured: Callable[[str, Path], None] | None = None,
) -> Stage:
    """Store a capture for each frame of `plan` and each tube type, and for each rack pose, skipping those that exist.

    `connect` is not called if the stage is complete. `devices` identifies the cell in the stage record, so that
    another cell's captures are never mixed in. Captures in `earlier_directory` are copied where they are still valid.
    `on_class_captured` is called in the background with a tube type and the stage's directory, as soon as all captures
    of that type are on disk.
    """
    inputs = {
        "setup": setup.to_stage_record(),
        "devices": devices,
        "frames": np.round(plan.frames, 3).tolist(),
        "settings": settings.model_dump(exclude={"slip"}),  # so that a run can resume with other thresholds
        "seed": seed,
    }
    reused = ReusableCaptures(Path(), class_names=[], stems=set())
    if earlier_directory:
        reused = find_reusable_captures(earlier_directory, setup, devices)
        inputs["earlier"] = reused.stage_record

    def build(directory: OutputDirectory) -> Result:
        for stem in reused.stems:
            copy_capture(reused.directory, stem, directory)
        class_names = [name for name in setup.objects.tubes if name not in reused.class_names]
        route = list(plan.frames)
        with (
            open_session(connect, model, setup, directory, clearance=plan.clearance, seed=seed, route=route) as session,
            report_progress("collect", len(route) * len(class_names) + settings.racks) as advance,
        ):
            write_objects(directory, setup.objects)
            capturer = InHandCapturer(session, plan, make_held_tubes(setup), settings.slip)
            for name in class_names:
                capturer.capture_class(name, advance)
                if on_class_captured:
                    session.run_after_writes(partial(on_class_captured, name, directory.path))
            scan_table(session)
            capture_rack_poses(session, settings.racks, seed=seed, advance_progress=advance)
        return _summarize_stage(directory.path, reused)

    return run_stage(output, "collect", inputs, build)


def summarize_captures(captures: Sequence[CaptureMetadata]) -> Result:
    """Count the stored captures and their robot time. Reused ones may be more or fewer than the plan has frames."""
    class_counts = Counter(capture.held[0].name for capture in captures if capture.held)
    return {
        "captures_per_class": max(class_counts.values(), default=0),
        "classes": sorted(class_counts),
        "racks": sum(capture.kind == "rack" for capture in captures),
        **_summarize_robot_time(captures),
    }


def _summarize_stage(directory: Path, reused: ReusableCaptures) -> Result:
    """Count all captures, but the robot time of the new ones only."""
    captures = {capture.stem: capture.record.situation for capture in list_captures(directory)}
    new_captures = [metadata for stem, metadata in captures.items() if stem not in reused.stems]
    return {
        **summarize_captures(list(captures.values())),
        "reused_classes": reused.class_names,
        **_summarize_robot_time(new_captures),
    }


def _summarize_robot_time(captures: Sequence[CaptureMetadata]) -> Result:
    """Sum the robot's time. It excludes the operator's, so handovers are counted separately."""
    in_hand_seconds = sum(capture.robot_seconds for capture in captures if capture.held)
    rack_seconds = sum(capture.robot_seconds for capture in captures if not capture.held)
    return {
        "robot_seconds": round(in_hand_seconds + rack_seconds, 1),
        "in_hand_seconds": round(in_hand_seconds, 1),
        "rack_seconds": round(rack_seconds, 1),
        "handovers": len({held.handover for capture in captures for held in capture.held}),
    }
