import numpy as np
from inhand.shared.synthesis.compositor import Canvas
from inhand.shared.synthesis.settings import CutoutAugmentation
from inhand.shared.synthesis.sprites import SpriteAugmenter
from PIL import Image


def augment_image(rgba, directory, **augmentation):
    path = directory / "cutout.png"
    Image.fromarray(rgba).save(path)
    augmenter = SpriteAugmenter(soft_edges=True)
    return augmenter.sample_sprite(str(path), CutoutAugmentation(chance=1, **augmentation), np.random.default_rng(0))


def test_sample_sprite_leaves_no_halo_of_transparent_colour(tmp_path):
    rgba = np.full((30, 30, 4), (0, 255, 0, 0), np.uint8)
    rgba[8:22, 8:22] = (200, 0, 0, 255)
    canvas = Canvas(np.zeros((40, 40, 3), np.uint8))
    canvas.try_paste(augment_image(rgba, tmp_path, contrast=(1, 1)), 5, 5)
    assert canvas.image[..., 0].max() > 170
    assert canvas.image[..., 1].max() == 0


def test_sample_sprite_applies_configured_factors(tmp_path):
    rgba = np.full((20, 20, 4), 255, np.uint8)
    rgba[:10, :, :3] = 60
    rgba[10:, :, :3] = 140
    colour = augment_image(rgba, tmp_path, scale=(2, 2), brightness=(1.1, 1.1), contrast=(0.5, 0.5)).colour
    assert colour.shape == (44, 44, 3)
    assert colour[10, 22, 0] == 88
    assert colour[34, 22, 0] == 132
