"""The twin of the bin-picking cell, and a detector that reads its ground truth."""

from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from inhand.shared.bins.stage import clear_bins
from inhand.shared.commands.launch import configure
from inhand.shared.datasets.masks import Patch, decode_mask, encode_rle
from inhand.shared.geometry.shapes import make_box_corners
from inhand.shared.geometry.transforms import make_transform
from inhand.shared.learning.detector import Detection
from inhand.shared.runtime.filesystem import OutputDirectory
from inhand.shared.runtime.rng import derive_rng
from inhand.sim.bins.filling import FLOOR_THICKNESS, BinItem, FillingSettings, sample_filled_bin
from inhand.sim.bins.parts import RigidPart
from inhand.sim.bins.twin import BinTwin
from inhand.sim.model.twin_model import TwinModel
from inhand.sim.rendering.labels import compute_labels
from inhand.sim.rendering.materials import TextureLibrary
from inhand.sim.rendering.primitives import make_convex_solid

EXACT_CALIBRATION = {"mount_mm": (0, 0), "calibration_mm": 0, "calibration_deg": 0}
BIN_SIZE = (0.4, 0.3, 0.075)
BIN_POSITION = (0.7, 0, 0)
CLEARANCE = 0.012


def make_bin_twin(robot="ur10e", seed=0, flaws=EXACT_CALIBRATION, overrides=(), **filling):
    setup = configure("pick", ["scene=bin", "weights=unused.pt", f"robot={robot}", *overrides]).workcell.setup
    return BinTwin(setup, seed, flaws, filling)


def make_block_factory(length, width, height, name=None):
    """Return a factory for `place_parts` that makes a box. One with no `name` is a distractor."""
    corners = make_box_corners((-length / 2, -width / 2, 0), (length / 2, width / 2, height))
    return lambda _: RigidPart(name, [make_convex_solid(corners, (0.8, 0.2, 0.2), 1)], [corners], 0.05)


def place_parts(twin, placements):
    """Give `twin` one axis-aligned bin of `BIN_SIZE`. `placements` maps each part's factory to its x, y and yaw."""
    no_parts = FillingSettings(count=(0, 0), distractors=(0, 0))
    with patch("inhand.sim.bins.filling.CARRIERS", np.array([BIN_SIZE])):
        empty_bin = sample_filled_bin(
            no_parts, twin.world.setup.work_area.bounds, TextureLibrary(0, "test"), derive_rng(0)
        )
    items = [
        BinItem.from_pose(make_part(derive_rng(1)), make_transform((x, y, FLOOR_THICKNESS), (0, 0, yaw)))
        for make_part, (x, y, yaw) in placements.items()
    ]
    twin.place_bin(replace(empty_bin, T_base_bin=make_transform(BIN_POSITION), items=items))
    twin.bring_bin = lambda: None
    return twin


class GroundTruthDetector:
    """Returns the true masks within a crop of the twin's last image, after `modify_detections`."""

    has_masks = True

    def __init__(self, twin, modify_detections=lambda detections: detections):
        self._twin = twin
        self._modify_detections = modify_detections

    def detect(self, crop, *, min_score):
        view = self._twin.camera.view
        image_size = (view.camera.width, view.camera.height)
        # `crop` is a NumPy view, so its offset in memory gives its position in the image.
        top, left = divmod((crop.ctypes.data - crop.base.ctypes.data) // 3, view.camera.width)
        detections = []
        for label in compute_labels(self._twin.contacts.bin.list_objects(), view, masks=True):
            patch = decode_mask(label.mask, image_size)
            mask = np.zeros(image_size[::-1], bool)
            mask[patch.slices] = patch.mask
            cropped = Patch(0, 0, mask[top : top + crop.shape[0], left : left + crop.shape[1]]).trimmed()
            detections.append(Detection(label.name, cropped.box, 0.9, encode_rle(cropped, crop.shape[1::-1])))
        return self._modify_detections(detections)


def run_clear_bins(twin, detector, directory, **options):
    """Run the stage in `twin`. `options` are those of `clear_bins`."""
    setup = twin.world.setup
    output_directory = OutputDirectory(directory)
    return clear_bins(
        detector,
        lambda: nullcontext(twin.cell),
        TwinModel(setup),
        setup,
        output_directory,
        clearance=CLEARANCE,
        **options,
    )
