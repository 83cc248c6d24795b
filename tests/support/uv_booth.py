"""Compare the invisible marker's masks with the twin's ground truth."""

import numpy as np
from inhand.shared.commands.launch import execute
from inhand.shared.datasets.semantic_masks import draw_class_map
from inhand.shared.imaging.image_io import read_image
from inhand.sim.uv_booth.twin import FRAME_S, IMAGE_SIZE, BoothSettings, BoothTake

FRAMES_PER_PAIR = 2


def measure_twin_ious(output_directory, object_name, *, is_dark, take_count, pair_count, seed):
    """Run `inhand marker` in the twin, and return the IoU of each accepted pair. In a lit room the camera shakes."""
    settings = BoothSettings(object=object_name, handheld=not is_dark)
    overrides = [
        "cell=sim",
        f"cell.painted.object={settings.object}",
        f"cell.painted.handheld={settings.handheld}",
        f"film.dark={is_dark}",
        f"film.takes={take_count}",
        f"film.pairs={pair_count}",
        f"seed={seed}",
        f"out={output_directory}",
    ]
    execute("marker", overrides)
    ious = []
    for take_index in range(take_count):
        take = BoothTake(settings, seed, "train", take_index)
        for path in sorted(output_directory.glob(f"masks/{take_index + 1}-*.png")):
            time_s = FRAMES_PER_PAIR * int(path.stem[-4:]) * FRAME_S
            true_mask = draw_class_map(take.compute_labels(time_s, object_name), [object_name], IMAGE_SIZE) > 0
            mask = read_image(path, "L") > 0
            ious.append((true_mask & mask).sum() / (true_mask | mask).sum())
    return np.array(ious)
