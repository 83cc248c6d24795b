"""The boxes of cut-outs against the twin's ground truth, with its perturbations on."""

import numpy as np
from inhand.shared.tubes.cutouts.from_captures import cut_captures
from support.truth import SimulatedCollection, load_setup

from bench import Figure

SEEDS_BY_SENSOR = {"phoxi": (0, 1, 2), "phoxi_full": (3,)}
POOR_IOU = 0.7


def measure(directory):
    for sensor, seeds in SEEDS_BY_SENSOR.items():
        setup = load_setup(f"sensor={sensor}")
        ious = []
        rejected_count = 0
        for seed in seeds:
            collection = SimulatedCollection(setup, directory / str(seed), captures=40, racks=0, seed=seed)
            stage = cut_captures(collection.path, directory / f"{seed}/cut")
            ious.extend(collection.compute_cutout_ious(stage.path))
            rejected_count += len(stage.result["skipped"])
        mean_iou = np.mean(ious)
        poor_fraction = np.mean(np.less(ious, POOR_IOU))
        measured = (
            f"mean IoU {mean_iou:.3f}, minimum {min(ious):.2f}, {poor_fraction:.1%} below {POOR_IOU}; "
            f"{len(ious)} kept, {rejected_count} rejected"
        )
        yield Figure(sensor, measured, f"≥ 0.90, under 1% below {POOR_IOU}", mean_iou >= 0.9 and poor_fraction < 0.01)
