"""The twin's ground truth. Only the twin's own devices, the test scenes and the tests read it."""

import numpy as np

from ...shared.cell import Calibration, Setup, board
from ...shared.geometry.transforms import make_transform
from ...shared.runtime.rng import derive_rng
from ...shared.runtime.settings import MM
from .fixtures import build_fixtures
from .perturbations import Perturbations, sample_pose_error
from .surfaces import ScanSurface, make_box_mesh
from .urdf import RobotDescription

INK_THICKNESS = 0.02 * MM  # so that the board's squares win the depth test against its card
CARD_COLOUR = (225, 225, 225)
INK_COLOUR = (55, 55, 55)
BOARD_GLOSS = 0.03


class World:
    """The true state of a cell whose `perturbations` are drawn from `seed`. A scene's subclass adds its objects.

    `mounts`, `chains` and `calibration` are the true ones. `joints` (arms, joints) are in radians, `openings` in
    metres, and `boards` maps each arm that holds the calibration board to its `T_hand_board`.
    """

    def __init__(self, setup: Setup, perturbations: Perturbations, seed: int) -> None:
        self.setup = setup
        self.perturbations = perturbations
        self.seed = seed
        self.robot = RobotDescription(setup.robot)
        rng = derive_rng(seed, "flaws")
        self.mounts = [sample_pose_error(rng.uniform(*perturbations.mount_mm), 0, rng) for _ in self.robot.chains]
        self.chains = [chain.apply_mount(mount) for chain, mount in zip(self.robot.chains, self.mounts, strict=True)]
        self.calibration = self._sample_calibration(rng)
        self.joints = np.stack([chain.home for chain in self.chains])
        self.openings = [0.0 for _ in self.chains]
        self.boards: dict[int, np.ndarray] = {}

    def compute_hand_pose(self, arm: int) -> np.ndarray:
        """Return the true `T_base_hand` of `arm`."""
        return self.chains[arm].compute_hand_pose(self.joints[arm])

    def build_static_surface(self) -> ScanSurface:
        """Return the fixtures and the robot's fixed links, in the base frame."""
        fixture_surfaces = [fixture.make_surface() for fixture in build_fixtures(self.setup)]
        return ScanSurface.concatenate([*fixture_surfaces, *self.robot.get_fixed_surfaces()])

    def build_moving_surfaces(self) -> tuple[ScanSurface, ScanSurface]:
        """Return the opaque and the transparent surfaces that can move, in the base frame."""
        opaque, transparent = self._pose_objects()
        arms = self.robot.pose_moving_links(self.chains, self.joints, self.openings)
        boards = [
            build_board_surface().transform(self.compute_hand_pose(arm) @ T_hand_board)
            for arm, T_hand_board in self.boards.items()
        ]
        return ScanSurface.concatenate([*arms, *boards, *opaque]), ScanSurface.concatenate(transparent)

    def list_instance_classes(self) -> list[str]:
        """Return the class name of each labelled instance, in the order of the ids in `ScanSurface.labels`."""
        return []

    def _pose_objects(self) -> tuple[list[ScanSurface], list[ScanSurface]]:
        """Return the opaque and the transparent surfaces of the scene's objects, in the base frame."""
        return [], []

    def _sample_calibration(self, rng: np.random.Generator) -> Calibration:
        # A calibration is most accurate where its board was shown, so the error rotates about the work area.
        T_base_centre = make_transform((*self.setup.work_area.bounds.mean(axis=0), 0))
        local_error = sample_pose_error(self.perturbations.calibration_mm, self.perturbations.calibration_deg, rng)
        error = T_base_centre @ local_error @ np.linalg.inv(T_base_centre)
        nominal = self.setup.sensor.get_nominal_calibration()
        return Calibration(error @ nominal.T_base_cam, error @ nominal.T_base_projector)


def build_board_surface() -> ScanSurface:
    """Return the calibration board, in its own frame."""
    card = ScanSurface.from_mesh(make_box_mesh(*board.CARD_BOUNDS), CARD_COLOUR, BOARD_GLOSS)
    squares = [
        ScanSurface.from_mesh(make_box_mesh((*low, 0), (*high, INK_THICKNESS)), INK_COLOUR, BOARD_GLOSS)
        for low, high in board.get_black_squares()
    ]
    return ScanSurface.concatenate([card, *squares])
