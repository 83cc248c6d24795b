"""Random bins: a carrier in the work area, with parts and distractors that lie apart in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field
from scipy.spatial import KDTree

from ...shared.errors import InputError
from ...shared.geometry.transforms import make_transform, transform_points
from ...shared.runtime.settings import MM, NonNegative, Ordered, Settings
from ..rendering.materials import TextureLibrary, sample_colour
from ..rendering.primitives import make_boxes
from ..rendering.room import sample_table_top
from ..rendering.scene import RenderSurface, SceneObject
from .parts import PART_FACTORIES, BinPart, make_distractor

CARRIERS = np.array([(400, 300, 75), (400, 300, 120), (500, 350, 100)]) * MM  # length, width and height
WALL_THICKNESS = 10 * MM
FLOOR_THICKNESS = 4 * MM
MIN_GAP = 3 * MM
MAX_PLACEMENT_ATTEMPTS = 300
RIGID_FOOTPRINT_SUBDIVISIONS = 12  # of each triangle; a flexible part's triangles are small enough as they are

PartName = Literal["cable", "cylinder", "hose", "plate", "usb"]
ObjectCount = Annotated[int, Field(ge=0, le=20)]


class FillingSettings(Settings):
    """The keys of `scene.filling`: what the twin's bins hold."""

    parts: Annotated[tuple[PartName, ...], Field(min_length=1)] = get_args(PartName)
    """The classes from which parts are drawn. No two cables or hoses are alike, and the plate has a central bore."""
    count: Annotated[tuple[ObjectCount, ObjectCount], Ordered] = (4, 6)
    """Range of the number of parts in each bin. Any that do not fit are left out."""
    distractors: Annotated[tuple[ObjectCount, ObjectCount], Ordered] = (1, 4)
    """Range of the number of other objects in each bin. Any that do not fit are left out."""
    gap_mm: NonNegative = 15
    """Minimum distance between two objects, or an object and a wall, in millimetres."""


@dataclass(eq=False)
class BinItem:
    """A part in a bin. `poses` (bodies, 4, 4) transform each of its rigid bodies from its frame to the base frame."""

    part: BinPart
    poses: np.ndarray

    @classmethod
    def from_pose(cls, part: BinPart, T_base_part: np.ndarray) -> BinItem:
        """Place `part`, undeformed, at `T_base_part`."""
        return cls(part, np.repeat(T_base_part[None], part.body_count, axis=0))

    @property
    def scene_object(self) -> SceneObject:
        """The part for rendering, in the base frame."""
        return self.part.build_scene_object(self.poses)

    @property
    def points(self) -> np.ndarray:
        """Its vertices (N, 3) in the base frame."""
        return self.scene_object.outline.reshape(-1, 3)

    def compute_footprint(self) -> np.ndarray:
        """Return points (N, 3) of a 1 mm grid on z = 0 that sample the area under it."""
        steps = RIGID_FOOTPRINT_SUBDIVISIONS if self.part.body_count == 1 else 1
        weights = np.array([(a, b, steps - a - b) for a in range(steps + 1) for b in range(steps + 1 - a)]) / steps
        samples = (weights @ self.scene_object.outline[..., :2]).reshape(-1, 2)
        cells = np.unique((samples / MM).round() @ (1, 1j))  # faster than unique rows
        return np.column_stack([cells.real, cells.imag, 0 * cells.real]) * MM


@dataclass(frozen=True)
class FilledBin:
    """A carrier with its `items`, on a `table`.

    `slabs` are the low and high corners (5, 2, 3) of its floor and walls. They and its `surface` are in its own frame.
    """

    T_base_bin: np.ndarray
    slabs: np.ndarray
    surface: RenderSurface
    table: RenderSurface
    items: list[BinItem]

    def list_objects(self) -> list[SceneObject]:
        """Return its items and then the carrier, in the base frame."""
        carrier = SceneObject.from_surfaces([self.surface.transform(self.T_base_bin)])
        return [*(item.scene_object for item in self.items), carrier]


