"""Evaluation of grasps on real masks of crossing cables."""

import numpy as np
from inhand.shared.datasets.masks import Patch
from inhand.shared.imaging.image_io import read_image
from inhand.shared.picking.grasps import find_grasps
from scipy import ndimage
from skimage.morphology import skeletonize

from support.truth import find_real_data


def evaluate_cable_grasps():
    """For each cable, yield whether its grasp is on it, and the distance to the nearest crossing in cable widths."""
    for path in sorted(find_real_data("cables/scenes/masks").iterdir()):
        instance_map = read_image(path, "L")
        cable_ids = np.unique(instance_map)[1:]
        skeleton = skeletonize(instance_map > 0)
        crossings = np.argwhere(skeleton & (ndimage.convolve(skeleton.astype(int), np.ones((3, 3), int)) > 3))
        grasps = find_grasps([Patch(0, 0, instance_map == cable_id).trimmed() for cable_id in cable_ids])
        assert sorted(grasp.number for grasp in grasps) == list(range(len(cable_ids)))
        for grasp in grasps:
            distance_px = np.linalg.norm(crossings - (grasp.y, grasp.x), axis=1).min(initial=1e4)
            yield instance_map[grasp.y, grasp.x] == cable_ids[grasp.number], distance_px / grasp.width_px
