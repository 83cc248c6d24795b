"""The viewing and lighting directions of rotationally symmetric objects, independent of their spin about the axis."""

import numpy as np


def compute_view_slopes(
    positions: np.ndarray, axes: np.ndarray, camera_position: np.ndarray, projector_position: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the view frames (N, 3, 3) and view slopes (N, 3) of objects at `positions` with unit `axes` (N, 3).

    A frame's columns are x, which points to the camera's side, y, and the object's axis, z. The slopes in that frame
    are x/z of the direction to the camera, then x/z and y/z of the direction to the projector. Objects with equal
    slopes look the same.
    """
    to_camera = camera_position - positions
    axial_distances = (to_camera * axes).sum(axis=1, keepdims=True)
    perpendiculars = axes[:, [2, 0, 1]] * (1, 0, 0) - axes[:, :1] * (0, 0, 1)  # define x if the camera is on the axis
    radial_offsets = to_camera - axial_distances * axes + 1e-9 * perpendiculars
    radial_distances = np.linalg.norm(radial_offsets, axis=1, keepdims=True)
    x_axes = radial_offsets / radial_distances
    y_axes = axes[:, [1, 2, 0]] * x_axes[:, [2, 0, 1]] - axes[:, [2, 0, 1]] * x_axes[:, [1, 2, 0]]  # z × x
    frames = np.stack([x_axes, y_axes, axes], axis=2)
    to_projector = ((projector_position - positions)[:, None] @ frames)[:, 0]
    return frames, np.hstack([radial_distances / axial_distances, to_projector[:, :2] / to_projector[:, 2:]])


def convert_slopes_to_axes(slopes: np.ndarray) -> np.ndarray:
    """Return the unit vectors (N, 3) whose tilts from the z axis have the `slopes` (N, 2), as x/z and y/z."""
    axes = np.column_stack([slopes, np.ones(len(slopes))])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)
