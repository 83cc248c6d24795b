"""Drawn scenes of red and green discs, and the weights that release 96aab39 trained to detect them."""

import json
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

RELEASED_WEIGHTS = Path(__file__).parents[1] / "shared/learning/release_96aab39/weights.pt"
COLOURS = {"red": (255, 0, 50), "green": (0, 255, 50)}
RADIUS = 12
PITCH = 40


def draw_disc_grid(row_count, column_count, seed=0):
    """Return an RGB image with a disc near each grid point, and each disc's colour name and COCO box."""
    rng = np.random.default_rng(seed)
    image = np.full((PITCH * row_count, PITCH * column_count, 3), 110 + seed, np.uint8)
    objects = []
    for row, column in np.ndindex(row_count, column_count):
        name = list(COLOURS)[(row + column) % 2]
        x, y = (PITCH * np.array([column, row]) + PITCH // 2 + rng.integers(-3, 4, 2)).tolist()
        cv2.circle(image, (x, y), RADIUS, COLOURS[name], -1)
        objects.append((name, [x - RADIUS, y - RADIUS, 2 * RADIUS + 1, 2 * RADIUS + 1]))
    return image, objects


def write_disc_dataset(directory, seeds, names=None, grid=(3, 4), margin=0):
    """Write a COCO dataset with polygons. `names` maps colours to the class names, and `margin` adds empty rows."""
    names = names or {colour: colour for colour in COLOURS}
    directory.mkdir(parents=True)
    categories = [{"id": index, "name": names[colour]} for index, colour in enumerate(COLOURS)]
    content = {"categories": categories, "images": [], "annotations": []}
    for seed in seeds:
        image, objects = draw_disc_grid(*grid, seed)
        image = cv2.copyMakeBorder(image, 0, margin, 0, 0, cv2.BORDER_REPLICATE)
        Image.fromarray(image).save(directory / f"{seed}.png")
        content["images"].append({"id": seed, "file_name": f"{seed}.png"})
        for colour, box in objects:
            outline = cv2.ellipse2Poly((box[0] + RADIUS, box[1] + RADIUS), (RADIUS, RADIUS), 0, 0, 360, 20)
            shape = {"bbox": box, "segmentation": [outline.ravel().tolist()]}
            content["annotations"].append({"image_id": seed, "category_id": list(COLOURS).index(colour), **shape})
    (directory / "labels.json").write_text(json.dumps(content))
    return directory


def write_disc_cutouts(directory, names=("red", "green")):
    """Write bare RGBA cut-outs: five discs of each colour, which differ in size and in their blue level."""
    for name in names:
        (directory / name).mkdir(parents=True)
        for index in range(5):
            side = 21 + 2 * index
            rgba = np.zeros((side, side, 4), np.uint8)
            rgba[..., :3] = (*COLOURS[name][:2], 25 * index)
            rgba[..., 3] = 255 * (np.hypot(*np.indices((side, side)) - side // 2) <= side / 2)
            Image.fromarray(rgba).save(directory / name / f"{index}.png")
    return directory
