"""Random cameras and lighting, and the effects of a lens and a sensor on an image."""

import cv2
import numpy as np

from ...shared.geometry.camera import Camera
from ...shared.geometry.shapes import make_box_corners
from ...shared.geometry.transforms import make_look_at_pose, make_transform
from ...shared.imaging.sensor_noise import add_sensor_noise
from .renderer import get_renderer
from .scene import Lighting, RenderSurface, RenderView, SceneObject, list_surfaces

FOV_RANGE_DEG = (35, 85)  # across the longer side
FRONTAL_PROBABILITY = 0.35  # since people and vehicles line up with what they look at
FRONTAL_AZIMUTH_STD = 0.06
ROLL_STD_DEG = 5
MAX_ELEVATION_DEG = 89
MAX_OFF_CENTRE_RATIO = 0.8  # of the margin between the target and the image's border
SUN_ELEVATION_RANGE_DEG = (15, 85)
LIGHT_CONCENTRATIONS = (0.8, 2, 0.8)  # of the Dirichlet distribution that divides the light among sun, sky and lamp
TOTAL_LIGHT = 1.1
MEAN_LEVEL_RANGE = (95, 160)  # the targets of the automatic exposure
HIGHLIGHT_LEVEL_RANGE = (215, 280)
HIGHLIGHT_PERCENTILE = 98
GAMMA_RANGE = (0.8, 1.3)
MAX_NOISE_STD = 5


def sample_view(
    bounds: np.ndarray,
    image_size: tuple[int, int],
    elevation_deg: tuple[float, float],
    fill: tuple[float, float],
    rng: np.random.Generator,
) -> RenderView:
    """Return a random view of the box `bounds` (2, 3), which spans a fraction of the image within the range `fill`.

    Low elevations within `elevation_deg` are more likely than high ones.
    """
    width, height = image_size
    half_size = np.array(image_size) / 2
    focal_length = max(image_size) / 2 / np.tan(np.radians(rng.uniform(*FOV_RANGE_DEG)) / 2)
    camera = Camera(width, height, focal_length, focal_length, (width - 1) / 2, (height - 1) / 2)
    target = bounds.mean(axis=0)
    T_base_cam = _sample_orientation(elevation_deg, rng)
    corners = (make_box_corners(*bounds) - target) @ T_base_cam[:3, :3]
    distance = float((np.abs(corners[:, :2]) * focal_length / (rng.uniform(*fill) * half_size) - corners[:, 2:]).max())
    T_base_cam[:3, 3] = target - distance * T_base_cam[:3, 2]
    corners[:, 2] += distance
    margin_px = np.maximum(half_size - np.abs(corners[:, :2] / corners[:, 2:]).max(axis=0) * focal_length, 0)
    yaw, pitch = np.arctan(rng.uniform(-MAX_OFF_CENTRE_RATIO, MAX_OFF_CENTRE_RATIO, 2) * margin_px / focal_length)
    shadow_radius = max(np.linalg.norm(np.ptp(bounds, axis=0)) * 1.1, distance * 0.4)
    return RenderView(camera, T_base_cam @ make_transform(rpy=(pitch, yaw, 0)), target, float(shadow_radius))


def sample_lighting(view: RenderView, rng: np.random.Generator) -> Lighting:
    """Return random lighting, from an overcast day to one hard lamp near the camera of `view`."""
    sun_intensity, sky_intensity, lamp_intensity = rng.dirichlet(LIGHT_CONCENTRATIONS) * TOTAL_LIGHT
    sun_direction = _make_direction(rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(*SUN_ELEVATION_RANGE_DEG)))
    lamp_offset = view.shadow_radius * (rng.normal(0, 0.7, 3) + np.array([0, 0, 0.7]))
    return Lighting(
        sun_direction=sun_direction,
        sun_colour=sun_intensity * _sample_light_tint(rng),
        sky_colour=sky_intensity * _sample_light_tint(rng),
        covered_sky_fraction=rng.uniform(0.08, 0.5),
        lamp_position=view.T_base_cam[:3, 3] + lamp_offset,
        lamp_colour=lamp_intensity * _sample_light_tint(rng),
    )


def apply_camera_effects(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return an 8-bit RGB `image` with random blur, automatic exposure, gamma and sensor noise."""
    image = cv2.GaussianBlur(image, (5, 5), 0.6 + rng.random() ** 3)
    metered = image[::8, ::8] + 1.0
    gain = min(
        rng.uniform(*MEAN_LEVEL_RANGE) / metered.mean(),
        rng.uniform(*HIGHLIGHT_LEVEL_RANGE) / np.percentile(metered, HIGHLIGHT_PERCENTILE),
    )
    tone_curve = np.minimum(255 * (gain * np.linspace(0, 1, 256)) ** rng.uniform(*GAMMA_RANGE), 255).astype(np.uint8)
    return add_sensor_noise(cv2.LUT(image, tone_curve), rng.uniform(0, MAX_NOISE_STD), rng)


def render_photo(
    objects: list[SceneObject], ground: RenderSurface, view: RenderView, rng: np.random.Generator
) -> np.ndarray:
    """Render `objects` on `ground` as 8-bit RGB, with random lighting and camera effects."""
    renderer = get_renderer()
    renderer.set_surfaces([*list_surfaces(objects), ground])
    return apply_camera_effects(renderer.render(view, sample_lighting(view, rng)), rng)


def _make_direction(azimuth: float, elevation: float) -> np.ndarray:
    return np.array([np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)])


def _sample_orientation(elevation_deg: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """Return the pose of a camera that looks at the origin from a unit distance."""
    if rng.random() < FRONTAL_PROBABILITY:
        azimuth = rng.integers(4) * np.pi / 2 + rng.normal(0, FRONTAL_AZIMUTH_STD)
    else:
        azimuth = rng.uniform(0, 2 * np.pi)
    elevation = np.radians(min(np.interp(rng.random() ** 2, (0, 0.75), elevation_deg), MAX_ELEVATION_DEG))
    roll = make_transform(rpy=(0, 0, rng.normal(0, np.radians(ROLL_STD_DEG))))
    return make_look_at_pose(_make_direction(azimuth, elevation), (0, 0, 0)) @ roll


def _sample_light_tint(rng: np.random.Generator) -> np.ndarray:
    """Return RGB factors near 1 that vary mostly in colour temperature."""
    return np.exp(rng.normal(0, 0.1) * np.array([1, 0, -1]) + rng.normal(0, 0.02, 3))
