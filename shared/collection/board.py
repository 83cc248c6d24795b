"""The `board` stage: each arm in turn shows the calibration board to the scanner."""

from typing import Any

import numpy as np

from ..cell import Setup
from ..cell.board import BOARD_NAME
from ..control.session import CellConnector, CellSession, open_session
from ..planning.board_views import make_board_scene, plan_board_views
from ..planning.collision import CollisionChecker
from ..planning.model import CellModel
from ..runtime.filesystem import OutputDirectory
from ..runtime.progress import track_progress
from ..runtime.rng import derive_rng
from ..runtime.stage_cache import Destination, Result, Stage, run_stage
from .table import TABLE_STEM


def capture_board_views(
    connect: CellConnector,
    model: CellModel,
    setup: Setup,
    output: Destination,
    *,
    clearance: float,
    view_count: int,
    seed: int,
    devices: Any,
) -> Stage:
    """Store `view_count` captures of the board in each hand, and one of the empty table.

    `clearance` is the collision margin in metres. `devices` identifies the cell in the stage record.
    """

    def build(directory: OutputDirectory) -> Result:
        routes = [
            plan_board_views(
                model, setup, arm, view_count=view_count, clearance=clearance, rng=derive_rng(seed, "board", arm)
            )
            for arm in range(len(model.chains))
        ]
        all_views = [joints for route in routes for joints in route]
        with open_session(connect, model, setup, directory, clearance=clearance, seed=seed, route=all_views) as session:
            for arm, route in enumerate(routes):
                _capture_arm_views(session, arm, route)
            joints = session.move_home()
            capture = session.capture_scan()
            session.store_capture(f"{TABLE_STEM}-0000", capture, session.make_metadata(joints, kind="table"))
        return {"views": view_count}

    inputs = {"setup": setup.to_stage_record(), "devices": devices, "views": view_count, "seed": seed}
    return run_stage(output, "board", inputs, build)


def _capture_arm_views(session: CellSession, arm: int, route: np.ndarray) -> None:
    """Capture all of one arm's views unless the last is stored. They must share one grasp, so they never resume."""
    stems = [f"{BOARD_NAME}{arm + 1}-{index:04d}" for index in range(len(route))]
    if not session.find_missing_indices(stems[-1:]):
        return
    chain = session.model.chains[arm]
    gripper = session.cell.grippers[chain.name]
    checker = CollisionChecker(make_board_scene(session.model, arm, session.clearance))
    session.executor.move_to(route[0], session.empty_hand_checker)
    gripper.open()
    session.cell.operator.hand_over(chain.name, BOARD_NAME, gripper)
    session.require_holding(chain.name, "the board")
    for stem, goal in track_progress(zip(stems, route, strict=True), f"{chain.name} arm", len(route)):
        joints = session.executor.move_to(goal, checker)
        capture = session.capture_scan()
        session.require_holding(chain.name, "the board")
        T_base_hand = chain.compute_hand_pose(joints[arm])
        metadata = session.make_metadata(joints, kind="board", board=chain.name, T_base_hand=T_base_hand.tolist())
        session.store_capture(stem, capture, metadata)
    session.executor.move_to(route[0], checker)
    session.empty_hands()
