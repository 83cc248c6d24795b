"""Random differences between the twin and its nominal settings, such as a real cell has."""

import numpy as np
from scipy.spatial.transform import Rotation

from ...shared.geometry.transforms import make_transform_from_rotation
from ...shared.runtime.settings import MM, Interval, NonNegative, Settings


class Perturbations(Settings):
    """The keys of `cell.flaws`. Lengths and angles are the magnitudes of errors in random directions."""

    calibration_mm: NonNegative = 1.0
    """Error in the scanner's position, measured at the work area, in millimetres."""
    calibration_deg: NonNegative = 0.05
    """Error in the scanner's orientation, in degrees."""
    mount_mm: Interval = (1, 4)
    """Range of the error in the position of each arm's mount, in millimetres."""
    handover_mm: Interval = (1, 3.5)
    """Range of the error in the position of each tube in its hand, in millimetres."""
    handover_deg: Interval = (1, 3.5)
    """Range of the error in the orientation of each tube in its hand, in degrees."""
    cap_size: NonNegative = 0.012
    """Relative standard deviation of each cap's width."""
    cap_shade: NonNegative = 0.07
    """Relative standard deviation of each cap's reflectance."""
    exposure: NonNegative = 0.15
    """Relative standard deviation of each frame's exposure. The ambient light varies too."""


def sample_pose_error(length_mm: float, angle_deg: float, rng: np.random.Generator) -> np.ndarray:
    """Return a transform (4, 4) that translates by `length_mm` and rotates by `angle_deg`, in random directions."""
    direction, axis = (vector / np.linalg.norm(vector) for vector in rng.normal(size=(2, 3)))
    rotation = Rotation.from_rotvec(axis * np.radians(angle_deg)).as_matrix()
    return make_transform_from_rotation(rotation, direction * length_mm * MM)
