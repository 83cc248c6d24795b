"""Small inputs for the tests of output directories, and a simulated SIGKILL."""

import json
import os
from contextlib import contextmanager
from itertools import count
from unittest.mock import patch

import numpy as np
from PIL import Image

TINY_TRAINING = ["model=small", "epochs=1", "model.windows=16"]
TINY_PASTING = ["images=6", "size=[96,96]", "count=[1,2]"]


class Killed(BaseException):
    pass


@contextmanager
def kill_after(operation_count):
    """After `operation_count` renames and deletions, each further one raises `Killed`, so no clean-up works."""
    counter = count()

    def wrap(function):
        def wrapper(*arguments, **options):
            if next(counter) >= operation_count:
                raise Killed
            return function(*arguments, **options)

        return wrapper

    with patch.multiple(os, **{name: wrap(getattr(os, name)) for name in ("replace", "rename", "unlink", "rmdir")}):
        yield


def add_labelled_image(directory, index):
    """Adds `<index>.png`, a block on noise, with its polygon in a COCO file."""
    directory.mkdir(exist_ok=True)
    image = np.random.default_rng(index).integers(90, 130, (96, 128, 3), dtype=np.uint8)
    image[30:60, 40:80] = 200, 30, 10 * index % 256
    Image.fromarray(image).save(directory / f"{index}.png")
    indices = sorted(int(path.stem) for path in directory.glob("*.png"))
    shape = {"category_id": 1, "bbox": [40, 30, 40, 30], "segmentation": [[40, 30, 80, 30, 80, 60, 40, 60]]}
    content = {
        "categories": [{"id": 1, "name": "block"}],
        "images": [{"id": index, "file_name": f"{index}.png", "width": 128, "height": 96} for index in indices],
        "annotations": [{"id": index, "image_id": index, **shape} for index in indices],
    }
    (directory / "labels.json").write_text(json.dumps(content))
    return directory


def retouch(path):
    """Erases a corner of a cut-out, as an image editor would. Returns the file's new content."""
    rgba = np.array(Image.open(path))
    rgba[:8, :8, 3] = 0
    Image.fromarray(rgba).save(path)
    return path.read_bytes()


def read_tree(directory):
    """The content of each visible file below `directory`, by relative name."""
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return {str(path): (directory / path).read_bytes() for path in paths if "/." not in f"/{path}"}
