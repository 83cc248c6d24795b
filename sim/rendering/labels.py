"""Exact labels, from the nearest triangle at the centre of each pixel."""

from dataclasses import replace

import numpy as np

from ...shared.datasets.masks import Patch, encode_rle
from ...shared.datasets.records import Label
from ...shared.geometry.camera import Camera
from ...shared.geometry.transforms import transform_points
from ..model.depth_buffer import NEAR_PLANE, DepthBuffer
from .scene import RenderView, SceneObject

# A smaller mask cannot be told from noise.
MIN_AREA_PX = 24
MIN_SIDE_PX = 3


def render_triangle_ids(corners: np.ndarray, camera: Camera, T_base_cam: np.ndarray) -> np.ndarray:
    """Return, for each pixel (H, W), 1 plus the index of the nearest of the triangles `corners` (T, 3, 3), or 0."""
    buffer = DepthBuffer(camera, T_base_cam)
    buffer.draw(corners)
    return (buffer.triangle_indices + 1) * (buffer.inverse_depth > 0)


def compute_labels(
    objects: list[SceneObject], view: RenderView, *, masks: bool, occlusion_mask: np.ndarray | None = None
) -> list[Label]:
    """Return a label for each named object and part that is visible outside `occlusion_mask` (H, W).

    With `masks`, labels have run-length masks too. The visible fraction is relative to the unoccluded area in an image
    three times as wide and high, so it also accounts for truncation.
    """
    camera = view.camera
    corners = np.concatenate([scene_object.outline for scene_object in objects])
    triangle_ids = render_triangle_ids(corners, camera, view.T_base_cam)
    if occlusion_mask is not None:
        triangle_ids[occlusion_mask] = 0
    first_ids = np.cumsum([1, *(len(scene_object.outline) for scene_object in objects[:-1])])
    labels = []
    for scene_object, first_id in zip(objects, first_ids, strict=True):
        if scene_object.name is None:
            continue
        rows, columns = _get_bounding_slices(scene_object, camera, view.T_base_cam)
        triangle_indices = triangle_ids[rows, columns] - first_id
        object_mask = (triangle_indices >= 0) & (triangle_indices < len(scene_object.outline))
        if np.count_nonzero(object_mask) < MIN_AREA_PX:
            continue
        instances = [(scene_object.name, object_mask)]
        if scene_object.part_ids is not None:
            part_ids = scene_object.part_ids.take(triangle_indices, mode="clip") * object_mask
            instances += [(name, part_ids == part_id) for part_id, name in enumerate(scene_object.part_names, start=1)]
        for (name, mask), full_area in zip(instances, _compute_unoccluded_areas(scene_object, view), strict=True):
            patch = Patch(columns.start, rows.start, mask).trimmed()
            area = np.count_nonzero(mask)
            if area >= MIN_AREA_PX and min(patch.mask.shape) >= MIN_SIDE_PX:
                rle = encode_rle(patch, (camera.width, camera.height)) if masks else None
                labels.append(Label(name, patch.box, min(area / max(full_area, 1), 1.0), rle))
    return labels


def _get_bounding_slices(scene_object: SceneObject, camera: Camera, T_base_cam: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns that an object may cover: all, if it crosses the near plane."""
    points = transform_points(np.linalg.inv(T_base_cam), scene_object.outline.reshape(-1, 3))
    if points[:, 2].min() > NEAR_PLANE:
        return camera.get_bounding_slices(points)
    return slice(0, camera.height), slice(0, camera.width)


def _compute_unoccluded_areas(scene_object: SceneObject, view: RenderView) -> list[int]:
    """Return the pixel count of an object, and then of each of its parts, when it is rendered alone."""
    camera = view.camera
    wide_camera = replace(
        camera,
        width=3 * camera.width,
        height=3 * camera.height,
        cx=camera.cx + camera.width,
        cy=camera.cy + camera.height,
    )
    rows, columns = _get_bounding_slices(scene_object, wide_camera, view.T_base_cam)
    buffer = DepthBuffer(wide_camera.crop(rows, columns), view.T_base_cam)
    buffer.draw(scene_object.outline)
    if scene_object.part_ids is None:
        return [int(np.count_nonzero(buffer.inverse_depth))]
    triangle_areas = np.bincount(buffer.triangle_indices[buffer.inverse_depth > 0], minlength=len(scene_object.outline))
    part_areas = np.bincount(scene_object.part_ids, triangle_areas, len(scene_object.part_names) + 1)
    return [int(triangle_areas.sum()), *part_areas[1:].astype(int).tolist()]
