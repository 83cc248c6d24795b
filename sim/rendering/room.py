"""Random surroundings for objects about 1 unit long: a floor, walls, furniture and clutter."""

from dataclasses import replace

import numpy as np

from ...shared.geometry.transforms import make_transform
from .materials import TextureLibrary, sample_colour, sample_wood_colour
from .primitives import UNIT_BOX, compute_flat_normals, make_boxes, make_convex_solid, project_uv, sample_convex_points
from .scene import RenderSurface, SceneObject

FLOOR_TEXTURES = ("concrete", "concrete", "tiles", "tiles", "stones", "plaster", "wood", "clutter")
WALL_TEXTURES = ("plaster", "plaster", "concrete", "tiles", "clutter", "clutter")
HALF_ROOM_SIZE = 60  # the distance to the floor's edge, and the height of the walls
POSITIVE_X_FACE, NEGATIVE_X_FACE, POSITIVE_Z_FACE = 0, 1, 4  # of `UNIT_BOX`
POLE_PROBABILITY = 0.25
POLE_SCALE = (0.2, 0.2, 5)
RAISED_FURNITURE_PROBABILITY = 0.3
FENCE_PROBABILITY = 0.3
PANEL_THICKNESS = 0.03


def sample_surroundings(
    bounds: np.ndarray, obstruction_count: int, textures: TextureLibrary, rng: np.random.Generator
) -> tuple[list[SceneObject], list[RenderSurface]]:
    """Return a room around `bounds` (2, 3): the objects that may occlude, and the walls and floor, which cannot.

    `obstruction_count` clutter objects stand close to `bounds`, and up to five more further away.
    """
    centre = (*bounds.mean(axis=0)[:2], 0)
    radius = float(np.linalg.norm(np.ptp(bounds, axis=0)[:2])) / 2
    wood, *other_textures = [textures.sample_texture(rng, kind) for kind in ("wood", "concrete", "clutter")]
    yaw = rng.choice([0, rng.uniform(0, np.pi)])
    template = _make_cube_face(POSITIVE_X_FACE, 1, 1)
    wall_materials = [textures.apply_random_texture(template, rng, *WALL_TEXTURES) for _ in range(2)]
    objects = []
    walls = []
    for side in range(4):
        distance = radius + (0.6 + 5 * rng.random() ** 2)
        T_base_side = make_transform(centre, (0, 0, yaw + side * np.pi / 2))
        face = _make_cube_face(NEGATIVE_X_FACE, HALF_ROOM_SIZE, rng.uniform(1.5, 6))
        face = face.transform(make_transform((distance + HALF_ROOM_SIZE, 0, 0)))
        wall = replace(wall_materials[rng.integers(2)], corners=face.corners, normals=face.normals, uv=face.uv)
        walls.append(wall.transform(T_base_side))
        for _ in range(rng.integers(5)):
            T_side_furniture = make_transform((distance, rng.uniform(-1, 1) * distance, 0))
            furniture = _sample_furniture([wood, *other_textures], rng)
            objects.append(SceneObject.from_surfaces([furniture.transform(T_base_side @ T_side_furniture)]))
    for index in range(obstruction_count + rng.integers(6)):
        size = rng.uniform(0.15, 0.8)
        azimuth = rng.uniform(0, 2 * np.pi)
        distance = radius + size / 2 + rng.uniform(0, 0.4 if index < obstruction_count else 2.5)
        points = sample_convex_points(size, rng) * (POLE_SCALE if rng.random() < POLE_PROBABILITY else 1)
        T_base_ray = make_transform(centre, (0, 0, azimuth))
        T_ray_object = make_transform((distance, 0, 0), (0, 0, rng.uniform(0, np.pi)))
        surface = sample_clutter_surface(points, other_textures, rng)
        objects.append(SceneObject.from_surfaces([surface.transform(T_base_ray @ T_ray_object)]))
    return objects, [*walls, sample_floor(yaw, textures, rng)]


