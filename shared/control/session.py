"""A connected cell, with a safe start, checked motion, scans and their storage."""

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import Any

import numpy as np

from ..cell import Capture, Cell, Setup
from ..cell.recording import CaptureMetadata, is_capture_stored, write_capture
from ..errors import CellError
from ..planning.collision import CollisionChecker
from ..planning.model import CellModel
from ..planning.scenes import make_empty_hand_scene
from ..runtime.filesystem import OutputDirectory
from ..runtime.rng import derive_rng
from .executor import MotionExecutor
from .preview import write_preview
from .writer import BackgroundWriter

CellConnector = Callable[[], AbstractContextManager[Cell]]
_DEPTH_SAMPLE_STRIDE = 4


class CellSession[SetupT: Setup = Setup]:
    """The operations that every job on a connected cell shares. `open_session` creates one.

    `clearance` is the collision margin in metres. `route` holds the configurations (arms, joints) that the operator's
    preview shows after the first move.
    """

    def __init__(
        self,
        cell: Cell,
        model: CellModel,
        setup: SetupT,
        output_directory: OutputDirectory,
        *,
        clearance: float,
        seed: int,
        route: Sequence[np.ndarray] = (),
    ) -> None:
        self.cell = cell
        self.model = model
        self.output_directory = output_directory
        self.clearance = clearance
        self.executor = MotionExecutor(
            cell.robot, setup.robot, rng=derive_rng(seed, "detours"), approve=self._request_approval
        )
        self.empty_hand_checker = CollisionChecker(make_empty_hand_scene(model, clearance))
        self._setup = setup
        self._route = route
        self._scan_count = 0
        self._recorded_seconds = 0.0
        self._writer = BackgroundWriter()

    @property
    def setup(self) -> SetupT:
        return self._setup

    def prepare_cell(self) -> None:
        """Empty the hands and the table, which an interrupted run may have left full, and move clear of obstacles."""
        self.empty_hands()
        self.cell.operator.clear_table()
        self.executor.move_to_valid_configuration(self.empty_hand_checker)

    def empty_hands(self) -> None:
        """Have the operator take back whatever the hands hold. Raises `CellError` if a hand is still full."""
        for arm, gripper in self.cell.grippers.items():
            if gripper.holding():
                self.cell.operator.take_back(arm, gripper)
            if gripper.holding():
                raise CellError(f"The {arm} hand still holds something; remove it and run the same command")

    def move_home(self) -> np.ndarray:
        """Move to the home configuration with empty hands, and return the measured joint angles."""
        return self.executor.move_to(self.empty_hand_checker.home, self.empty_hand_checker)

    def require_holding(self, arm: str, description: str) -> None:
        """Raise `CellError` if the hand of `arm` is empty. `description` names what it should hold."""
        if not self.cell.grippers[arm].holding():
            raise CellError(f"The {arm} hand does not hold {description}; run the same command to resume")

    def capture_scan(self) -> Capture:
        """Take one scan. Raises `CellError` if it has less depth than `sensor.min_depth_fraction`."""
        self._scan_count += 1
        capture = self.cell.sensor.capture()
        depth_fraction = np.isfinite(capture.depth[::_DEPTH_SAMPLE_STRIDE, ::_DEPTH_SAMPLE_STRIDE]).mean()
        if depth_fraction < (min_fraction := self.setup.sensor.min_depth_fraction):
            raise CellError(
                f"The scan is empty: {depth_fraction:.2%} of it has depth, under sensor.min_depth_fraction="
                f"{min_fraction:g}; check the scanner's laser and lens cap, and run the same command"
            )
        return capture

    def make_metadata(self, joints: np.ndarray, **fields: Any) -> CaptureMetadata:
        """Describe the cell at the measured `joints`. `fields` are further fields of `CaptureMetadata`."""
        return CaptureMetadata(
            joints=joints.tolist(),
            T_base_cam=self.cell.calibration.T_base_cam.tolist(),
            T_base_projector=self.cell.calibration.T_base_projector.tolist(),
            rendered=self.cell.rendered,
            **fields,
        )

    def find_missing_indices(self, stems: Sequence[str]) -> list[int]:
        """Return the indices of the `stems` that have no capture in the output directory yet."""
        return [index for index, stem in enumerate(stems) if not is_capture_stored(self.output_directory, stem)]

    def store_capture(self, stem: str, capture: Capture, metadata: CaptureMetadata) -> None:
        """Write a capture in the background.

        Each capture records the robot time since the previous one, so that the total survives an interruption.
        """
        total_seconds = self.executor.motion_seconds + self._scan_count * self.setup.sensor.scan_s
        metadata = metadata.model_copy(update={"robot_seconds": round(total_seconds - self._recorded_seconds, 3)})
        self._recorded_seconds = total_seconds
        self._writer.submit(partial(write_capture, self.output_directory, stem, capture, metadata))

    def run_after_writes(self, callback: Callable[[], None]) -> None:
        """Call `callback` in the background once all captures so far are on disk, unless a write has failed."""
        self._writer.submit(callback)

    def close(self) -> None:
        """Wait until all captures are on disk."""
        self._writer.close()

    def _request_approval(self, path: np.ndarray) -> None:
        self.cell.operator.approve(
            partial(write_preview, self.output_directory, self.model, self.setup, first_path=path, route=self._route)
        )


@contextmanager
def open_session[SetupT: Setup](
    connect: CellConnector,
    model: CellModel,
    setup: SetupT,
    output_directory: OutputDirectory,
    *,
    clearance: float,
    seed: int,
    route: Sequence[np.ndarray] = (),
) -> Generator[CellSession[SetupT]]:
    """Connect to a cell, and yield a session with empty hands and an empty table.

    However the block ends, the captures that were stored in it are written to disk.
    """
    with (
        connect() as cell,
        closing(
            CellSession(cell, model, setup, output_directory, clearance=clearance, seed=seed, route=route)
        ) as session,
    ):
        session.prepare_cell()
        yield session
