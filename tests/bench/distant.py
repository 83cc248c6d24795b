"""`inhand cut photos=` on rendered photos of small parts among distractors."""

import numpy as np
from inhand.shared.commands.launch import execute
from support.distant_photos import write_distant_photos
from support.photos import compute_mask_iou, read_source_mask

from bench import Figure

SEED = 12  # no threshold was tuned on it
POOR_IOU = 0.7
MIN_MEAN_IOU = 0.9


def measure(directory):
    true_masks = {}
    for class_name in ("cylinder", "plate", "usb"):
        true_masks |= write_distant_photos(directory / "photos", class_name, range(10), SEED)
    output_directory = directory / "cut"
    execute("cut", [f"photos={directory / 'photos'}", f"out={output_directory}"])
    ious = np.array(
        [
            compute_mask_iou(read_source_mask(output_directory / name, mask.shape), mask)
            for name, mask in true_masks.items()
            if (output_directory / name).exists()
        ]
    )
    poor_count = (ious < POOR_IOU).sum()
    yield Figure("kept", f"{len(ious)} of {len(true_masks)}, of which {poor_count} under an IoU of {POOR_IOU}")
    yield Figure("their IoU", f"{ious.mean():.3f}", f"≥ {MIN_MEAN_IOU}", ious.mean() >= MIN_MEAN_IOU)
