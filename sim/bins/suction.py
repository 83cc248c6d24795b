"""A suction cup, which holds only where its whole mouth is sealed, and only with the force of its vacuum."""

import numpy as np

from ...shared.geometry.camera import Camera
from ...shared.geometry.planes import fit_height_plane
from ...shared.geometry.shapes import make_prism_corners
from ...shared.geometry.transforms import make_look_at_pose, transform_points
from ...shared.runtime.settings import MM
from ..model.depth_buffer import DepthBuffer
from ..physics.bullet import WORLD_SCALE, BulletWorld, from_bullet_pose
from ..physics.hand import PhysicsHand
from .bodies import NEWTON, BinBody

BELLOWS_STROKE = 8 * MM
LIP_COMPLIANCE_RATIO = 0.2  # of the cup's radius: the unevenness that its lip can follow
MAX_TILT = np.radians(15)
VACUUM_PA = 60_000
TEAR_DISTANCE = 2 * MM
ANCHOR_COUNT = 3
# The surface under the mouth is measured in a nearly orthographic depth image.
PROBE_DISTANCE = 1.0
PROBE_SIDE_PX = 33


def is_sealed(corners: np.ndarray, T_base_mouth: np.ndarray, radius: float) -> bool:
    """Return whether the triangles `corners` (T, 3, 3) seal a mouth of `radius` metres that faces along its x axis.

    They must cover all of it within the bellows' stroke, and be nearly flat and perpendicular to it.
    """
    focal_length = PROBE_SIDE_PX / 2 / radius * PROBE_DISTANCE
    centre_px = (PROBE_SIDE_PX - 1) / 2
    camera = Camera(PROBE_SIDE_PX, PROBE_SIDE_PX, focal_length, focal_length, centre_px, centre_px)
    buffer = DepthBuffer(camera, T_base_mouth @ make_look_at_pose((-PROBE_DISTANCE, 0, 0), (0, 0, 0)))
    buffer.draw(corners)
    y, x = (np.indices((PROBE_SIDE_PX, PROBE_SIDE_PX)) - centre_px) / focal_length * PROBE_DISTANCE
    mouth_mask = np.hypot(x, y) <= radius
    gaps = 1 / np.maximum(buffer.inverse_depth[mouth_mask], 1e-3) - PROBE_DISTANCE
    compliance = LIP_COMPLIANCE_RATIO * radius
    if gaps.max() > compliance or gaps.min() < -BELLOWS_STROKE - compliance:
        return False
    positions = np.column_stack([x[mouth_mask], y[mouth_mask]])
    plane = fit_height_plane(positions, gaps)
    residuals = gaps - positions @ plane[:2] - plane[2]
    return bool(np.hypot(*plane[:2]) < np.tan(MAX_TILT) and np.abs(residuals).max() < compliance)


class SuctionSeal:
    """The vacuum between `hand` and `body`, as point constraints around the lip, so that an off-centre load peels it.

    `mouth` (3,) is the centre of the cup's mouth in the hand's frame, and `radius` is in metres.
    """

    def __init__(
        self, physics: BulletWorld, hand: PhysicsHand, body: BinBody, mouth: np.ndarray, radius: float
    ) -> None:
        self._physics = physics
        self._hand = hand
        self.body = body
        ring = make_prism_corners(radius / 2, 0, 0, ANCHOR_COUNT)[:ANCHOR_COUNT, ::-1]
        self._hand_anchors = (ring + mouth) * WORLD_SCALE
        self._body_anchors = self._compute_anchors_in_body()
        max_force = VACUUM_PA * np.pi * radius**2 * NEWTON / ANCHOR_COUNT
        self._constraints = [
            physics.create_point_constraint(hand.body, hand_anchor, body.id, body_anchor, max_force=max_force)
            for hand_anchor, body_anchor in zip(self._hand_anchors, self._body_anchors, strict=True)
        ]
        physics.wake_body(body.id)

    @property
    def is_torn(self) -> bool:
        """Whether the load has pulled an anchor more than `TEAR_DISTANCE` from the lip."""
        return bool(np.abs(self._compute_anchors_in_body() - self._body_anchors).max() > TEAR_DISTANCE * WORLD_SCALE)

    def release(self) -> None:
        """Remove its constraints."""
        for constraint in self._constraints:
            self._physics.remove_constraint(constraint)

    def _compute_anchors_in_body(self) -> np.ndarray:
        T_world_hand = from_bullet_pose(*self._physics.get_pose(self._hand.body))
        T_world_body = from_bullet_pose(*self._physics.get_pose(self.body.id))
        return transform_points(np.linalg.inv(T_world_body) @ T_world_hand, self._hand_anchors)
