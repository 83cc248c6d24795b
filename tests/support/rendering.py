"""A camera, lighting and simple objects for the tests of rendering."""

import numpy as np
from inhand.shared.datasets.masks import decode_mask
from inhand.shared.geometry.camera import Camera
from inhand.shared.geometry.transforms import make_look_at_pose
from inhand.sim.rendering.primitives import make_boxes
from inhand.sim.rendering.renderer import get_renderer
from inhand.sim.rendering.scene import Lighting, RenderView, SceneObject

IMAGE_SIZE = (200, 150)
UNIFORM_LIGHTING = Lighting(
    sun_direction=np.array([0.0, 0, 1]),
    sun_colour=np.zeros(3),
    sky_colour=np.ones(3),
    covered_sky_fraction=1.0,
    lamp_position=np.array([0.0, 0, 9]),
    lamp_colour=np.zeros(3),
)
# On the floor, one unit is 50 pixels.
TOP_VIEW = RenderView(
    camera=Camera(*IMAGE_SIZE, 200, 200, 99.5, 74.5),
    T_base_cam=make_look_at_pose((0, 0, 4), (0, 0, 0), (0, -1, 0)),
    target=np.zeros(3),
    shadow_radius=2.0,
)


def make_block(centre, size, name=None):
    """Return a white box."""
    return SceneObject.from_surfaces([make_boxes(centre, size, (1, 1, 1), (1, 1), np.random.default_rng(0))], name)


def render_surfaces(surfaces, view=TOP_VIEW, lighting=UNIFORM_LIGHTING):
    """Return an RGB image with no camera effects."""
    renderer = get_renderer()
    renderer.set_surfaces(surfaces)
    return renderer.render(view, lighting)


def decode_full_mask(label):
    """Return the mask of `label` as a boolean image of `IMAGE_SIZE`."""
    patch = decode_mask(label.mask, IMAGE_SIZE)
    mask = np.zeros(IMAGE_SIZE[::-1], bool)
    mask[patch.slices] = patch.mask
    return mask
