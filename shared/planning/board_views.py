"""Planning the views in which one arm shows the calibration board: far apart, and tilted in all directions."""

from dataclasses import replace

import numpy as np

from ..cell import Setup, board
from ..errors import PlanningError
from ..geometry.shapes import make_box_corners
from ..geometry.transforms import align_z_axis, make_transform, make_transform_from_rotation, transform_points
from ..runtime.settings import MM
from .candidates import ArmSolver, make_position_grid
from .collision import CollisionChecker, CollisionScene, PoseStatus
from .model import CellModel
from .scenes import attach_to_hand, make_empty_hand_scene, make_visibility_constraints

POSE_SAMPLE_COUNT = 1500
MAX_TILT = np.radians(30)
HANDOVER_TOLERANCE = 12 * MM  # how far from its nominal position the operator may leave the card
GRID_SPACING_MM = 60
GRID_HEIGHTS_MM = (150, 220, 290)
VIEW_MARGIN_SCALE = 1.5  # the chessboard must still be in the image when enlarged by this factor
# In the selection of diverse poses, the distance in metres that equals a unit change of the board's normal and x axis.
_NORMAL_WEIGHT = 0.3
_X_AXIS_WEIGHT = 0.075


def make_board_scene(model: CellModel, arm: int, clearance: float) -> CollisionScene:
    """Build the scene in which `arm` holds the board and the other hands are empty."""
    low, high = board.CARD_BOUNDS
    corners = make_box_corners(low - (0, HANDOVER_TOLERANCE, HANDOVER_TOLERANCE), high + HANDOVER_TOLERANCE)
    card = attach_to_hand(model, arm, "board", transform_points(board.T_HAND_BOARD, corners))
    return replace(make_empty_hand_scene(model, clearance), held=[card])


def plan_board_views(
    model: CellModel, setup: Setup, arm: int, *, view_count: int, clearance: float, rng: np.random.Generator
) -> np.ndarray:
    """Return configurations (view_count, arms, joints) that show the board in the hand of `arm`, in a short order.

    The other arm is at home, and the first view is the most nearly level. Raises `PlanningError` if there are too few.
    """
    squares = board.get_black_squares().reshape(-1, 2)
    chessboard = make_box_corners((*squares.min(axis=0), 0), (*squares.max(axis=0), MM))
    target = attach_to_hand(model, arm, "board's line of sight", transform_points(board.T_HAND_BOARD, chessboard))
    holding_scene = make_board_scene(model, arm, clearance)
    observation_scene = replace(
        holding_scene,
        solids=model.get_solids(2 * board.THICKNESS_MM * MM),
        sights=make_visibility_constraints([target], setup.calibration),
    )
    T_base_board = _sample_board_poses(setup, chessboard, rng)
    solver = ArmSolver(observation_scene, arm, rng)
    arm_joints, statuses = solver.solve(T_base_board @ np.linalg.inv(board.T_HAND_BOARD))
    observation_checker = CollisionChecker(observation_scene)
    configurations = observation_checker.embed_arm_joints(arm, arm_joints)
    is_valid = statuses == PoseStatus.KEPT
    for checker in (observation_checker, CollisionChecker(holding_scene)):
        is_valid &= checker.classify_configurations(configurations) == PoseStatus.KEPT
    if is_valid.sum() < view_count:
        raise PlanningError(
            f"The {model.chains[arm].name} arm can show the board in only {is_valid.sum()} poses, and "
            f"calibrate.views is {view_count}; make room around the robot"
        )
    indices = _select_diverse_poses(T_base_board[is_valid], view_count)
    return _order_by_nearest_neighbour(configurations[is_valid][indices])


def _sample_board_poses(setup: Setup, chessboard: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sample poses (N, 4, 4) that roughly face the scanner, and in which the camera sees the points `chessboard`."""
    calibration = setup.calibration
    grid = make_position_grid(setup, spacing_mm=GRID_SPACING_MM, heights_mm=GRID_HEIGHTS_MM)
    if not len(grid):
        raise PlanningError("The scanner sees none of the space over the work area; check sensor.position_mm")
    positions = rng.choice(grid, POSE_SAMPLE_COUNT)
    scanner_centre = (calibration.T_base_cam[:3, 3] + calibration.T_base_projector[:3, 3]) / 2
    facing_rotations = np.array([align_z_axis(scanner_centre - position) for position in positions])
    angles = rng.uniform(-1, 1, (POSE_SAMPLE_COUNT, 3)) * (MAX_TILT, MAX_TILT, np.pi)
    rotations = facing_rotations @ [make_transform(rpy=rpy)[:3, :3] for rpy in angles]
    T_base_board = make_transform_from_rotation(rotations, positions)
    camera = setup.sensor.native_camera
    is_in_view = [
        camera.is_in_view(transform_points(T_cam_board, VIEW_MARGIN_SCALE * chessboard)).all()
        for T_cam_board in np.linalg.inv(calibration.T_base_cam) @ T_base_board
    ]
    return T_base_board[is_in_view]


def _select_diverse_poses(poses: np.ndarray, count: int) -> list[int]:
    """Return `count` indices by farthest-point sampling, starting from the most nearly level pose."""
    features = np.hstack([poses[:, :3, 3], _NORMAL_WEIGHT * poses[:, :3, 2], _X_AXIS_WEIGHT * poses[:, :3, 0]])
    indices = [int(poses[:, 2, 2].argmax())]
    while len(indices) < count:
        indices.append(int(np.linalg.norm(features[:, None] - features[indices], axis=2).min(axis=1).argmax()))
    return indices


def _order_by_nearest_neighbour(configurations: np.ndarray) -> np.ndarray:
    """Keep the first configuration first, and follow each with the nearest of those that remain."""
    order = [0]
    remaining = list(range(1, len(configurations)))
    while remaining:
        distances = np.abs(configurations[remaining] - configurations[order[-1]]).max(axis=(1, 2))
        order.append(remaining.pop(int(distances.argmin())))
    return configurations[order]
