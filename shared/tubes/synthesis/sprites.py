"""Renders the sprites of all N objects of a scene in one batch; per-object calls would cost more than the pixels."""

import cv2
import numpy as np

from ...synthesis.compositor import ALPHA_THRESHOLD, Sprite
from .projection import AffineProjections, SpriteWindows, remap_windows
from .view_atlas import PROFILE_ROW_COUNT, ViewAtlas

# Typical ranges for plastics and glass, since datasheets give none of these.
CLEAR_TRANSMITTANCE_RANGE = (0.7, 0.95)
CLEAR_REFLECTANCE_RANGE = (0.0, 0.16)
OPAQUE_REFLECTANCE_RANGE = (0.2, 0.9)
EDGE_TRANSMITTANCE_LOSS = 0.15
HIGHLIGHT_OFFSET_RANGE = (-0.7, 0.7)  # from a body's axis, in radii
_MIN_CAMERA_SLOPE = 1e-4


def compute_surface_depths(
    windows: SpriteWindows, atlas: ViewAtlas, view_indices: np.ndarray, camera_slopes: np.ndarray, heights: np.ndarray
) -> np.ndarray:
    """Return how far below the top each pixel's ray hits its object, from 0 to its height: (N, H, W), in metres."""
    rows_per_metre = (PROFILE_ROW_COUNT - 1) / 2 / atlas.profile_half_widths[view_indices]
    pixel_to_row = windows.pixel_to_top_plane[:, 1] * rows_per_metre[:, None] + (0, 0, PROFILE_ROW_COUNT / 2)
    profile_rows = np.clip(windows.evaluate_linear(pixel_to_row), 0, PROFILE_ROW_COUNT - 1).astype(np.intp)
    flat_indices = profile_rows + PROFILE_ROW_COUNT * np.arange(len(view_indices))[:, None, None]
    slopes = np.maximum(camera_slopes, _MIN_CAMERA_SLOPE)[:, None]
    edge_depths = (atlas.front_profiles[view_indices] / slopes).astype(np.float32).take(flat_indices)
    depths = windows.evaluate_linear(windows.pixel_to_top_plane[:, 0] / slopes) - edge_depths
    return np.minimum(np.maximum(depths, 0, out=depths), _expand_per_object(heights), out=depths)


def render_object_sprites(
    windows: SpriteWindows,
    atlas: ViewAtlas,
    view_indices: np.ndarray,
    *,
    camera_slopes: np.ndarray,
    depths: np.ndarray,
    gains: np.ndarray,
) -> list[Sprite]:
    """Warp each view to its object's viewing direction, and multiply its levels by `gains` (N, H × W).

    The warp rotates and scales the view, and stretches its side wall to the new slope.
    """
    source = AffineProjections(atlas.projections.origins[view_indices], atlas.projections.jacobians[view_indices])
    map_x, map_y = windows.reproject_pixels(source, camera_slopes, depths)
    # Every window is as large as the largest object's, so a small object's would reach the neighbouring tiles.
    x_bounds, y_bounds = atlas.tile_bounds[view_indices].astype(np.float32).T[..., None, None]
    np.minimum(np.maximum(map_x, x_bounds[0], out=map_x), x_bounds[1], out=map_x)
    np.minimum(np.maximum(map_y, y_bounds[0], out=map_y), y_bounds[1], out=map_y)
    rgba = remap_windows(atlas.image, map_x, map_y, cv2.INTER_LINEAR)
    alpha = cv2.extractChannel(rgba, 3)
    rgb_gains = _convert_to_rgb(gains.reshape(alpha.shape))
    colour = cv2.multiply(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), rgb_gains, dtype=cv2.CV_8U)
    colour = cv2.min(colour, _convert_to_rgb(alpha))
    return _unstack_sprites(colour, _convert_to_rgb(255 - alpha), alpha >= ALPHA_THRESHOLD, len(view_indices))


def render_body_sprites(
    windows: SpriteWindows,
    rng: np.random.Generator,
    *,
    extents: np.ndarray,
    radii: np.ndarray,
    is_clear: np.ndarray,
    white_levels: np.ndarray,
) -> list[Sprite]:
    """Draw tube bodies as capsules with a random highlight.

    `extents` (N, 2) are their ends along x of the top's plane, in metres. `white_levels` (N,) are the 8-bit levels of
    the brightest material under each one's light. A clear body dims what is behind it, most at its edges, and has an
    empty mask.
    """
    body_count = len(radii)
    # From here on, lengths are in radii.
    pixel_to_plane = windows.pixel_to_top_plane / radii[:, None, None]
    axial = windows.evaluate_linear(pixel_to_plane[:, 0] - (0, 0, 1) * (extents.mean(axis=1) / radii)[:, None])
    lateral = windows.evaluate_linear(pixel_to_plane[:, 1])
    lateral_squared = lateral * lateral
    beyond_ends = np.maximum(np.abs(axial) - _expand_per_object(np.ptp(extents, axis=1) / 2 / radii), 0)
    radii_px = _expand_per_object(1 / np.linalg.norm(pixel_to_plane[:, 1, :2], axis=1))
    coverage = np.clip((1 - np.sqrt(beyond_ends * beyond_ends + lateral_squared)) * radii_px + 0.5, 0, 1)

    centre_transmittances = np.where(is_clear, rng.uniform(*CLEAR_TRANSMITTANCE_RANGE), 0)
    clear_reflectances = rng.uniform(*CLEAR_REFLECTANCE_RANGE, body_count)
    opaque_reflectances = rng.uniform(*OPAQUE_REFLECTANCE_RANGE, body_count)
    peak_levels = white_levels * np.where(is_clear, clear_reflectances, opaque_reflectances)
    from_highlight = lateral - _expand_per_object(rng.uniform(*HIGHLIGHT_OFFSET_RANGE, body_count))
    colour = coverage * _expand_per_object(peak_levels) / (1 + from_highlight * from_highlight)
    edge_factors = 1 - EDGE_TRANSMITTANCE_LOSS * lateral_squared
    transmittance = 255 + coverage * (_expand_per_object(255 * centre_transmittances) * edge_factors - 255)
    masks = (coverage >= 0.5) & ~is_clear[:, None, None]
    return _unstack_sprites(_stack_as_rgb(colour), _stack_as_rgb(transmittance), masks, body_count)


def _expand_per_object(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)[:, None, None]


def _convert_to_rgb(grey: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def _stack_as_rgb(levels: np.ndarray) -> np.ndarray:
    """Convert float levels (N, H, W) to uint8 (N × H, W, 3)."""
    return _convert_to_rgb(cv2.convertScaleAbs(levels.reshape(-1, levels.shape[-1])))


def _unstack_sprites(colour: np.ndarray, transmittance: np.ndarray, masks: np.ndarray, count: int) -> list[Sprite]:
    shape = (count, len(colour) // count, colour.shape[1])
    masks = masks.reshape(shape)
    areas = masks.reshape(count, -1).sum(axis=1).tolist()
    return list(map(Sprite, colour.reshape(*shape, 3), transmittance.reshape(*shape, 3), masks, areas, strict=True))
