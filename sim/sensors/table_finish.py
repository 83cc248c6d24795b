"""The texture of the table's worn metal top: mottled and scratched, with bolt holes and a sheet of paper."""

import cv2
import numpy as np

TEXEL_SIZE = 0.0005  # metres
TEXEL_COUNT = 3200  # per side, centred on the robot's base

# Positions and lengths are in metres, in the base frame. A finish is a factor on reflectance and one on gloss.
HIGHLIGHT_CENTRE = (0.3, 0)
ARC_SCRATCH_COUNT = 9000
STRAIGHT_SCRATCH_COUNT = 250
PAPER_CORNERS = ((0.47, 0.12), (0.68, 0.417))
PAPER_FINISH = (2.6, 0.05)
BOLT_POSITIONS = ((0.2, -0.33), (0.2, 0.33), (0.55, -0.33), (0.55, -0.3))
BOLT_RINGS = ((0.006, (1.8, 1.5)), (0.004, (0.15, 0.1)))  # the radius and finish of the chamfer, then of the hole


def generate_table_finish(rng: np.random.Generator) -> np.ndarray:
    """Return factors (y, x, 2) on the table's reflectance and on its gloss."""
    scratches = _draw_scratches(rng) / np.float32(255)
    reflectance = 1 + 0.07 * _sample_noise(20, rng) + 0.04 * _sample_noise(200, rng) + 0.7 * scratches
    gloss = 1 + 0.1 * _sample_noise(900, rng) + 1.5 * scratches
    finish = np.dstack([reflectance, gloss])
    (left, top), (right, bottom) = (_to_texel(*corner) for corner in PAPER_CORNERS)
    finish[top:bottom, left:right] = PAPER_FINISH
    for position in BOLT_POSITIONS:
        for radius, ring_finish in BOLT_RINGS:
            cv2.circle(finish, _to_texel(*position), int(radius / TEXEL_SIZE), ring_finish, cv2.FILLED)
    return finish


def _to_texel(x: float, y: float) -> tuple[int, int]:
    return int(x / TEXEL_SIZE) + TEXEL_COUNT // 2, int(y / TEXEL_SIZE) + TEXEL_COUNT // 2


def _sample_noise(cell_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return smooth noise over the whole table, interpolated from `cell_count` standard normal values per side."""
    cells = rng.standard_normal((cell_count, cell_count), np.float32)
    return cv2.resize(cells, (TEXEL_COUNT, TEXEL_COUNT), interpolation=cv2.INTER_CUBIC)


def _draw_scratches(rng: np.random.Generator) -> np.ndarray:
    """Return the scratches' brightness as an 8-bit image."""
    image = np.zeros((TEXEL_COUNT, TEXEL_COUNT), np.uint8)
    for _ in range(ARC_SCRATCH_COUNT):
        # Only scratches that are tangential to the specular highlight reflect its light, so they appear as arcs.
        radius = int(rng.uniform(0.03, 0.6) / TEXEL_SIZE)
        start_deg = rng.uniform(0, 360)
        centre = _to_texel(*rng.normal(HIGHLIGHT_CENTRE, 0.01))
        sweep_deg = np.degrees(rng.exponential(0.02) / TEXEL_SIZE / radius)
        angles = np.radians(np.linspace(start_deg, start_deg + sweep_deg, 8))
        arc = centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])
        cv2.polylines(image, [arc.astype(np.int32)], False, int(rng.uniform(20, 130)), 1, cv2.LINE_AA)
    for _ in range(STRAIGHT_SCRATCH_COUNT):
        start = rng.uniform(-0.8, 0.8, 2)
        end = rng.normal(start, 0.03)
        cv2.line(image, _to_texel(*start), _to_texel(*end), int(rng.uniform(60, 255)), 1, cv2.LINE_AA)
    return image
