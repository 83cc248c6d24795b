"""Segments fluorescent paints from a pair of regular and UV frames.

Paint adds colour under UV. A moving shadow or grey edge changes only brightness, and materials that fluoresce without
paint, such as paper and washed cloth, do so in blue. So the signal is the increase in chroma near each paint's hue.
"""

from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from ...imaging.components import label_components
from ..record import RejectedError
from .alignment import align_uv_frame
from .settings import MarkerSettings, parse_hue_deg

SUBSAMPLE = np.s_[::8, ::8]  # the pixels from which a frame's statistics are estimated
MAX_DARK_RATIO = 0.3  # a UV frame with less of the regular frame's brightness was taken with the lamps off
BLACK_OFFSET = 8.0  # added to both frames in an exposure ratio, since darker levels are mostly noise
SATURATED_LEVEL = 250
RGB_TO_CHROMA = np.array([[1, -0.5, -0.5], [0, 0.866, -0.866]])  # to a plane in which the angle is the hue
HUE_TOLERANCE = np.radians(50)
MIN_SIGNAL = 8.0  # in 8-bit levels
MIN_SIGNAL_TO_NOISE = 6
MAD_TO_STD = 1.48
EXPOSURE_TOLERANCE = 0.2  # the fraction of a surface's own chroma that a change of exposure could add
EDGE_FRACTION = 0.38  # of the local peak; below a half, since the sides of round objects are dim
PEAK_RADIUS_DIVISOR = 24  # the local peak is the maximum within the frame's longer side divided by this
MOTION_RADIUS_DIVISOR = 80  # likewise for the distance that an unpainted object may move
MIN_PEAK_FRACTION = 0.7  # of the typical peak: a floor for the local peak, since paint also lights its surroundings
MIN_COMPONENT_FRACTION = 1.5e-4  # of the frame's area
MAX_FADED_RATIO = 0.5  # the area that loses a paint's colour over the area that gains it
OPENING_KERNEL = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))

type _Window = tuple[slice, slice]


class _ColourChange(NamedTuple):
    """The change from the regular to the UV frame, as (H, W) arrays.

    `min_signal` is the chroma along a hue at which the change is within `HUE_TOLERANCE` of that hue.
    `max_signal` is the maximum of that and of all paints' signals.
    """

    is_brighter: np.ndarray
    min_signal: np.ndarray
    max_signal: np.ndarray


def segment_paints(regular: np.ndarray, uv: np.ndarray, settings: MarkerSettings) -> np.ndarray:
    """Return the paint map (H, W) of `regular`: each pixel's 1-based position in `settings.paints`, or 0.

    Both frames are RGB. Raises `RejectedError` if they are not a usable pair.
    """
    if regular.shape != uv.shape:
        raise RejectedError("its frames differ in size")
    brightness_ratio = (np.median(uv[SUBSAMPLE]) + 1) / (np.median(regular[SUBSAMPLE]) + 1)
    if brightness_ratio > 1 / MAX_DARK_RATIO:
        raise RejectedError("its regular frame is the dark one")
    is_dark = brightness_ratio < MAX_DARK_RATIO if settings.dark is None else settings.dark
    # A dark frame has no features to align by, and no ambient light to subtract.
    uv, valid_mask = (uv, None) if is_dark else align_uv_frame(regular, uv)
    added_rgb = _subtract_ambient(np.zeros_like(regular) if is_dark else regular, uv, valid_mask)

    chroma_x, chroma_y = (_compute_weighted_sum(added_rgb, weights) for weights in RGB_TO_CHROMA)
    hues = np.radians([parse_hue_deg(colour) for colour in settings.paints])
    hue_vectors = [np.array([np.cos(hue), np.sin(hue)]) for hue in hues]
    signals = [_compute_weighted_sum([chroma_x, chroma_y], hue_vector) for hue_vector in hue_vectors]
    min_signal = np.float32(np.cos(HUE_TOLERANCE)) * cv2.magnitude(chroma_x, chroma_y)
    is_brighter = added_rgb[0] + added_rgb[1] + added_rgb[2] > 0
    change = _ColourChange(is_brighter, min_signal, max_signal=reduce(np.maximum, signals, min_signal))

    paint_map = np.zeros(uv.shape[:2], np.uint8)
    for paint_number, (hue_vector, signal) in enumerate(zip(hue_vectors, signals, strict=True), start=1):
        if segmented := _segment_paint(regular, change, signal, hue_vector, settings.threshold):
            window, mask = segmented
            paint_map[window][mask] = paint_number
    if not paint_map.any():
        raise RejectedError("nothing glows in the colours of marker.paints")
    if valid_mask is not None and _touches_invalid_region(paint_map, valid_mask):
        raise RejectedError("the paint runs out of the UV frame, where the regular one goes on")
    return paint_map


