"""`inhand run recipe=photos` on real photos. CASES="boards alone cables" selects cases; each takes up to 30 minutes."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from inhand.shared.imaging.image_io import read_image
from pycocotools import mask as coco
from support.photos import compute_mask_iou, read_source_mask
from support.truth import find_real_data

from bench import Figure, time_call

MAX_SECONDS = 2000


class PhotoCase(NamedTuple):
    """`metric` is a key of the summary, and `min_score` its target, if it has one."""

    dataset_name: str
    overrides: list[str]
    metric: str
    min_cutout_iou: float
    min_score: float | None


def write_cable_annotations(directory):
    """Convert the cable scenes' instance-id images to a COCO file, and return its path."""
    content = {"categories": [{"id": 0, "name": "cable"}], "images": [], "annotations": []}
    for image_id, path in enumerate(sorted(find_real_data("cables/scenes/images").iterdir())):
        instance_ids = read_image(find_real_data(f"cables/scenes/masks/{path.stem}.png"), "L")
        content["images"].append({"id": image_id, "file_name": str(path.resolve())})
        for instance_id in np.unique(instance_ids)[1:]:
            rle = coco.encode(np.asfortranarray(instance_ids == instance_id, np.uint8))
            shape = {"bbox": coco.toBbox(rle).tolist(), "segmentation": {**rle, "counts": rle["counts"].decode()}}
            content["annotations"].append({"image_id": image_id, "category_id": 0, **shape})
    (directory / "cables.json").write_text(json.dumps(content))
    return directory / "cables.json"


def measure_cutout_ious(cutout_directory, dataset_name):
    """Return the IoU of each photo's cut-out with its true mask. A rejected photo scores 0."""
    ious = []
    for photo in find_real_data(f"{dataset_name}/photos").glob("*/*"):
        true_mask = read_image(find_real_data(f"{dataset_name}/masks/{photo.stem}.png"), "L") > 0
        mask = read_source_mask(cutout_directory / photo.parent.name / f"{photo.stem}.png", true_mask.shape)
        ious.append(compute_mask_iou(mask, true_mask))
    return np.array(ious)


def measure_case(name, case, output_directory):
    photos = find_real_data(f"{case.dataset_name}/photos")
    executable = Path(sys.executable).with_name("inhand")
    command = [executable, "run", f"photos={photos}", *case.overrides, f"out={output_directory}"]
    seconds, _ = time_call(partial(subprocess.run, command, check=True, stdout=sys.stderr))
    summary = json.loads((output_directory / "summary.json").read_text())
    ious = measure_cutout_ious(output_directory / summary["stages"]["cut"], case.dataset_name)
    yield Figure(
        f"{name}, cut-out IoU",
        f"{ious.mean():.3f}, minimum {ious.min():.2f}",
        f"≥ {case.min_cutout_iou}",
        ious.mean() >= case.min_cutout_iou,
    )
    score = summary[case.metric]
    yield Figure(
        f"{name}, {case.metric}",
        f"{score:.3f} (50-95 {summary[f'{case.metric}_95']:.3f}; boxes {summary['ap50']})",
        f"≥ {case.min_score}",
        case.min_score and score >= case.min_score,
    )
    duration = f"{seconds / 60:.1f} minutes ({summary['seconds']})"
    yield Figure(f"{name}, time", duration, "about 30", seconds < MAX_SECONDS)


def measure(directory):
    if not find_real_data("boards"):
        yield Figure("photos", "skipped, since INHAND_TEST_DATA does not name the real data")
        return
    board_test = f"test={find_real_data('boards/scenes')}"
    # The photographed cables are red, and each scene also has a green one.
    cable_overrides = [f"test={write_cable_annotations(directory)}", "task=segment", "synth.staging.look.hue=0.5"]
    cases = {
        "boards": PhotoCase("boards", [board_test, f"backgrounds={find_real_data('backgrounds')}"], "map50", 0.9, 0.92),
        "alone": PhotoCase("boards", [board_test], "map50", 0.9, None),
        "cables": PhotoCase("cables", cable_overrides, "mask_map50", 0.8, 0.8),
    }
    for name in os.environ.get("CASES", " ".join(cases)).split():
        yield from measure_case(name, cases[name], Path(os.environ.get("KEEP", directory)) / name)
