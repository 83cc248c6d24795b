"""Settings of bin picking."""

from typing import Annotated

from pydantic import Field

from ..runtime.settings import NonNegative, Positive, Settings, UnitInterval, Vector3


class DeliverySettings(Settings):
    """Where picked parts go."""

    to_mm: Vector3 = (650, 600, 40)
    """The position of a part's lowest point when it is released, in mm in the base frame. It must lie outside the work
    area."""


class BinSettings(Settings):
    """The thresholds of bin picking that depend on the camera, the gripper and the bins."""

    floor_clearance_mm: NonNegative = 1
    """How far above the bin's floor the closed fingertips stop, in mm. Raise it if the calibration is less accurate."""
    grip_depth_mm: Positive = 25
    """How far below a part's top the fingertips go at most, in mm."""
    cup_compression_mm: NonNegative = 4
    """How far a suction cup is pressed onto a part, in mm. Its bellows or spring must allow this."""
    opening_margins_mm: tuple[NonNegative, NonNegative, NonNegative] = (6, 4, 2.5)
    """The gap between each open finger and the part, in mm, for a wide, a normal and a tight grasp."""
    obstacle_margins_mm: tuple[NonNegative, NonNegative, NonNegative] = (4, 2, 1)
    """The hand's distance from all else in the bin, in mm, for a wide, a normal and a tight grasp. A cup uses the first
    two."""
    max_tilt_deg: Annotated[float, Field(ge=0, le=35)] = 35
    """The hand may tilt away from a wall by 15, 25 or 35 degrees, up to this."""
    max_planned_grasps: Annotated[int, Field(ge=1)] = 16
    """For how many collision-free grasps of a part a path is sought, before it counts as `no path`."""
    depth_blur_mm: NonNegative = 5
    """How far a part spreads beyond its true outline in the depth image, in mm."""
    noise_sigmas: Positive = 3.5
    """Anything this many standard deviations of the depth noise above the floor is an obstacle."""
    min_obstacle_height_mm: Positive = 2
    """The lower limit of that threshold, in mm, however small the depth noise is."""
    floor_tolerance_mm: Positive = 0.8
    """A grasp is dropped if the flat surface around the part is this much higher than the fitted floor, in mm."""
    min_wall_height_mm: Positive = 25
    """The height above the table from which a ring of depth points is taken for the bin's walls, in mm."""
    wall_thickness_mm: NonNegative = 15
    """Detections this near the bin's outer edge are ignored, in mm, since a wall may be mistaken for a hose."""
    max_mask_overlap: UnitInterval = 0.4
    """A detection is dropped as a duplicate if more confident ones cover over this fraction of its mask."""
    thin_aspect_ratio: Positive = 14
    """A mask whose length exceeds its width by this factor is thin, and needs a lower score."""
    thin_score_ratio: UnitInterval = 0.2
    """The fraction of `min_score` that a thin mask needs. A segmenter's score reflects how well its mask fits, which is
    never well for a thin one."""
    empty_scans: Annotated[int, Field(ge=1)] = 2
    """How many consecutive scans must show nothing to pick, since a faint part may show in one and not in the next."""
    same_part_distance_mm: Positive = 5
    """A part within this distance of a failed pick is not attempted again, in mm."""
