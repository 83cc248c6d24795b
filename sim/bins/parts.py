"""The objects in the twin's bins: the five classes of the industrial cut-and-paste paper, and distractors."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.spatial import Delaunay

from ...shared.geometry.shapes import make_box_corners, make_prism_corners
from ...shared.runtime.settings import MM
from ..rendering.materials import TextureLibrary, sample_colour
from ..rendering.primitives import (
    compute_flat_normals,
    make_convex_solid,
    make_grid_surface,
    project_uv,
    sample_convex_points,
)
from ..rendering.room import sample_clutter_surface
from ..rendering.scene import RenderSurface, SceneObject

SEGMENT_LENGTH = 16 * MM  # of a flexible part, between two joints
RINGS_PER_SEGMENT = 3
RING_SIDE_COUNT = 10
END_RADIUS_RATIO = 0.01
CABLE_DENSITY = 2000  # kg/m³
HOSE_DENSITY = 700

STEEL = (0.8, 0.8, 0.82)
ALUMINIUM = (0.88, 0.89, 0.92)
BRASS = (0.85, 0.7, 0.3)
BLACK = (0.16, 0.16, 0.17)
CIRCUIT_BOARD_GREEN = (0.1, 0.5, 0.25)
HOSE_COLOURS = ((0.1, 0.45, 0.9), (0.1, 0.45, 0.9), (0.15, 0.15, 0.16), (0.7, 0.72, 0.75))


@dataclass(frozen=True)
class RigidPart:
    """A part that lies on z = 0 of its frame, and collides as its convex `hulls`. A distractor has no `name`."""

    name: str | None
    surfaces: list[RenderSurface]
    hulls: list[np.ndarray]
    mass_kg: float
    body_count = 1

    def build_scene_object(self, poses: np.ndarray) -> SceneObject:
        """Return it for rendering, at the one pose in `poses` (1, 4, 4)."""
        return SceneObject.from_surfaces(self.surfaces, self.name).transform(poses[0])


@dataclass(frozen=True)
class FlexiblePart:
    """A chain of rigid segments between `nodes` (N, 3). A joint bends plastically above `yield_moment`, in N·m."""

    name: str
    nodes: np.ndarray
    radius: float
    colour: np.ndarray
    gloss: float
    mass_kg: float
    yield_moment: float

    @property
    def body_count(self) -> int:
        """The number of its segments."""
        return len(self.nodes) - 1

    def build_scene_object(self, poses: np.ndarray) -> SceneObject:
        """Return it for rendering as a smooth tube, with each segment displaced by its entry of `poses`."""
        poses = poses[[*range(self.body_count), -1]]
        nodes = np.einsum("nij,nj->ni", poses[:, :3, :3], self.nodes) + poses[:, :3, 3]
        node_indices = np.arange(len(nodes))
        # Each end has a second ring with almost no radius, which closes it.
        parameters = np.pad(np.linspace(0, self.body_count, RINGS_PER_SEGMENT * self.body_count), 1, "edge")
        radius_ratios = np.pad(np.ones(len(parameters) - 2), 1, constant_values=END_RADIUS_RATIO)
        centre_line = CubicSpline(node_indices, nodes)
        normals = CubicSpline(node_indices, poses[:, :3, 2])(parameters)
        binormals = np.cross(centre_line(parameters, 1), normals)
        binormals /= np.linalg.norm(binormals, axis=1, keepdims=True)
        angles = np.linspace(0, 2 * np.pi, RING_SIDE_COUNT + 1)[:, None]
        rings = (np.cos(angles) * binormals[:, None] + np.sin(angles) * normals[:, None]) * radius_ratios[:, None, None]
        surface = make_grid_surface((centre_line(parameters)[:, None] + self.radius * rings).swapaxes(0, 1))
        return SceneObject.from_surfaces([replace(surface, tint=self.colour, gloss=self.gloss)], self.name)


BinPart = RigidPart | FlexiblePart


def make_cylinder(rng: np.random.Generator) -> RigidPart:
    """Return a pneumatic cylinder: a round barrel of 32 mm between two square ends, and its rod."""
    barrel = _make_rod(16, -31, 31, 18)
    piston_rod = _make_rod(5, 45, 70, 18)
    ends = [_make_block((x, -18, 0), (x + 14, 18, 36)) for x in (-45, 31)]
    ports = [(make_prism_corners(3, 36, 36.4) + np.array([x, 0, 0])) * MM for x in (-38, 38)]
    surfaces = [
        _make_surface(barrel, ALUMINIUM, is_metal=True),
        _make_surface(piston_rod, STEEL, is_metal=True),
        *(_make_surface(end, BLACK) for end in ends),
        *(_make_surface(port, BRASS, is_metal=True) for port in ports),
    ]
    return RigidPart("cylinder", surfaces, [barrel, piston_rod, *ends], mass_kg=0.16)


def make_plate(rng: np.random.Generator) -> RigidPart:
    """Return a milled aluminium plate of 90 × 50 × 6 mm, with four holes and a central bore on which no cup seals."""
    thickness_mm = 6
    side_count = 16
    outline = np.array([(-45, -25), (45, -25), (45, 25), (-45, 25)])
    holes = [(x, y, 3.3) for x in (-37, 37) for y in (-17, 17)] + [(10, 0, 6)]  # x, y and radius
    rims = [make_prism_corners(radius, 0, 0, side_count)[:side_count, :2] + (x, y) for x, y, radius in holes]
    vertices = np.vstack([outline, *rims])
    # A triangle whose three vertices are on one rim lies inside that hole.
    rim_ids = np.concatenate([-1 - np.arange(len(outline)), np.repeat(np.arange(len(rims)), side_count)])
    triangles = vertices[[simplex for simplex in Delaunay(vertices).simplices if np.ptp(rim_ids[simplex])]]
    faces = [np.insert(triangles, 2, thickness_mm, axis=2), np.insert(triangles[:, ::-1], 2, 0, axis=2)]
    for ring in (outline, *(rim[::-1] for rim in rims)):
        closed_ring = np.vstack([ring, ring[:1]])
        wall = np.stack([np.insert(closed_ring, 2, z, axis=1) for z in (0, thickness_mm)], axis=1)
        faces.append(make_grid_surface(wall).corners)
    corners = np.concatenate(faces) * MM
    normals = compute_flat_normals(corners)
    surface = RenderSurface(
        corners, normals, project_uv(corners, normals), np.array(ALUMINIUM), gloss=0.5, is_metal=True
    )
    return RigidPart("plate", [surface], [_make_block((-45, -25, 0), (45, 25, thickness_mm))], mass_kg=0.07)


def make_usb_drive(rng: np.random.Generator) -> RigidPart:
    """Return a flash drive's bare board, 44 mm long, with a chip on each side."""
    plug = _make_block((8, -6, 0), (22, 6, 4.5))
    board = _make_block((-22, -7, 1.4), (8, 7, 2.6))
    memory = _make_block((-19, -5.5, 0), (-4, 5.5, 3.8))
    controller = _make_block((-1, -3, 2.6), (5, 3, 3.5))
    latch_holes = [_make_block((15, y, 4), (17, y + 2.2, 4.55)) for y in (-4.2, 2)]
    surfaces = [
        _make_surface(plug, STEEL, is_metal=True),
        _make_surface(board, CIRCUIT_BOARD_GREEN),
        *(_make_surface(block, BLACK) for block in (memory, controller, *latch_holes)),
    ]
    return RigidPart("usb", surfaces, [plug, board, memory], mass_kg=0.005)


