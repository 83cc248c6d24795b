from dataclasses import replace

import numpy as np
from inhand.shared.synthesis.render_settings import RenderSettings
from inhand.sim.rendering.arrangers import create_arranger
from inhand.sim.rendering.generator import RenderGenerator
from inhand.sim.rendering.labels import compute_labels
from inhand.sim.rendering.scene import WHITE_TEXTURE
from support.rendering import IMAGE_SIZE, TOP_VIEW, decode_full_mask, make_block, render_surfaces

PLATE_SIZE = (1, 1, 0.001)
COVER_SIZE = (2, 2, 0.001)
PLATE = make_block((0, 0, 0), PLATE_SIZE, "plate")


def render_mask(objects, target, view):
    """Return the pixels at which OpenGL draws `target`, by painting it white and all other `objects` black."""
    surfaces = [
        replace(surface, tint=np.full(3, scene_object is target), texture=WHITE_TEXTURE, gloss=0.0, is_metal=False)
        for scene_object in objects
        for surface in scene_object.surfaces
    ]
    return render_surfaces(surfaces, view)[..., 0] > 30


def test_compute_labels_masks_match_opengl_pixels(parts_directory):
    """OpenGL rounds vertices to 1/256 of a pixel, so a few pixels differ."""
    settings = RenderSettings(meshes=parts_directory, size=IMAGE_SIZE, task="segment")
    generator = RenderGenerator(create_arranger(settings), settings, seed=0)
    differences = []
    areas = []
    for index in range(8):
        scene = generator.build_scene("train", index)
        view, labels = generator.sample_labelled_view(scene, np.random.default_rng(index))
        rendered_masks = [render_mask(scene.objects, target, view) for target in scene.objects if target.name]
        for mask in map(decode_full_mask, labels):
            differences.append(min((mask ^ rendered_mask).sum() for rendered_mask in rendered_masks))
            areas.append(mask.sum())
    assert len(areas) > 15
    assert max(differences) <= 6
    assert sum(differences) < 0.002 * sum(areas)


def test_compute_labels_reports_unoccluded_object():
    (label,) = compute_labels([PLATE], TOP_VIEW, masks=False)
    assert (label.box, label.visible_fraction) == ((75, 50, 125, 100), 1)


def test_compute_labels_reports_visible_part_of_occluded_object():
    (label,) = compute_labels([PLATE, make_block((0.6, 0, 0.01), COVER_SIZE)], TOP_VIEW, masks=False)
    assert (label.box, label.visible_fraction) == ((75, 50, 80, 100), 0.1)


def test_compute_labels_counts_truncation_in_visible_fraction():
    (label,) = compute_labels([make_block((2, 0, 0), PLATE_SIZE, "plate")], TOP_VIEW, masks=False)
    assert label.visible_fraction == 0.5


def test_compute_labels_omits_fully_occluded_object():
    assert not compute_labels([PLATE, make_block((0, 0, 1), COVER_SIZE)], TOP_VIEW, masks=False)
