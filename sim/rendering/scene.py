"""The description of a scene to render: objects made of surfaces, lighting, and a view. The floor is z = 0."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ...shared.geometry.camera import Camera
from ...shared.geometry.transforms import transform_points

WHITE_TEXTURE = np.full((4, 4, 3), 255, np.uint8)


@dataclass(frozen=True)
class RenderSurface:
    """T triangles of one material. `normals`, `uv` and `tint` are per vertex, or broadcast to that."""

    corners: np.ndarray
    """Vertex positions (T, 3, 3)."""
    normals: np.ndarray
    uv: np.ndarray
    tint: np.ndarray
    """RGB factors on the texture's values."""
    texture: np.ndarray = field(default_factory=lambda: WHITE_TEXTURE)
    gloss: float = 0.1
    is_metal: bool = False
    fluorescence: tuple[float, float, float] = (0, 0, 0)
    """The RGB light that it emits under a UV lamp."""
    is_mirrored: bool = True
    """Whether the texture repeats mirrored, which leaves no seam."""
    is_one_sided: bool = False

    def transform(self, T: np.ndarray) -> RenderSurface:
        """Return a copy transformed by `T` (4, 4)."""
        return replace(self, corners=transform_points(T, self.corners), normals=self.normals @ T[:3, :3].T)


@dataclass(frozen=True)
class SceneObject:
    """An object, which is labelled if it has a class `name`."""

    surfaces: list[RenderSurface]
    outline: np.ndarray
    """The triangles (T, 3, 3) from which its mask is drawn."""
    name: str | None = None
    part_ids: np.ndarray | None = None
    """For each of those triangles, 1 plus an index into `part_names`, or 0 if it belongs to no part."""
    part_names: tuple[str, ...] = ()

    @classmethod
    def from_surfaces(cls, surfaces: list[RenderSurface], name: str | None = None) -> SceneObject:
        """Return an object whose mask is exactly its visible pixels."""
        return cls(surfaces, np.concatenate([surface.corners for surface in surfaces]), name)

    def transform(self, T: np.ndarray) -> SceneObject:
        """Return a copy transformed by `T` (4, 4)."""
        surfaces = [surface.transform(T) for surface in self.surfaces]
        return replace(self, surfaces=surfaces, outline=transform_points(T, self.outline))


class ObjectArrangement(NamedTuple):
    """Posed `objects`. A camera within `elevation_deg` aims at one of `target_bounds`, each a box's corners (2, 3)."""

    objects: list[SceneObject]
    target_bounds: list[np.ndarray]
    elevation_deg: tuple[float, float]


class Lighting(NamedTuple):
    """A sun that casts shadows, a sky, and a point lamp that casts none. Colours are linear RGB.

    `sun_direction` points towards the sun. `covered_sky_fraction` of the sky's light reaches a point under cover. The
    lamp's colour and its `uv_intensity` are those at the view's target.
    """

    sun_direction: np.ndarray
    sun_colour: np.ndarray
    sky_colour: np.ndarray
    covered_sky_fraction: float
    lamp_position: np.ndarray
    lamp_colour: np.ndarray
    uv_intensity: float = 0.0


class RenderView(NamedTuple):
    """A posed camera. Shadows are drawn within `shadow_radius` of the point `target`."""

    camera: Camera
    T_base_cam: np.ndarray
    target: np.ndarray
    shadow_radius: float


def list_surfaces(objects: Iterable[SceneObject]) -> list[RenderSurface]:
    """Return the surfaces of all `objects`, in order."""
    return [surface for scene_object in objects for surface in scene_object.surfaces]


def compute_bounds(objects: Iterable[SceneObject]) -> np.ndarray:
    """Return the low and the high corner (2, 3) of the box around all `objects`."""
    points = np.concatenate([scene_object.outline.reshape(-1, 3) for scene_object in objects])
    return np.array([points.min(axis=0), points.max(axis=0)])
