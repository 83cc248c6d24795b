"""Rendered photos of the twin's rigid parts among distractors, each about a tenth of the image wide."""

import numpy as np
from inhand.shared.geometry.transforms import make_look_at_pose, make_transform
from inhand.shared.runtime.rng import derive_rng
from inhand.sim.bins.filling import BinItem, scatter_parts
from inhand.sim.bins.parts import PART_FACTORIES, make_distractor
from inhand.sim.bins.stages import PHONE_CAMERA
from inhand.sim.rendering.labels import render_triangle_ids
from inhand.sim.rendering.materials import TextureLibrary
from inhand.sim.rendering.photography import render_photo
from inhand.sim.rendering.room import sample_table_top
from inhand.sim.rendering.scene import RenderView
from PIL import Image


def render_distant_photo(class_name, textures, rng):
    """Return an RGB photo, and the true mask of its part."""
    part = PART_FACTORIES[class_name](rng)
    distance = float(np.ptp(BinItem.from_pose(part, np.eye(4)).points, axis=0).max() * rng.uniform(5, 9))
    distractors = [make_distractor(textures, rng) for _ in range(rng.integers(1, 6))]
    placements = [(part, np.eye(4)), *scatter_parts(distractors, np.full(2, 0.45 * distance), 0.02, rng, part)]
    objects = [BinItem.from_pose(*placement).scene_object for placement in placements]
    table = sample_table_top(textures, rng, "plaster", "concrete", "wood")
    camera_position = np.append(rng.normal(0, 0.15, 2), 1) * distance
    image_down = np.append(rng.normal(size=2), 0)
    aiming_error = make_transform((*rng.normal(0, 0.05 * distance, 2), 0))
    T_base_cam = make_look_at_pose(camera_position, (0, 0, 0), image_down) @ aiming_error
    photo = render_photo(objects, table, RenderView(PHONE_CAMERA, T_base_cam, np.zeros(3), distance), rng)
    return photo, render_triangle_ids(objects[0].outline, PHONE_CAMERA, T_base_cam) > 0


def write_distant_photos(directory, class_name, indices, seed):
    """Write `<class_name>/<index>.jpg`, and return each photo's true mask by the name of its cut-out."""
    textures = TextureLibrary(seed, "train")
    (directory / class_name).mkdir(parents=True)
    masks = {}
    for index in indices:
        photo, mask = render_distant_photo(class_name, textures, derive_rng(seed, "far", class_name, index))
        Image.fromarray(photo).save(directory / class_name / f"{index}.jpg", quality=92)
        masks[f"{class_name}/{index}.png"] = mask
    return masks
