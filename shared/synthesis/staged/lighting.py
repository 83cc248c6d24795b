"""Photometric augmentation: object colours, drop shadows, camouflage and camera effects."""

import cv2
import numpy as np

from ...imaging.sensor_noise import add_sensor_noise
from ..compositor import Sprite
from ..settings import CutoutAugmentation
from ..sprites import compute_factor
from ..staging_settings import PhotometricAugmentation

# Standard deviations of the logarithms, at `light=1`.
GAIN_LOG_STD = 0.25
TINT_LOG_STD = 0.12
GAMMA_LOG_STD = 0.25
OBJECT_TINT_WEIGHT = 0.3  # relative to the tint of the whole image
SHADOW_LENGTH_RATIO = 0.08  # to the square root of the object's area
SHADOW_OPACITY_RANGE = (0.15, 0.65)
NOISE_STD_RANGE = (2, 10)  # in 8-bit levels
BLUR_SIGMA_RANGE_PX = (0.5, 1.8)
_MOTTLE_OCTAVE_COUNT = 5
_MAX_MOTTLE_AMPLITUDE = 0.15
_UNIT_GAIN = 128  # gains are stored as 8-bit fixed-point numbers


def augment_colours(
    rgba: np.ndarray, augmentation: CutoutAugmentation, photometric: PhotometricAugmentation, rng: np.random.Generator
) -> np.ndarray:
    """Randomize the brightness, contrast, hue and illumination of a premultiplied RGBA image."""
    gain = compute_factor(rng.random(), augmentation.chance, augmentation.brightness)
    contrast = compute_factor(rng.random(), augmentation.chance, augmentation.contrast)
    changes_hue = rng.random() < (photometric.hue or 0)
    if gain == contrast == 1 and not changes_hue and not photometric.light:
        return rgba
    hue_angle = changes_hue * rng.uniform(-np.pi, np.pi)
    hue_rotation = cv2.Rodrigues(np.full(3, hue_angle / 3**0.5))[0]  # about the grey axis
    channel_sums = cv2.sumElems(rgba)
    colour_matrix = np.eye(4)
    colour_matrix[:3, :3] = gain * contrast * hue_rotation
    # The offset is multiplied by alpha, which keeps the edges premultiplied.
    colour_matrix[:3, 3] = gain * (1 - contrast) * sum(channel_sums[:3]) / 3 / max(channel_sums[3], 1)
    rgba = cv2.transform(rgba, colour_matrix)
    if photometric.light:
        rgba = _apply_gain_field(rgba, _sample_gain_field(photometric.light, OBJECT_TINT_WEIGHT, rng))
    return cv2.min(rgba, cv2.merge([cv2.extractChannel(rgba, 3)] * 4))


def make_drop_shadow(sprite: Sprite, light_direction: np.ndarray, rng: np.random.Generator) -> tuple[Sprite, int, int]:
    """Return a flat object's shadow, and its x and y offset from the sprite's corner.

    `light_direction` (2,) points towards the light in the image plane, with components from -1 to 1.
    """
    length = SHADOW_LENGTH_RATIO * sprite.area**0.5 * rng.uniform(0.3, 1.5)
    blur_px = 2 * int(length * rng.uniform(0.1, 0.6)) + 3
    opacity = np.pad(sprite.mask.view(np.uint8), blur_px) * np.uint8(255 * rng.uniform(*SHADOW_OPACITY_RANGE))
    opacity = cv2.blur(cv2.blur(opacity, (blur_px, blur_px)), (blur_px, blur_px))
    transmittance = cv2.cvtColor(255 - opacity, cv2.COLOR_GRAY2RGB)
    offset_x, offset_y = np.rint(-light_direction * length).astype(int).tolist()
    shadow = Sprite(np.zeros_like(transmittance), transmittance, mask=np.zeros(opacity.shape, bool), area=0)
    return shadow, offset_x - blur_px, offset_y - blur_px


def camouflage_background(background: np.ndarray, object_rgba: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a low-contrast, mottled copy of `background`, near the mean colour of the premultiplied `object_rgba`."""
    channel_sums = cv2.sumElems(object_rgba)
    colour = 255 * np.array(channel_sums[:3]) / max(channel_sums[3], 1)
    saturation = rng.uniform(0, 1.4)
    channel_gains = rng.lognormal(0, 0.12, 3)
    colour = (colour.mean() + saturation * (colour - colour.mean())) * channel_gains

    grey = cv2.cvtColor(background, cv2.COLOR_RGB2GRAY).astype(np.float32)
    brightness = rng.lognormal(-0.15, 0.5)
    contrast = rng.random() ** 3
    gains = brightness * (1 + (grey / max(grey.mean(), 1) - 1) * contrast)
    size = background.shape[1::-1]
    for cell_count in np.geomspace(3, max(size) / 2, _MOTTLE_OCTAVE_COUNT):
        noise = rng.standard_normal(np.ceil(cell_count * rng.uniform(0.3, 1, 2)).astype(int), np.float32)
        gains *= 1 + cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC) * _MAX_MOTTLE_AMPLITUDE * rng.random() ** 2
    return cv2.merge([cv2.convertScaleAbs(np.maximum(gains, 0), alpha=level) for level in colour])


def apply_camera_effects(
    image: np.ndarray, photometric: PhotometricAugmentation, rng: np.random.Generator
) -> np.ndarray:
    """Apply random uneven lighting, gamma, blur and sensor noise to a finished RGB image."""
    if photometric.light:
        tone_curve = 255 * np.linspace(0, 1, 256) ** rng.lognormal(0, GAMMA_LOG_STD * photometric.light)
        image = _apply_gain_field(image, _sample_gain_field(photometric.light, 1, rng))
        image = cv2.LUT(image, np.rint(tone_curve).astype(np.uint8))
    if rng.random() < photometric.blur:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(*BLUR_SIGMA_RANGE_PX))
    if rng.random() < photometric.noise:
        image = add_sensor_noise(image, rng.uniform(*NOISE_STD_RANGE), rng)
    return image


def _sample_gain_field(strength: float, tint_weight: float, rng: np.random.Generator) -> np.ndarray:
    """Return RGB gains (3, 3, 3) on a 3×3 grid over an image."""
    gains = rng.lognormal(0, GAIN_LOG_STD * strength, (3, 3, 1))
    return gains * rng.lognormal(0, TINT_LOG_STD * strength * tint_weight, 3)


def _apply_gain_field(image: np.ndarray, gain_field: np.ndarray) -> np.ndarray:
    """Multiply the colour channels of an RGB or RGBA image by the interpolated `gain_field`."""
    gains = np.dstack([gain_field, np.ones((3, 3))])[..., : image.shape[2]]
    fixed_point_gains = np.minimum(np.rint(gains * _UNIT_GAIN), 255).astype(np.uint8)
    return cv2.multiply(image, cv2.resize(fixed_point_gains, image.shape[1::-1]), scale=1 / _UNIT_GAIN)
