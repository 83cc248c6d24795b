"""Lays out objects, distractors and decoys on one background, and pastes them in one blend mode."""

from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np

from ...geometry.boxes import compute_box_iou
from ..compositor import Canvas, Sprite
from ..random_placement import MAX_PLACEMENT_ATTEMPTS
from ..settings import SynthSettings
from ..staging_settings import BlendMode, SceneAugmentation
from .blending import BORDER_PX, blend_sprite
from .lighting import augment_colours, make_drop_shadow
from .warping import ImagePyramid, warp_randomly

_MIN_DECOY_SIDE_PX = 8
_DECOY_SHAPES = ("rectangle", "ellipse", "polygon")
_DECOY_VERTEX_COUNT = 6

# A class name, or None for an unlabelled item; and the cut-outs to choose from, of which a decoy has none.
_SceneItem = tuple[str | None, list[str]]


@dataclass
class StagedScene:
    """One image with scene augmentation. Scenes with equal `layout_rng` states differ only in their blending."""

    canvas: Canvas
    settings: SynthSettings
    staging: SceneAugmentation
    blend_mode: BlendMode
    layout_rng: np.random.Generator
    blend_rng: np.random.Generator
    _boxes: list[list[int]] = field(default_factory=list)
    _occupied_fraction: float = 0

    def paste_objects(
        self,
        paths_by_class: dict[str, list[str]],
        distractor_paths: list[str],
        load_pyramid: Callable[[str], ImagePyramid],
        sample_texture: Callable[[np.random.Generator], np.ndarray],
    ) -> dict[str, int]:
        """Paste all items in random order. Return the `requested` and `placed` counts of labelled objects."""
        rng = self.layout_rng
        requested_count = int(rng.integers(*self.settings.count or (0, 0), endpoint=True))
        items = self._sample_items(requested_count, paths_by_class, distractor_paths)
        light_direction = rng.uniform(-1, 1, 2)
        placed_count = 0
        for item_index in rng.permutation(len(items)):
            class_name, paths = items[item_index]
            if class_name and self._occupied_fraction >= (self.staging.crowding or np.inf):
                requested_count -= 1
                continue
            pyramid = load_pyramid(paths[rng.integers(len(paths))]) if paths else _make_decoy(sample_texture(rng), rng)
            if self._try_paste_item(pyramid, class_name, light_direction) and class_name:
                placed_count += 1
        return {"requested": requested_count, "placed": placed_count}

    def _sample_items(
        self, object_count: int, paths_by_class: dict[str, list[str]], distractor_paths: list[str]
    ) -> list[_SceneItem]:
        rng = self.layout_rng
        if self.staging.distractor_chance is None:
            distractor_count = int(rng.integers(*self.settings.distractor_count, endpoint=True))
        else:
            distractor_count = int(rng.binomial(object_count, self.staging.distractor_chance))
        decoy_count = int(rng.integers(self.staging.decoys, endpoint=True))
        classes = list(paths_by_class.items())
        items: list[_SceneItem] = [(None, distractor_paths)] * (distractor_count if distractor_paths else 0)
        items += [(None, [])] * decoy_count
        items += [classes[class_id] for class_id in rng.integers(len(classes), size=object_count)]
        return items

    def _try_paste_item(self, pyramid: ImagePyramid, class_name: str | None, light_direction: np.ndarray) -> bool:
        rng = self.layout_rng
        rgba = warp_randomly(pyramid, self.staging.pose, self.canvas.size, BORDER_PX, rng)
        rgba = augment_colours(rgba, self.settings.augment, self.staging.look, rng)
        sprite = Sprite.from_rgba(rgba)
        if not sprite.area or (corner := self._reserve_position(sprite)) is None:
            return False
        x, y = corner
        if class_name:
            self._occupied_fraction += sprite.mask.size / self.canvas.image[..., 0].size
        if rng.random() < self.staging.look.shadow:
            shadow, offset_x, offset_y = make_drop_shadow(sprite, light_direction, rng)
            self.canvas.paste(shadow, x + offset_x, y + offset_y)
        background = self._crop_background(sprite, x, y) if self.blend_mode == "poisson" else rgba
        blended = blend_sprite(rgba, sprite, self.blend_mode, background, self.blend_rng)
        self.canvas.paste(blended, x, y, class_name, self.settings.get_max_occlusion(class_name))
        return True

    def _reserve_position(self, sprite: Sprite) -> tuple[int, int] | None:
        """Sample a top-left corner within the limits on truncation, IoU and occlusion. Return None if that fails."""
        image_size = np.array(self.canvas.size)
        box_size = np.subtract(sprite.mask.shape[::-1], 2 * BORDER_PX)
        overhang = (self.staging.pose.outside * box_size).astype(int)
        if np.any(box_size - 2 * overhang > image_size):
            return None
        max_corner = image_size - box_size + overhang
        corners = self.layout_rng.integers(-overhang, max_corner, (MAX_PLACEMENT_ATTEMPTS, 2), endpoint=True)
        boxes = np.hstack([corners, corners + box_size])
        max_ious = compute_box_iou(boxes[:, None], np.reshape(self._boxes, (-1, 4))).max(axis=1, initial=0)
        for box in boxes[max_ious <= self.staging.max_iou].tolist():
            corner = box[0] - BORDER_PX, box[1] - BORDER_PX
            if self.canvas.can_paste(sprite, *corner):
                self._boxes.append(box)
                return corner
        return None

    def _crop_background(self, sprite: Sprite, x: int, y: int) -> np.ndarray:
        """Return the region below a sprite, with the image's border replicated outwards."""
        height, width = sprite.mask.shape
        return cv2.getRectSubPix(self.canvas.image, (width, height), (x + (width - 1) / 2, y + (height - 1) / 2))


def _make_decoy(texture: np.ndarray, rng: np.random.Generator) -> ImagePyramid:
    """Cut a random shape out of `texture`."""
    texture_height, texture_width = texture.shape[:2]
    texture_size = texture_width, texture_height
    width, height = (rng.uniform(0.25, 1, 2) * texture_size).astype(int).clip(_MIN_DECOY_SIDE_PX).tolist()
    alpha = np.zeros((height, width), np.uint8)
    shape = _DECOY_SHAPES[rng.integers(len(_DECOY_SHAPES))]
    if shape == "rectangle":
        alpha[1:-1, 1:-1] = 255
    elif shape == "ellipse":
        cv2.ellipse(alpha, ((width / 2, height / 2), (width - 3, height - 3), 0), (255,), cv2.FILLED, cv2.LINE_AA)
    else:
        vertices = rng.integers(1, (width - 1, height - 1), (_DECOY_VERTEX_COUNT, 2))
        cv2.fillPoly(alpha, [vertices], (255,), cv2.LINE_AA)
    x, y = rng.uniform(0, texture_size)
    centre = (x + texture_width / 2) / 2, (y + texture_height / 2) / 2  # within the central half
    colour = cv2.getRectSubPix(texture, (width, height), centre)
    return ImagePyramid.from_rgba(cv2.cvtColor(np.dstack([colour, alpha]), cv2.COLOR_RGBA2mRGBA))
