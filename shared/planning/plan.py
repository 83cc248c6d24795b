"""The `plan` stage: the frames in which all arms show their objects, and a collision-free route through them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..cell import HeldObject, Setup
from ..errors import PlanningError
from ..runtime.filesystem import OutputDirectory, check_format_version, read_json
from ..runtime.progress import track_progress
from ..runtime.rng import derive_rng
from ..runtime.settings import MM
from ..runtime.stage_cache import Destination, Result, Stage, run_stage
from .candidates import CandidatePoses, make_hand_poses, solve_candidates
from .collision import CollisionChecker, PoseStatus
from .model import CellModel
from .paths import find_path
from .route import select_frames
from .scenes import make_holding_scene, make_observation_scene
from .settings import PlanSettings
from .survey import PlanSurvey
from .views import ClusteredViewSelector, UniformViewSelector, ViewSelector

FORMAT = 1
PLAN_FILE_NAME = "plan.json"


@dataclass(frozen=True)
class ViewPlan:
    """A closed route through the frames to capture."""

    frames: np.ndarray
    """The configurations (N, arms, joints) at which the scanner captures."""
    legs: list[np.ndarray]
    """`legs[i]` is the path from `frames[i]` to the next frame, and the last leg returns to the first frame."""
    clearance: float
    """The collision margin with which the route was planned, in metres."""
    positions: np.ndarray
    """For each grid point, its x, y and z, and then the number of valid candidates of each arm there."""

    @classmethod
    def load(cls, directory: Path) -> ViewPlan:
        """Read `plan.json` from the directory of a `plan` stage."""
        record = read_json(directory / PLAN_FILE_NAME)
        check_format_version(record, FORMAT, directory / PLAN_FILE_NAME)
        legs = [np.array(leg) for leg in record["legs"]]
        return cls(np.array([leg[0] for leg in legs]), legs, record["clearance"], np.array(record["positions"]))

    def write(self, output_directory: OutputDirectory) -> None:
        """Write `plan.json`."""
        record = {
            "format": FORMAT,
            "clearance": self.clearance,
            "positions": self.positions.tolist(),
            "legs": [leg.tolist() for leg in self.legs],
        }
        output_directory.write_json(PLAN_FILE_NAME, record, indent=None)


def plan_views(
    model: CellModel,
    setup: Setup,
    held_object: HeldObject,
    output: Destination,
    settings: PlanSettings,
    *,
    seed: int = 0,
) -> Stage:
    """Plan `settings.captures` frames of `held_object`, and write the `ViewPlan` and its `PlanSurvey`.

    `held_object` is not in the stage record, so it must follow from `setup`. Raises `PlanningError` if the home
    configuration is invalid, or too few frames or no route can be found.
    """
    calibration = setup.calibration
    clearance = settings.clearance_mm * MM

    def build(directory: OutputDirectory) -> Result:
        rng = derive_rng(seed, "plan")
        checker = CollisionChecker(make_holding_scene(model, held_object, clearance))
        if not checker.is_free(checker.home):
            violation = checker.describe_violation(checker.home)
            raise PlanningError(f"At robot.arms.*.home_deg, {violation}; choose a free pose")
        scene = make_observation_scene(model, held_object, calibration, clearance)
        candidates = solve_candidates(scene, make_hand_poses(setup, held_object, settings), rng)
        _require_reachable_poses(model, candidates)
        selector = _create_view_selector(model, setup, held_object, candidates, settings=settings, rng=rng)
        frames = select_frames(CollisionChecker(scene), candidates, settings.captures, selector)
        if len(frames) < settings.captures:
            raise PlanningError(
                f"Found {len(frames)} of {settings.captures} frames; "
                "lower plan.captures or plan.grid_mm, or raise plan.theta_deg"
            )
        moves = track_progress(zip(frames, np.roll(frames, -1, axis=0), strict=True), "plan", len(frames))
        legs = [find_path(checker, start, goal, rng) for start, goal in moves]
        ViewPlan(frames, legs, clearance, _count_candidates_by_position(candidates)).write(directory)
        PlanSurvey.from_candidates(scene, candidates, derive_rng(seed, "survey")).write(directory)
        route_seconds = sum(checker.estimate_seconds(leg[:-1], leg[1:]).sum() for leg in legs)
        return {
            "frames": len(frames),
            "route_seconds": round(float(route_seconds), 1),
            "candidates": {
                chain.name: {status.label: int((statuses == status).sum()) for status in PoseStatus}
                for chain, statuses in zip(model.chains, candidates.statuses, strict=True)
            },
        }

    inputs = {
        "setup": setup.to_stage_record(),
        "calibration": [calibration.T_base_cam.tolist(), calibration.T_base_projector.tolist()],
        "settings": settings,
        "seed": seed,
    }
    return run_stage(output, "plan", inputs, build)


def _require_reachable_poses(model: CellModel, candidates: CandidatePoses) -> None:
    for chain, mask in zip(model.chains, candidates.reachable, strict=True):
        if not mask.any():
            raise PlanningError(f"The {chain.name} arm can show no pose; change plan.heights_mm or plan.omega_deg")


def _create_view_selector(
    model: CellModel,
    setup: Setup,
    held_object: HeldObject,
    candidates: CandidatePoses,
    *,
    settings: PlanSettings,
    rng: np.random.Generator,
) -> ViewSelector:
    shoulders = np.stack([chain.origins[0, :3, 3] for chain in model.chains])
    if settings.views == "even":
        return UniformViewSelector(candidates, shoulders, frame_count=settings.captures, rng=rng)
    return ClusteredViewSelector(candidates, shoulders, setup, held_object, frame_count=settings.captures, rng=rng)


def _count_candidates_by_position(candidates: CandidatePoses) -> np.ndarray:
    """Return the value of `ViewPlan.positions`."""
    positions, position_indices = np.unique(candidates.T_base_hand[:, 0, :3, 3], axis=0, return_inverse=True)
    counts = [
        np.bincount(position_indices, (statuses == PoseStatus.KEPT).sum(axis=1)) for statuses in candidates.statuses
    ]
    return np.column_stack([positions, *counts])
