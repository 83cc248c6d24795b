"""Builders of the collision scenes that the planner checks. Lengths are in metres."""

from dataclasses import replace

import numpy as np

from ..cell import Calibration, HeldObject
from ..geometry.transforms import make_transform, transform_points
from .collision import CollisionScene, PoseStatus, VisibilityConstraint
from .kinematics import KinematicChain
from .model import CellModel, ConvexSolid

_FLOATING_JOINT_LIMIT = 7.0  # radians; over a full turn, so that it never restricts a yaw


def make_empty_hand_scene(
    model: CellModel, clearance: float, max_opening: float = np.inf, min_opening: float = 0
) -> CollisionScene:
    """Build the scene with empty hands, whose fingers may have any opening in the given range."""
    return CollisionScene(model.chains, model.get_solids(max_opening, min_opening), clearance)


def make_holding_scene(model: CellModel, held_object: HeldObject, clearance: float) -> CollisionScene:
    """Build the scene in which every hand holds `held_object`."""
    held = [attach_to_hand(model, arm, held_object.name, held_object.hull) for arm in range(len(model.chains))]
    return replace(make_empty_hand_scene(model, clearance), held=held)


def make_observation_scene(
    model: CellModel, held_object: HeldObject, calibration: Calibration, clearance: float
) -> CollisionScene:
    """Build the holding scene in which the robot must not occlude any target from the camera or the projector."""
    name = f"{held_object.target_name}'s line of sight"
    targets = [attach_to_hand(model, arm, name, held_object.target_hull) for arm in range(len(model.chains))]
    scene = make_holding_scene(model, held_object, clearance)
    return replace(scene, sights=make_visibility_constraints(targets, calibration))


def make_visibility_constraints(targets: list[ConvexSolid], calibration: Calibration) -> list[VisibilityConstraint]:
    """Require each of `targets` to be visible from both the camera and the projector."""
    viewpoints = {
        PoseStatus.HIDDEN_FROM_CAMERA: calibration.T_base_cam[:3, 3],
        PoseStatus.SHADED_FROM_PROJECTOR: calibration.T_base_projector[:3, 3],
    }
    return [
        VisibilityConstraint(target, viewpoint, status)
        for status, viewpoint in viewpoints.items()
        for target in targets
    ]


def get_hand_solids(model: CellModel, max_opening: float, min_opening: float = 0) -> list[ConvexSolid]:
    """Return the solids of a hand, in the hand frame. Every arm has the same hand."""
    chain = model.chains[0]
    T_hand_last = np.linalg.inv(chain.T_last_hand)
    return [
        replace(solid, points=transform_points(T_hand_last, solid.points))
        for solid in model.get_solids(max_opening, min_opening)
        if solid.arm == 0 and solid.joint == len(chain.origins) - 1
    ]


def make_floating_hand_scene(
    hand_solids: list[ConvexSolid], position: np.ndarray, obstacles: list[ConvexSolid], margin: float
) -> CollisionScene:
    """Build a scene of a hand with no arm. Its single joint rotates it about the vertical through `position`."""
    chain = KinematicChain(
        name="",
        origins=make_transform(position)[None],
        limits=np.array([[-_FLOATING_JOINT_LIMIT, _FLOATING_JOINT_LIMIT]]),
        speeds=np.ones(1),
        T_last_hand=np.eye(4),
        home=np.zeros(1),
    )
    return CollisionScene([chain], [*(replace(solid, arm=0, joint=0) for solid in hand_solids), *obstacles], margin)


def attach_to_hand(model: CellModel, arm: int, name: str, points_hand: np.ndarray) -> ConvexSolid:
    """Return the hull of `points_hand` (N, 3), which are in the hand frame, as a solid that moves with `arm`."""
    chain = model.chains[arm]
    points = transform_points(chain.T_last_hand, points_hand)
    return ConvexSolid(f"the {chain.name} {name}", points, arm, len(chain.origins) - 1)