def sample_filled_bin(
    settings: FillingSettings, work_area: np.ndarray, textures: TextureLibrary, rng: np.random.Generator
) -> FilledBin:
    """Return one of `CARRIERS` in a random colour, within the low and high corners `work_area` (2, 2).

    Objects that do not fit into it are left out. Raises `InputError` if no carrier fits into `work_area`.
    """
    size, T_base_bin = _sample_carrier(work_area, rng)
    slabs = _make_slabs(size)
    surface = make_boxes(slabs.mean(axis=1), np.ptp(slabs, axis=1), sample_colour(rng, 0.5), (0.5, 0.5), rng)
    surface = replace(surface, texture=textures.sample_texture(rng, "plaster", "plaster", "concrete"), gloss=0.3)
    part_count = rng.integers(*settings.count, endpoint=True)
    distractor_count = rng.integers(*settings.distractors, endpoint=True)
    parts = [PART_FACTORIES[name](rng) for name in rng.choice(settings.parts, part_count)]
    parts += [make_distractor(textures, rng) for _ in range(distractor_count)]
    gap = settings.gap_mm * MM
    T_base_floor = T_base_bin @ make_transform((0, 0, FLOOR_THICKNESS))
    items = [
        BinItem.from_pose(part, T_base_floor @ T_floor_part)
        for part, T_floor_part in scatter_parts(parts, size[:2] / 2 - WALL_THICKNESS - gap, gap, rng)
    ]
    table = sample_table_top(textures, rng, "concrete", "plaster", "wood", "tiles")
    return FilledBin(T_base_bin, slabs, surface, table, items)


def scatter_parts(
    parts: Sequence[BinPart],
    half_extents: np.ndarray,
    gap: float,
    rng: np.random.Generator,
    central_part: BinPart | None = None,
) -> list[tuple[BinPart, np.ndarray]]:
    """Return those of `parts` that fit, each with a random pose on z = 0 within `half_extents` (2,) of the origin.

    They keep `gap` metres from each other, and from any `central_part` that lies at the origin.
    """
    placements = []
    occupied = _compute_local_footprint(central_part) if central_part else np.full((1, 3), 1e3)  # a tree needs a point
    for part in parts:
        footprint = _compute_local_footprint(part)
        tree = KDTree(occupied)
        for _ in range(MAX_PLACEMENT_ATTEMPTS):
            pose = make_transform((*rng.uniform(-half_extents, half_extents), 0), (0, 0, rng.uniform(0, 2 * np.pi)))
            points = transform_points(pose, footprint)
            if np.all(np.abs(points[:, :2]) < half_extents) and tree.query(points)[0].min() > max(gap, MIN_GAP):
                placements.append((part, pose))
                occupied = np.vstack([occupied, points])
                break
    return placements


def _compute_local_footprint(part: BinPart) -> np.ndarray:
    return BinItem.from_pose(part, np.eye(4)).compute_footprint()


def _sample_carrier(work_area: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a carrier's size (3,) and its `T_base_bin`."""
    for _ in range(MAX_PLACEMENT_ATTEMPTS):
        size = CARRIERS[rng.choice(len(CARRIERS))]
        rotation = make_transform(rpy=(0, 0, rng.uniform(0, np.pi)))
        clearance = np.ptp(work_area, axis=0) - np.abs(rotation[:2, :2]) @ size[:2]
        if np.all(clearance > 0):
            x, y = work_area.mean(axis=0) + clearance * rng.uniform(-0.5, 0.5, 2)
            return size, make_transform((x, y, 0)) @ rotation
    width_mm, depth_mm = np.ptp(work_area, axis=0) / MM
    raise InputError(
        f"No bin fits into cell.work_area of {width_mm:.0f} by {depth_mm:.0f} mm; the twin's smallest is 400 by 300 mm"
    )


def _make_slabs(size: np.ndarray) -> np.ndarray:
    x, y = size[:2] / 2
    walls = [
        ((-x, -y), (WALL_THICKNESS - x, y)),
        ((x - WALL_THICKNESS, -y), (x, y)),
        ((-x, -y), (x, WALL_THICKNESS - y)),
        ((-x, y - WALL_THICKNESS), (x, y)),
    ]
    floor = ((-x, -y, 0), (x, y, FLOOR_THICKNESS))
    return np.array([floor, *(((*low, FLOOR_THICKNESS), (*high, size[2])) for low, high in walls)])