def make_cable(rng: np.random.Generator) -> FlexiblePart:
    """Return a random cable, 4 to 8 mm thick and 200 to 350 mm long, in any colour."""
    radius = rng.uniform(2, 4) * MM
    length = rng.uniform(200, 350) * MM
    colour = sample_colour(rng, 0.4).clip(0, 1)
    nodes = _sample_centre_line(length, radius, 35 * MM, rng)
    mass_kg = CABLE_DENSITY * np.pi * radius**2 * length
    yield_moment = 0.004 * (radius / 0.003) ** 3  # it grows with the section modulus
    return FlexiblePart("cable", nodes, radius, colour, gloss=0.3, mass_kg=mass_kg, yield_moment=yield_moment)


def make_hose(rng: np.random.Generator) -> FlexiblePart:
    """Return a random pneumatic hose, 6 to 12 mm thick and 150 to 300 mm long, glossy and stiff."""
    radius = rng.uniform(3, 6) * MM
    length = rng.uniform(150, 300) * MM
    colour = rng.choice(HOSE_COLOURS) * rng.uniform(0.85, 1.1)
    nodes = _sample_centre_line(length, radius, 90 * MM, rng)
    mass_kg = HOSE_DENSITY * np.pi * radius**2 * length
    return FlexiblePart("hose", nodes, radius, colour, gloss=0.8, mass_kg=mass_kg, yield_moment=0.03)


def make_distractor(textures: TextureLibrary, rng: np.random.Generator) -> RigidPart:
    """Return a random convex solid of 25 to 90 mm, in any colour and finish."""
    points = sample_convex_points(rng.uniform(25, 90) * MM, rng)
    points = points[:, np.argsort(-np.ptp(points, axis=0))]  # its shortest extent becomes z, so that it lies flat
    points[:, 2] -= points[:, 2].min()
    images = [textures.sample_texture(rng, kind) for kind in ("plaster", "concrete", "clutter")]
    return RigidPart(None, [sample_clutter_surface(points, images, rng)], [points], mass_kg=0.05)


PART_FACTORIES: dict[str, Callable[[np.random.Generator], BinPart]] = {
    "cable": make_cable,
    "cylinder": make_cylinder,
    "hose": make_hose,
    "plate": make_plate,
    "usb": make_usb_drive,
}


def _make_surface(points: np.ndarray, tint: ArrayLike, *, is_metal: bool = False) -> RenderSurface:
    return replace(make_convex_solid(points, tint, 1), gloss=0.6 if is_metal else 0.3, is_metal=is_metal)


def _make_block(low_mm: ArrayLike, high_mm: ArrayLike) -> np.ndarray:
    return make_box_corners(low_mm, high_mm) * MM


def _make_rod(radius_mm: float, start_mm: float, end_mm: float, height_mm: float) -> np.ndarray:
    """Return the vertices, in metres, of a cylinder along x whose axis is at `height_mm`."""
    return (make_prism_corners(radius_mm, start_mm, end_mm, 32)[:, ::-1] + (0, 0, height_mm)) * MM


def _sample_centre_line(length: float, height: float, min_bend_radius: float, rng: np.random.Generator) -> np.ndarray:
    """Return the nodes (N, 3) of a random planar curve at `height`, centred on the z axis."""
    segment_count = round(length / SEGMENT_LENGTH)
    curvature = CubicSpline(np.linspace(0, segment_count, 5), rng.uniform(-1, 1, 5))
    headings = np.cumsum(curvature(np.arange(segment_count)).clip(-1, 1)) * SEGMENT_LENGTH / min_bend_radius
    nodes = np.cumsum([(0, 0), *np.column_stack([np.cos(headings), np.sin(headings)]) * SEGMENT_LENGTH], axis=0)
    return np.insert(nodes - nodes.mean(axis=0), 2, height, axis=1)
