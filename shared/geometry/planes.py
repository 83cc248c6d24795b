"""Plane fitting.

Open3D's `segment_plane` is not used: it takes 3 s to import, and its result varies between calls.
"""

import numpy as np

RANSAC_SAMPLE_COUNT = 4000
RANSAC_HYPOTHESIS_COUNT = 300
RANSAC_REFINEMENT_COUNT = 3


def fit_plane(points: np.ndarray) -> np.ndarray:
    """Fit a plane to `points` (N, 3) by total least squares.

    Returns (a, b, c, d) of ax + by + cz + d = 0. The normal (a, b, c) has unit length and points towards the origin.
    """
    centroid = points.mean(axis=0, dtype=float)
    normal = np.linalg.eigh(np.cov(points.T)).eigenvectors[:, 0]
    plane = np.append(normal, -normal @ centroid)
    return plane if plane[3] >= 0 else -plane


def fit_dominant_plane(points: np.ndarray, inlier_distance: float) -> np.ndarray:
    """Find by RANSAC the plane with the most `points` (N, 3) within `inlier_distance`, in the format of `fit_plane`.

    The seed is fixed, so the same points always give the same plane.
    """
    rng = np.random.default_rng(0)
    samples = points[rng.integers(len(points), size=RANSAC_SAMPLE_COUNT)].astype(float)
    first, second, third = samples[rng.integers(RANSAC_SAMPLE_COUNT, size=(3, RANSAC_HYPOTHESIS_COUNT))]
    normals = np.cross(second - first, third - first)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    distances = np.abs(samples @ normals.T - (first * normals).sum(axis=1))
    is_inlier = (distances < inlier_distance) & normals.any(axis=1)  # collinear triples have a zero normal
    plane = fit_plane(samples[is_inlier[:, is_inlier.sum(axis=0).argmax()]])
    for _ in range(RANSAC_REFINEMENT_COUNT):
        plane = fit_plane(samples[np.abs(samples @ plane[:3] + plane[3]) < inlier_distance])
    return plane


def fit_height_plane(xy: np.ndarray, heights: np.ndarray, *, slope_ridge: float = 0.0) -> np.ndarray:
    """Regress `heights` (N,) on `xy` (N, 2), and return (a, b, c) of z = ax + by + c.

    Unlike `fit_plane`, this assumes noise along z only. `slope_ridge` is an L2 penalty on a and b, in squared units of
    length.
    """
    design = np.insert(xy, 2, 1, axis=1)
    if not slope_ridge:
        return np.linalg.lstsq(design, heights)[0]
    transposed = design.T.astype(float)
    return np.linalg.solve(transposed @ design + np.diag([slope_ridge, slope_ridge, 0]), transposed @ heights)
