"""Compiled per-pixel models of the scanner: the light that reaches the camera, and the depth that it decodes.

Lengths are in metres, and light is relative to the sensor's full scale.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from ..model.surfaces import GLOSS, IS_TABLE, REFLECTANCE, SHININESS
from .table_finish import TEXEL_COUNT, TEXEL_SIZE

BEAM_FALL_OFF = 0.75  # the beam is e^-this at the middle of each edge of its field
BEAM_EDGE_SLOPE = 20  # it fades to zero over the outer twentieth of its field
SHADOW_BIAS = 0.0006
TRANSMISSION = 0.7  # of light through a transparent surface
TEXTURE_OFFSET = TEXEL_COUNT * 8.5  # centres the table's texture on the base, and keeps its indices positive

# Depth is decoded where the pattern is neither too faint nor saturated, and no ray is grazing.
MIN_SIGNAL = 0.006
MAX_SIGNAL = 2.5
MIN_COSINE = 0.2
DEPTH_NOISE = 0.0001  # on a bright surface at `REFERENCE_DEPTH`
REFERENCE_DEPTH = 0.65
MIN_EDGE_STEP = 0.004
GHOST_CELL_PX = 5

# The following thresholds are on standard normal noise, so each sets a probability.
EDGE_ERROR_THRESHOLD = -0.5
FLYING_PIXEL_THRESHOLD = 1.3
GHOST_THRESHOLD = 0.7
DROPOUT_THRESHOLD = -1

GHOST_DEPTH_ERROR = 0.006
GHOST_DEPTH_NOISE = 0.0005
REFRACTION_ERROR = 0.002
FULL_WELL_ELECTRONS = 12000.0
READ_NOISE = 0.0008

# The channels of `StaticShading.terms`, which are the first four results of `_shade_pixel`.
DIRECT, AMBIENT, COSINE, PROJECTOR_INVERSE_DEPTH = range(4)


class ScannerRig(NamedTuple):
    """The scanner's geometry, in the base frame.

    `pixel_to_ray @ (u, v, 1)` is a camera pixel's ray at unit depth, and `projector_matrix` (3, 4) projects points to
    the projector's pixels.
    """

    camera_position: np.ndarray
    pixel_to_ray: np.ndarray
    projector_position: np.ndarray
    projector_matrix: np.ndarray
    projector_size: tuple[int, int]
    table_finish: np.ndarray


class RasterizedSurfaces(NamedTuple):
    """The camera's depth buffer of some surfaces, and the projector's, flattened, as their `shadow_map`.

    `normal_planes[t] @ (u, v, 1)` is the normal of triangle t at a pixel, not normalised.
    """

    inverse_depth: np.ndarray
    triangle_indices: np.ndarray
    normal_planes: np.ndarray
    materials: np.ndarray
    shadow_map: np.ndarray


class StaticShading(NamedTuple):
    """The cached results of `_shade_pixel` for the first `triangle_count` triangles, which never move."""

    triangle_count: int
    terms: np.ndarray
    shadow_indices: np.ndarray


class ScanFrame(NamedTuple):
    """One scan's random inputs and its outputs, `light` and `depth` (H, W).

    `noise` (H, W) and `ghost_noise` (cell rows, cell columns, 2) are standard normal.
    """

    ambient_light: float
    noise: np.ndarray
    ghost_noise: np.ndarray
    light: np.ndarray
    depth: np.ndarray


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _multiply_vector(matrix: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _shade_pixel(
    rig: ScannerRig, surfaces: RasterizedSurfaces, y: int, x: int
) -> tuple[float, float, float, float, int]:
    """Shade one pixel, ignoring shadows.

    Returns the reflected projector light, the reflected ambient light, the cosine of the more grazing of the two rays,
    and the point's inverse depth and index in the shadow map. Vectors are split into scalars so that nothing is
    allocated: r is the camera's ray, p the point, l its vector to the projector, and n its normal.
    """
    triangle = surfaces.triangle_indices[y, x]
    depth = 1 / surfaces.inverse_depth[y, x]
    rx, ry, rz = _multiply_vector(rig.pixel_to_ray, x, y, 1.0)
    px = rig.camera_position[0] + rx * depth
    py = rig.camera_position[1] + ry * depth
    pz = rig.camera_position[2] + rz * depth
    lx = rig.projector_position[0] - px
    ly = rig.projector_position[1] - py
    lz = rig.projector_position[2] - pz
    nx, ny, nz = _multiply_vector(surfaces.normal_planes[triangle], x, y, 1.0)
    inverse_r = 1 / np.sqrt(rx * rx + ry * ry + rz * rz)
    inverse_l = 1 / np.sqrt(lx * lx + ly * ly + lz * lz)
    facing = -(nx * rx + ny * ry + nz * rz)
    # The normal is flipped towards the camera, since a user's mesh may be inside out.
    inverse_n = np.copysign(1 / np.sqrt(nx * nx + ny * ny + nz * nz + 1e-20), facing)
    nx *= inverse_n
    ny *= inverse_n
    nz *= inverse_n
    cos_camera = facing * inverse_n * inverse_r
    cos_projector = (nx * lx + ny * ly + nz * lz) * inverse_l

    diffuse = surfaces.materials[triangle, REFLECTANCE]
    gloss = surfaces.materials[triangle, GLOSS]
    if surfaces.materials[triangle, IS_TABLE]:
        row = int(py / TEXEL_SIZE + TEXTURE_OFFSET) % TEXEL_COUNT
        column = int(px / TEXEL_SIZE + TEXTURE_OFFSET) % TEXEL_COUNT
        diffuse = diffuse * rig.table_finish[row, column, 0]
        gloss = gloss * rig.table_finish[row, column, 1]
    vignette = inverse_r**4
    ambient = diffuse * (0.6 + 0.4 * nz) * vignette

    matrix = rig.projector_matrix
    u, v, w = _multiply_vector(matrix, px + SHADOW_BIAS * nx, py + SHADOW_BIAS * ny, pz + SHADOW_BIAS * nz)
    projector_inverse_depth = 1 / (w + matrix[2, 3])
    u = (u + matrix[0, 3]) * projector_inverse_depth + 0.5
    v = (v + matrix[1, 3]) * projector_inverse_depth + 0.5
    width, height = rig.projector_size
    field_x = 2 * u / width - 1
    field_y = 2 * v / height - 1
    field_radius = max(abs(field_x), abs(field_y))
    if cos_projector <= 0 or projector_inverse_depth <= 0 or field_radius >= 1:
        return 0.0, ambient, 0.0, 0.0, 0

    fall_off = np.exp(-BEAM_FALL_OFF * (field_x * field_x + field_y * field_y))
    beam = fall_off * min((1 - field_radius) * BEAM_EDGE_SLOPE, 1.0) * inverse_l**2
    cos_half = (cos_camera + cos_projector) / np.sqrt(2 - 2 * (rx * lx + ry * ly + rz * lz) * inverse_r * inverse_l)
    specular_offset = surfaces.materials[triangle, SHININESS] * (1 - cos_half)
    specular = gloss * min(5 * cos_projector, 1.0) / (1 + specular_offset) ** 2
    direct = (diffuse * cos_projector + specular) * beam * vignette
    shadow_index = int(v) * width + int(u)
    return direct, ambient, min(cos_camera, cos_projector), projector_inverse_depth * (1 + SHADOW_BIAS), shadow_index


@njit(cache=True, nogil=True)
def shade_static_rows(
    rig: ScannerRig, surfaces: RasterizedSurfaces, shading: StaticShading, top: int, bottom: int
) -> None:
    """Fill rows `top` to `bottom` of `shading` from `surfaces` that never move."""
    for y in range(top, bottom):
        for x in range(shading.terms.shape[1]):
            if surfaces.inverse_depth[y, x] > 0:
                direct, ambient, cosine, projector_inverse_depth, shadow_index = _shade_pixel(rig, surfaces, y, x)
                shading.terms[y, x, DIRECT] = direct
                shading.terms[y, x, AMBIENT] = ambient
                shading.terms[y, x, COSINE] = cosine
                shading.terms[y, x, PROJECTOR_INVERSE_DEPTH] = projector_inverse_depth
                shading.shadow_indices[y, x] = shadow_index


@njit(cache=True, nogil=True, fastmath={"contract", "arcp", "afn"}, error_model="numpy")
def scan_rows(
    rig: ScannerRig,
    opaque: RasterizedSurfaces,
    transparent: RasterizedSurfaces,
    static: StaticShading,
    frame: ScanFrame,
    top: int,
    bottom: int,
) -> None:
    """Fill rows `top` to `bottom` of `frame.light` and `frame.depth`, which is NaN where nothing is decoded."""
    static_count, static_terms, static_shadow_indices = static
    height, width = opaque.inverse_depth.shape
    for y in range(top, bottom):
        for x in range(width):
            inverse_depth = opaque.inverse_depth[y, x]
            noise = frame.noise[y, x]
            if opaque.triangle_indices[y, x] < static_count:
                direct = static_terms[y, x, DIRECT]
                ambient = static_terms[y, x, AMBIENT]
                cosine = static_terms[y, x, COSINE]
                projector_inverse_depth = static_terms[y, x, PROJECTOR_INVERSE_DEPTH]
                shadow_index = static_shadow_indices[y, x]
            else:
                direct, ambient, cosine, projector_inverse_depth, shadow_index = _shade_pixel(rig, opaque, y, x)

            signal = direct  # the part of the light whose pattern can be decoded
            if opaque.shadow_map[shadow_index] > projector_inverse_depth:
                direct = signal = 0.0
            elif transparent.shadow_map[shadow_index] > projector_inverse_depth:
                signal = direct * (noise > 0.5)
                direct = direct * TRANSMISSION**2
            light = direct + frame.ambient_light * ambient

            depth = np.nan
            if MIN_SIGNAL < signal < MAX_SIGNAL and cosine > MIN_COSINE + 0.05 * noise:
                depth = 1 / inverse_depth
                depth += noise * DEPTH_NOISE * (depth / REFERENCE_DEPTH) ** 2 * (0.8 + 0.02 / signal) ** 0.5
                right = opaque.inverse_depth[y, min(x + 1, width - 1)]
                below = opaque.inverse_depth[min(y + 1, height - 1), x]
                for neighbour in (right, below):
                    is_edge = abs(neighbour - inverse_depth) > MIN_EDGE_STEP * neighbour * inverse_depth
                    if is_edge and noise > EDGE_ERROR_THRESHOLD:
                        # A pixel across an edge decodes to nothing, or to a flying pixel between its two sides.
                        depth = 2 / (inverse_depth + neighbour) if noise > FLYING_PIXEL_THRESHOLD else np.nan

            if transparent.inverse_depth[y, x] > inverse_depth:
                glint, haze, cosine, projector_inverse_depth, shadow_index = _shade_pixel(rig, transparent, y, x)
                glint *= opaque.shadow_map[shadow_index] <= projector_inverse_depth
                light = light * TRANSMISSION * (0.6 + 0.4 * cosine) + glint + frame.ambient_light * haze
                selector, error = frame.ghost_noise[y // GHOST_CELL_PX, x // GHOST_CELL_PX]
                if selector > GHOST_THRESHOLD and glint > 0:
                    depth = 1 / transparent.inverse_depth[y, x] + GHOST_DEPTH_ERROR * error + GHOST_DEPTH_NOISE * noise
                elif selector > DROPOUT_THRESHOLD:
                    depth = np.nan
                else:  # the opaque surface is decoded through the transparent one
                    depth += REFRACTION_ERROR * error
            frame.light[y, x] = light
            frame.depth[y, x] = depth


@njit(cache=True, nogil=True, fastmath=True)
def expose_image(light: np.ndarray, exposure: float, noise: np.ndarray, white_level: float, raw: np.ndarray) -> None:
    """Fill `raw` (H, W) with the sensor's counts, including shot and read noise. `noise` is standard normal."""
    gain = np.float32(exposure)
    shot_variance = np.float32(1 / FULL_WELL_ELECTRONS)
    read_variance = np.float32(READ_NOISE**2)
    for y in range(light.shape[0]):
        for x in range(light.shape[1]):
            level = light[y, x] * gain
            level += noise[y, x] * np.sqrt(level * shot_variance + read_variance)
            raw[y, x] = min(max(level, np.float32(0)), np.float32(1)) * np.float32(white_level)
