"""Synthetic pairs of regular and UV frames with ground-truth paint maps, and the evaluation on real pairs."""

import cv2
import numpy as np
from inhand.shared.commands.launch import execute

from support.photos import compute_mask_iou
from support.truth import find_real_data

FLUORESCENCE_COLOURS = {"red": (1, 0.12, 0.25), "green": (0.2, 1, 0.25), "paper": (0.15, 0.35, 1)}
UV_LAMP_COLOUR = np.float32([0.02, 0, 0.06])
MARGIN_PX = 60  # around the frame, for camera shake


class MarkerScene:
    """A cluttered background, white paper, an unpainted red disc, and a grey object for each of the `paints`."""

    def __init__(self, seed, paints=("red",), size=(640, 480)):
        self.rng = rng = np.random.default_rng(seed)
        self.size = size
        width, height = (side + 2 * MARGIN_PX for side in size)
        self.albedo = cv2.resize(rng.uniform(0.2, 0.7, (6, 8, 3)).astype(np.float32), (width, height))
        for corner in rng.integers((width, height), size=(150, 2)):
            opposite_corner = corner + rng.integers(8, 50, 2)
            cv2.rectangle(self.albedo, corner, opposite_corner, rng.uniform(0.05, 0.8, 3).tolist(), cv2.FILLED)
        self.fluorescence = np.zeros_like(self.albedo)
        self.paint_map = np.zeros((height, width), np.uint8)
        cv2.circle(self.albedo, (600, 130), 45, (0.8, 0.1, 0.1), cv2.FILLED)
        paper = np.s_[400:500, 100:220]
        self.albedo[paper] = 0.85
        self.fluorescence[paper] = FLUORESCENCE_COLOURS["paper"]
        for paint_number, paint in enumerate(paints, start=1):
            angles = np.linspace(0, 2 * np.pi, 60)
            radii = 70 + 18 * np.sin(3 * angles + rng.uniform(0, 6))
            centre = (200 + 110 * paint_number, 280)
            contour = np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None] + centre
            cv2.fillPoly(self.paint_map, [np.int32(contour)], paint_number)
            self.albedo[self.paint_map == paint_number] = (0.45, 0.45, 0.42)
            self.fluorescence[self.paint_map == paint_number] = FLUORESCENCE_COLOURS[paint]
        self.fluorescence *= np.linspace(0.25, 0.55, width, dtype=np.float32)[:, None]

    def render_frame(self, uv, dark=False, shake_px=0):
        """Return an RGB frame and its true paint map. With `dark`, the room's lamps are off while `uv` is on."""
        rng = self.rng
        ambient = 0.02 if dark and uv else 1
        radiance = self.albedo * ambient + (self.fluorescence + self.albedo * UV_LAMP_COLOUR) * uv
        warp = cv2.getRotationMatrix2D((380, 300), shake_px * rng.uniform(-0.15, 0.15), 1)
        warp[:, 2] += shake_px * rng.uniform(-1, 1, 2) - MARGIN_PX
        frame = cv2.GaussianBlur(cv2.warpAffine(radiance, warp, self.size), (0, 0), 0.7) * 255 * rng.uniform(0.93, 1.07)
        frame = frame + 2 * rng.standard_normal(frame.shape, np.float32)
        return np.uint8(frame.clip(0, 255)), cv2.warpAffine(self.paint_map, warp, self.size, flags=cv2.INTER_NEAREST)

    def write_pair(self, directory, name, suffix="png", **options):
        """Write `<name>_rgb` and `<name>_uv`, and return the true paint map. `options` go to `render_frame`."""
        directory.mkdir(parents=True, exist_ok=True)
        regular, paint_map = self.render_frame(uv=False, **options)
        uv, _ = self.render_frame(uv=True, **options)
        cv2.imwrite(str(directory / f"{name}_rgb.{suffix}"), regular[..., ::-1])
        cv2.imwrite(str(directory / f"{name}_uv.{suffix}"), uv[..., ::-1])
        return paint_map


def read_grey_image(path):
    """Read a mask or a class map."""
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def measure_real_pair_ious(output_directory):
    """Label the real pairs, and return each one's IoU with its authors' mask."""
    execute("marker", [f"frames={find_real_data('marker/frames')}", f"out={output_directory}"])
    return {
        path.stem: compute_mask_iou(
            read_grey_image(output_directory / "masks" / path.name) > 0, read_grey_image(path) > 127
        )
        for path in sorted(find_real_data("marker/masks").iterdir())
    }