def sample_floor(yaw: float, textures: TextureLibrary, rng: np.random.Generator) -> RenderSurface:
    """Return the plane z = 0 with a random texture, rotated by `yaw` radians."""
    face = _make_cube_face(POSITIVE_Z_FACE, HALF_ROOM_SIZE, rng.uniform(0.8, 4))
    face = face.transform(make_transform((0, 0, -HALF_ROOM_SIZE), (0, 0, yaw)))
    return textures.apply_random_texture(face, rng, *FLOOR_TEXTURES)


def sample_table_top(textures: TextureLibrary, rng: np.random.Generator, *kinds: str) -> RenderSurface:
    """Return a 6 m square table at z = 0, for a scene in metres, with a texture of one of `kinds`."""
    return textures.apply_random_texture(make_boxes((0, 0, -0.5), (6, 6, 1), 1, (0.4, 0.4), rng), rng, *kinds)


def sample_clutter_surface(points: np.ndarray, textures: list[np.ndarray], rng: np.random.Generator) -> RenderSurface:
    """Return the convex hull of `points` (N, 3) in a random colour and finish, with one of `textures`."""
    solid = make_convex_solid(points, sample_colour(rng, 0.4), np.ptp(points, axis=0).max() * rng.uniform(1, 3))
    return replace(
        solid, texture=textures[rng.integers(len(textures))], gloss=rng.random(), is_metal=rng.random() < 0.2
    )


def _make_cube_face(face_index: int, half_size: float, texture_size: float) -> RenderSurface:
    """Return one face of a cube. It is invisible from behind, so that a camera may stand outside the room."""
    corners = UNIT_BOX[2 * face_index : 2 * face_index + 2] * 2 * half_size
    normals = compute_flat_normals(corners)
    return RenderSurface(corners, normals, project_uv(corners, normals) / texture_size, np.ones(3), is_one_sided=True)


def _sample_furniture(textures: list[np.ndarray], rng: np.random.Generator) -> RenderSurface:
    """Return a door, a cupboard, shelves or a fence, against a wall at x = 0.

    The first of `textures` is wood, which makes hard negatives for pallets.
    """
    depth, width, height = rng.uniform((0.02, 0.3, 0.1), (0.5, 2.5, 2.5))
    bottom = rng.uniform(0, 2) * (rng.random() < RAISED_FURNITURE_PROBABILITY)
    column_count, row_count = rng.integers(1, (5, 4)).tolist()
    texture_index = rng.integers(len(textures))
    sample_tint = sample_wood_colour if texture_index == 0 else sample_colour
    cell_size = np.array([width / column_count, height / row_count])
    y, z = (np.indices((column_count, row_count)).reshape(2, -1) + 0.5) * cell_size[:, None]
    panel_count = len(y)
    panel_centres = np.column_stack([np.full(panel_count, -depth), y - width / 2, z + bottom])
    panel_size = (PANEL_THICKNESS, *(cell_size * rng.uniform(0.7, 0.98)))
    frame_tint = sample_tint(rng)
    panel_tint = frame_tint * rng.uniform(0.7, 1.2) if rng.random() < 0.6 else sample_tint(rng)
    if rng.random() < FENCE_PROBABILITY:
        centres, sizes = _sample_fence(depth, width, height, rng)
        tints = frame_tint
    else:
        centres = [(-depth / 2, 0, bottom + height / 2), *panel_centres]
        sizes = [(depth, width, height), *[panel_size] * panel_count]
        tints = [frame_tint, *[panel_tint] * panel_count]
    surface = make_boxes(centres, sizes, tints, (2, 1), rng)
    return replace(surface, texture=textures[texture_index], gloss=rng.random() ** 2)


def _sample_fence(depth: float, width: float, height: float, rng: np.random.Generator) -> tuple[list, list]:
    """Return the centres and sizes of posts and rails. With up to three posts, the rails are shelves."""
    post_count = rng.choice([2, 3, int(rng.integers(4, 16))])
    rail_count = rng.integers(1, 6)
    thickness = rng.uniform(0.015, 0.05)
    centres = [(-depth, y, height / 2) for y in np.linspace(-0.5, 0.5, post_count) * width]
    centres += [(-depth, 0, z) for z in np.linspace(1, 0.15, rail_count) * height]
    rail_depth = thickness if post_count > 3 else depth
    return centres, [(thickness, thickness, height)] * post_count + [(rail_depth, width, thickness)] * rail_count