def _segment_paint(
    regular: np.ndarray,
    change: _ColourChange,
    signal: np.ndarray,
    hue_vector: np.ndarray,
    fixed_threshold: float | None,
) -> tuple[_Window, np.ndarray] | None:
    """Return a window of the frame and one paint's mask in it, by hysteresis thresholding, or None if it is absent.

    `signal` is the change in chroma along the paint's `hue_vector`.
    """
    frame_px = max(signal.shape)
    peak_radius = frame_px // PEAK_RADIUS_DIVISOR
    min_area = MIN_COMPONENT_FRACTION * signal.size
    threshold = fixed_threshold or _estimate_noise_threshold(signal)
    fluorescence = signal * (change.is_brighter & (signal >= change.max_signal))
    window = _find_bounding_window(_filter_components(fluorescence > threshold, min_area), peak_radius)
    if window is None:
        return None
    fluorescence = fluorescence[window]
    surface_chroma = regular[window] @ (hue_vector @ RGB_TO_CHROMA).astype(np.float32)
    unexplained = fluorescence - _bound_motion_signal(surface_chroma, frame_px)
    seeds = _filter_components(unexplained > np.maximum(EXPOSURE_TOLERANCE * surface_chroma, threshold), min_area)
    if not seeds.any():
        return None
    typical_peak = float(np.percentile(fluorescence[seeds], 95))
    # An object that only moved loses its colour at one position as it gains it at another.
    fading_threshold = np.maximum(change.min_signal, max(threshold, EDGE_FRACTION * typical_peak))
    is_faded = ~change.is_brighter & (-signal > fading_threshold)
    if _filter_components(is_faded, min_area).sum() > MAX_FADED_RATIO * seeds.sum():
        raise RejectedError("as much colour fades as appears; something moved, or both frames have the same light")
    edge_threshold = fixed_threshold or _compute_edge_threshold(fluorescence, typical_peak, peak_radius)
    return window, _filter_components(fluorescence > edge_threshold, 1, seeds)


def _subtract_ambient(regular: np.ndarray, uv: np.ndarray, valid_mask: np.ndarray | None) -> list[np.ndarray]:
    """Return the red, green and blue that UV adds. A gain per channel removes the exposure and the lamp's violet."""
    gains = np.median((uv[SUBSAMPLE] + BLACK_OFFSET) / (regular[SUBSAMPLE] + BLACK_OFFSET), axis=(0, 1))
    uv_channels = cv2.split(uv)
    ambient_channels = cv2.split(cv2.transform(regular, np.diag(gains)))
    red, green, blue = (
        cv2.subtract(uv_channel, ambient_channel, dtype=cv2.CV_32F)
        for uv_channel, ambient_channel in zip(uv_channels, ambient_channels, strict=True)
    )
    # Saturation hides the increase in blue, and white paper would appear to fluoresce in green.
    np.maximum(blue, 2 * green, out=blue, where=uv_channels[2] >= SATURATED_LEVEL)
    return [
        cv2.GaussianBlur(channel if valid_mask is None else channel * valid_mask, (3, 3), 0)
        for channel in (red, green, blue)
    ]


def _compute_weighted_sum(channels: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    terms = (channel * np.float32(weight) for channel, weight in zip(channels, weights, strict=True) if weight)
    return reduce(np.add, terms)


def _estimate_noise_threshold(signal: np.ndarray) -> float:
    return max(MIN_SIGNAL, MIN_SIGNAL_TO_NOISE * MAD_TO_STD * float(np.median(np.abs(signal[SUBSAMPLE]))))


def _bound_motion_signal(surface_chroma: np.ndarray, frame_px: int) -> np.ndarray:
    """Return the chroma that each pixel could gain without paint, from a misaligned edge or an object that moved."""
    adjacent_max = _apply_maximum_filter(surface_chroma, 1)
    nearby_max = _apply_maximum_filter(surface_chroma, frame_px // MOTION_RADIUS_DIVISOR)
    return np.maximum(adjacent_max - surface_chroma, nearby_max - np.maximum(surface_chroma, 0))


def _compute_edge_threshold(fluorescence: np.ndarray, typical_peak: float, radius_px: int) -> np.ndarray:
    """Return a threshold for each pixel relative to the local peak, since paint is brighter near the lamp."""
    return EDGE_FRACTION * np.maximum(_apply_maximum_filter(fluorescence, radius_px), MIN_PEAK_FRACTION * typical_peak)


def _apply_maximum_filter(image: np.ndarray, radius_px: int) -> np.ndarray:
    return cv2.dilate(image, np.ones((2 * radius_px + 1, 2 * radius_px + 1), np.uint8))


def _find_bounding_window(mask: np.ndarray, margin_px: int) -> _Window | None:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return None
    return np.s_[max(y - margin_px, 0) : y + height + margin_px, max(x - margin_px, 0) : x + width + margin_px]


def _filter_components(mask: np.ndarray, min_count: float, seeds: np.ndarray | None = None) -> np.ndarray:
    """Remove thin lines, and keep the components that have `min_count` pixels, or that many of the mask `seeds`."""
    opened = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, OPENING_KERNEL) > 0
    filtered = np.zeros_like(mask)
    if window := _find_bounding_window(opened, 0):
        label_count, labels = label_components(opened[window])
        counted = opened[window] if seeds is None else opened[window] & seeds[window]
        filtered[window] = (np.bincount(labels[counted], minlength=label_count) >= min_count).take(labels)
    return filtered


def _touches_invalid_region(paint_map: np.ndarray, valid_mask: np.ndarray) -> bool:
    """Whether paint is adjacent to pixels that the UV frame does not cover. A border of 4 pixels is tolerated."""
    near_invalid = _apply_maximum_filter(1 - valid_mask, 2)
    return not valid_mask[4:-4, 4:-4].all() and bool(np.logical_and(paint_map, near_invalid).any())
