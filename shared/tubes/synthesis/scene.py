"""Draws arranged objects onto a scan, from far to near, with their shadows and tube bodies."""

import cv2
import numpy as np

from ...geometry.viewing import compute_view_slopes
from ...runtime.settings import MM
from ...synthesis.compositor import Canvas, Sprite
from ...synthesis.settings import CutoutAugmentation
from .arrangement import Arrangement
from .projection import AffineProjections, SpriteWindows, make_plane_projection
from .shadows import CLEAR_BODY_ID, FIRST_OBJECT_ID, ShadowMap
from .sprites import compute_surface_depths, render_body_sprites, render_object_sprites
from .support import SupportScan
from .view_atlas import ViewAtlas

SHADOW_LEVEL_LOG_STD = 0.15
CLEAR_SHADOW_STRENGTH_RANGE = (0.2, 0.55)  # relative to an opaque object's shadow
_ANGLES = np.linspace(0, 2 * np.pi, 10, endpoint=False)
_UNIT_CIRCLE = 1.03 * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])  # a decagon with about the circle's area

# A sprite and the [x, y] of its top-left corner.
_PositionedSprite = tuple[Sprite, list[int]]


class GeometricScene:
    """N objects with `class_ids` in an `arrangement`, seen by the scanner displaced by `scanner_offset` (3,) metres."""

    def __init__(
        self,
        support: SupportScan,
        atlas: ViewAtlas,
        class_ids: np.ndarray,
        arrangement: Arrangement,
        scanner_offset: np.ndarray,
    ) -> None:
        self._support = support
        self._atlas = atlas
        self._class_ids = class_ids
        self._dimensions = atlas.dimensions.select_rows(class_ids)
        self._top_positions = arrangement.top_positions
        self._camera_position = support.camera_position + scanner_offset
        self._projector_position = support.projector_position + scanner_offset
        self._view_frames, self._view_slopes = compute_view_slopes(
            self._top_positions, arrangement.axes, self._camera_position, self._projector_position
        )
        projection = support.plane_to_image @ make_plane_projection(self._camera_position, support.plane_height)
        self._projections = AffineProjections.from_projection(projection, self._top_positions, self._view_frames)
        heights = self._dimensions.height
        self._cap_depth_ranges = np.column_stack([np.zeros(len(class_ids)), heights])
        self._body_depth_ranges = np.column_stack([heights, heights + arrangement.body_lengths])
        self._body_outlines = _UNIT_CIRCLE * self._dimensions.body_radius[:, None, None]
        self._has_body = (arrangement.body_lengths > 0) & (self._dimensions.body_radius > 0)

    def find_objects_in_view(self, image_size: tuple[int, int], *, max_scale: float) -> np.ndarray:
        """Return a mask (N,) of the objects that are entirely in the image, even if magnified by `max_scale`."""
        outlines = _UNIT_CIRCLE * self._dimensions.radius[:, None, None]
        vertices = self._projections.scale_objects(max_scale).project_prisms(outlines, self._cap_depth_ranges)
        return np.all((vertices >= 0) & (vertices <= np.subtract(image_size, 1)), axis=(1, 2))

    def draw_objects(self, canvas: Canvas, augmentation: CutoutAugmentation, rng: np.random.Generator) -> None:
        """Darken the scan's shadowed pixels, and paste all objects. The scene must not be empty."""
        support = self._support
        view_indices = self._atlas.select_nearest_views(self._class_ids, self._view_slopes, rng)
        shadow_map = self._render_shadow_map(view_indices, rng.uniform(*CLEAR_SHADOW_STRENGTH_RANGE))
        self._darken_support(canvas, shadow_map)

        projector_rays = self._top_positions - support.projector_position
        light_gains = self._atlas.light_field.compute_gains(projector_rays, self._view_slopes, support.exposure)
        parts = self._render_objects(view_indices, shadow_map, light_gains, augmentation, rng)
        if self._has_body.any():
            parts += self._render_bodies(light_gains, rng)
        class_names = [self._atlas.class_names[class_id] for class_id in self._class_ids.tolist()]
        for part_index in self._sort_far_to_near(self._camera_position).tolist():
            sprite, (x, y) = parts[part_index]
            canvas.paste(sprite, x, y, class_names[part_index] if part_index < len(class_names) else None)

    def _darken_support(self, canvas: Canvas, shadow_map: ShadowMap) -> None:
        region = canvas.edit_region(*self._support.shadow_region)
        shadow_strengths = cv2.cvtColor(shadow_map.sample_support_shadows(), cv2.COLOR_GRAY2RGB)
        attenuation = cv2.multiply(shadow_strengths, self._support.shadow_attenuation, scale=1 / 255)
        cv2.multiply(region, 255 - attenuation, region, scale=1 / 255)

    def _render_objects(
        self,
        view_indices: np.ndarray,
        shadow_map: ShadowMap,
        light_gains: np.ndarray,
        augmentation: CutoutAugmentation,
        rng: np.random.Generator,
    ) -> list[_PositionedSprite]:
        atlas = self._atlas
        object_count = len(view_indices)
        camera_slopes = self._view_slopes[:, 0]
        projections = self._projections.scale_objects(rng.uniform(*augmentation.scale, (object_count, 1, 1)))
        vertices = projections.project_prisms(atlas.outlines[view_indices], self._cap_depth_ranges)
        windows = SpriteWindows.from_vertices(vertices, projections)
        depths = compute_surface_depths(windows, atlas, view_indices, camera_slopes, self._dimensions.height)

        texel_maps = windows.reproject_pixels(shadow_map.projections, camera_slopes, depths)
        shadow_strengths = shadow_map.sample_object_shadows(*texel_maps).reshape(object_count, -1)
        brightness = rng.uniform(*augmentation.brightness, object_count)
        object_gains = (light_gains * atlas.normalizing_gains[view_indices] * brightness).astype(np.float32)
        shadow_level = self._support.shadow_level * rng.lognormal(0, SHADOW_LEVEL_LOG_STD)
        attenuation_per_level = np.float32(max(1 - shadow_level, 0) / 255)
        pixel_gains = object_gains[:, None] * (1 - attenuation_per_level * shadow_strengths)

        sprites = render_object_sprites(
            windows, atlas, view_indices, camera_slopes=camera_slopes, depths=depths, gains=pixel_gains
        )
        return list(zip(sprites, windows.corners.tolist(), strict=True))

    def _render_bodies(self, light_gains: np.ndarray, rng: np.random.Generator) -> list[_PositionedSprite]:
        vertices = self._projections.project_prisms(self._body_outlines, self._body_depth_ranges)
        windows = SpriteWindows.from_vertices(vertices, self._projections)
        sprites = render_body_sprites(
            windows,
            rng,
            extents=self._body_depth_ranges * self._view_slopes[:, :1],
            radii=np.maximum(self._dimensions.body_radius, MM),
            is_clear=self._dimensions.is_clear,
            white_levels=light_gains * self._atlas.normalized_levels.max(),
        )
        return list(zip(sprites, windows.corners.tolist(), strict=True))

    def _render_shadow_map(self, view_indices: np.ndarray, clear_shadow_strength: float) -> ShadowMap:
        dimensions = self._dimensions
        shadow_map = ShadowMap(
            self._support,
            self._projector_position,
            self._top_positions,
            self._view_frames,
            margin=2 * dimensions.radius.max(),
            clear_shadow_strength=clear_shadow_strength,
        )
        caps = shadow_map.projections.project_prisms(self._atlas.outlines[view_indices], self._cap_depth_ranges)
        # Light passes between a rack's shelves, so a clear body casts a shadow along its whole length.
        body_ends = np.where(dimensions.is_clear, dimensions.length, self._body_depth_ranges[:, 1])
        body_depth_ranges = np.column_stack([dimensions.height, body_ends])
        bodies = shadow_map.projections.project_prisms(self._body_outlines, body_depth_ranges)
        bodies = np.pad(bodies, ((0, 0), (0, caps.shape[1] - bodies.shape[1]), (0, 0)), "edge")
        object_ids = FIRST_OBJECT_ID + np.arange(len(caps))
        part_ids = np.concatenate([object_ids, np.where(dimensions.is_clear, CLEAR_BODY_ID, object_ids)])
        order = self._sort_far_to_near(self._projector_position)
        shadow_map.draw_occluders(np.concatenate([caps, bodies])[order], part_ids[order].tolist())
        return shadow_map

    def _sort_far_to_near(self, viewpoint: np.ndarray) -> np.ndarray:
        """Return the drawing order of all parts, where i is object i, and N + i is its body.

        Of two upright objects side by side, the one horizontally nearer to `viewpoint` is in front, whatever its
        height. However, a cap that is entirely above another is in front of it from any viewpoint.
        """
        tops = self._top_positions
        object_count = len(tops)
        body_indices = np.flatnonzero(self._has_body)
        part_indices = np.concatenate([object_count + body_indices, np.arange(object_count)])
        distances = np.linalg.norm(tops[:, :2] - viewpoint[:2], axis=1)
        lower_cap_counts = np.searchsorted(np.sort(tops[:, 2]), tops[:, 2] - self._dimensions.height)
        layers = np.concatenate([np.zeros(len(body_indices)), lower_cap_counts])
        return part_indices[np.lexsort((-distances[part_indices % object_count], layers))]
