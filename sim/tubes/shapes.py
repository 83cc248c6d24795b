"""The geometry of tubes and racks, in metres. Both stand on z = 0 of their own frame, centred on its z axis."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import trimesh
from scipy import ndimage

from ...shared.errors import InputError
from ...shared.geometry.camera import Camera
from ...shared.geometry.transforms import make_look_at_pose
from ...shared.runtime.settings import MM
from ...shared.tubes.objects import Cap, Rack, Tube, load_mesh
from ..model.depth_buffer import DepthBuffer
from ..model.surfaces import REFLECTANCE, ScanSurface, make_box_mesh

CAP_BEVEL = 0.7 * MM
RIB_DEPTH = 0.4 * MM
SHELF_THICKNESS = 6 * MM
CLEAR_BODY_COLOUR = (95, 95, 95)
OPAQUE_BODY_COLOUR = (225, 225, 220)

# A rack's mesh is searched for holes in a nearly orthographic view from above.
HOLE_VIEW_DISTANCE = 20.0
HOLE_VIEW_PIXEL_SIZE = 0.25 * MM
HOLE_VIEW_PADDING_PX = 8
MIN_HOLE_DEPTH = 15 * MM
MIN_HOLE_RADIUS = 2.5 * MM


@dataclass(frozen=True)
class TubeShape:
    """One tube of the class `name`, whose surfaces may differ slightly from its `nominal` description."""

    name: str
    nominal: Tube
    cap: ScanSurface
    body: ScanSurface

    @classmethod
    def from_settings(cls, name: str, tube: Tube) -> TubeShape:
        """Build a tube from its mesh, or else from its dimensions."""
        rim_height = (tube.length_mm - tube.cap.height_mm) * MM
        if tube.mesh:
            mesh = load_mesh(tube.mesh, tube.mesh_unit)
            cap = ScanSurface.from_mesh(_slice_mesh(mesh, rim_height, 1), tube.cap.colour, tube.cap.gloss)
            body_mesh = _slice_mesh(mesh, rim_height, -1)
        else:
            cap = _build_cap(tube.cap, rim_height)
            body_mesh = _build_body(tube.diameter_mm * MM / 2, rim_height)
        if tube.clear:
            return cls(name, tube, cap, ScanSurface.from_mesh(body_mesh, CLEAR_BODY_COLOUR, gloss=0.8, shininess=120))
        return cls(name, tube, cap, ScanSurface.from_mesh(body_mesh, OPAQUE_BODY_COLOUR))

    @property
    def length(self) -> float:
        """Its length with the cap, in metres."""
        return self.nominal.length_mm * MM

    def sample_variant(self, width_std: float, reflectance_std: float, rng: np.random.Generator) -> TubeShape:
        """Return a copy whose cap's width and reflectance vary by the given relative standard deviations."""
        width_scale = 1 + np.clip(rng.normal(0, width_std), -2 * width_std, 2 * width_std)
        materials = self.cap.materials.copy()
        materials[:, REFLECTANCE] *= rng.lognormal(0, reflectance_std)
        cap = self.cap.transform(np.diag([width_scale, width_scale, 1, 1]))
        return replace(self, cap=replace(cap, materials=materials))


@dataclass(frozen=True)
class RackShape:
    """A rack's geometry."""

    mesh: trimesh.Trimesh
    surface: ScanSurface
    holes: np.ndarray
    """The centres (N, 3) of the holes' floors."""
    opening: float
    """The width of the narrowest hole."""
    collision_boxes: np.ndarray
    """Low and high corners (N, 2, 3). It is empty for a user's mesh, which collides as it is."""

    @classmethod
    def from_settings(cls, rack: Rack) -> RackShape:
        """Build a rack from its mesh, or else from its dimensions. Raises `InputError` if a mesh has no holes."""
        if rack.mesh:
            mesh = load_mesh(rack.mesh, rack.mesh_unit)
            collision_boxes = np.empty((0, 2, 3))
            holes, opening = _find_holes(mesh)
            if not len(holes):
                raise InputError(f"{rack.mesh} shows no holes from above; export it standing, with z up")
        else:
            mesh, holes, collision_boxes = _build_grid_rack(rack)
            opening = min(rack.opening_mm) * MM
        surface = ScanSurface.from_mesh(mesh, rack.colour, gloss=0.25, shininess=40)
        return cls(mesh, surface, holes, opening, collision_boxes)


def _slice_mesh(mesh: trimesh.Trimesh, height: float, side: int) -> trimesh.Trimesh:
    """Return the part of `mesh` above `height` if `side` is 1, or below it if `side` is -1."""
    normal = np.array([0.0, 0, side])
    origin = np.array([0, 0, height - 1e-6])
    return trimesh.Trimesh(*trimesh.intersections.slice_faces_plane(mesh.vertices, mesh.faces, normal, origin)[:2])


def _build_body(radius: float, height: float) -> trimesh.Trimesh:
    """Return a cylinder with a hemispherical bottom and an open top."""
    angles = np.linspace(0, np.pi / 2, 4)
    profile = [*zip(radius * np.sin(angles), radius * (1 - np.cos(angles)), strict=True), (radius, height)]
    return trimesh.creation.revolve(profile, sections=20)


def _build_cap(cap: Cap, rim_height: float) -> ScanSurface:
    """Return a cap with its ribs, bevel, recess and ring, whose lower rim is at `rim_height`."""
    radius = cap.diameter_mm * MM / 2
    top = rim_height + cap.height_mm * MM
    side_profile = [(0, rim_height), (radius, rim_height), (radius, top - CAP_BEVEL)]
    side = trimesh.creation.revolve(side_profile, sections=2 * cap.ribs or 40)
    if cap.ribs:
        is_groove = np.rint(np.arctan2(side.vertices[:, 1], side.vertices[:, 0]) / np.pi * cap.ribs) % 2 == 1
        side.vertices[is_groove, :2] *= 1 - RIB_DEPTH / radius

    recess_radius = cap.recess_diameter_mm * MM / 2
    recess_floor = top - cap.recess_depth_mm * MM
    ring_inner_radius = cap.ring.inner_mm * MM / 2 if cap.ring else 0
    ring_outer_radius = cap.ring.outer_mm * MM / 2 if cap.ring else 0
    profile = [(radius, top - CAP_BEVEL)]
    for step_radius in sorted(
        {radius - CAP_BEVEL, recess_radius, ring_inner_radius, ring_outer_radius, 0}, reverse=True
    ):
        if step_radius == recess_radius > 0:
            profile += [(step_radius, top), (step_radius, recess_floor)]
        else:
            profile.append((step_radius, recess_floor if step_radius < recess_radius else top))

    surfaces = [ScanSurface.from_mesh(side, cap.colour, cap.gloss)]
    for start, end in pairwise(profile):
        is_within_ring = ring_inner_radius <= end[0] < start[0] <= ring_outer_radius
        colour = cap.ring.colour if cap.ring and is_within_ring else cap.colour
        surfaces.append(ScanSurface.from_mesh(trimesh.creation.revolve([start, end], sections=32), colour, cap.gloss))
    return ScanSurface.concatenate(surfaces)


def _build_grid_rack(rack: Rack) -> tuple[trimesh.Trimesh, np.ndarray, np.ndarray]:
    """Return the mesh, holes and collision boxes of three shelves of square holes on posts.

    Tubes collide with it as if its dividers were of full height.
    """
    size = np.multiply(rack.size_mm, MM)
    low = size * (-0.5, -0.5, 0)
    high = size * (0.5, 0.5, 1)
    hole_centres = []
    divider_spans = []
    dividers = []
    for axis, count in enumerate((rack.columns, rack.rows)):
        centres = (np.arange(count) - (count - 1) / 2) * rack.pitch_mm[axis] * MM
        half_opening = rack.opening_mm[axis] * MM / 2
        spans = np.column_stack([[low[axis], *(centres + half_opening)], [*(centres - half_opening), high[axis]]])
        hole_centres.append(centres)
        divider_spans.append(spans)
        for span in spans:
            divider = np.array([low, high])
            divider[:, axis] = span
            dividers.append(divider)

    height = size[2]
    floor_height = rack.floor_mm * MM
    floor = np.array([low, (*high[:2], floor_height)])
    shelf_spans = [
        (floor_height, floor_height + SHELF_THICKNESS),
        (height / 2 - SHELF_THICKNESS / 4, height / 2 + SHELF_THICKNESS / 4),
        (height - SHELF_THICKNESS, height),
    ]
    shelves = [np.column_stack([divider[:, :2], z_span]) for divider in dividers for z_span in shelf_spans]
    posts = [
        np.column_stack([x_span, y_span, (0, height - SHELF_THICKNESS)])
        for column, x_span in enumerate(divider_spans[0])
        for row, y_span in enumerate(divider_spans[1])
        if column in (0, rack.columns) or row in (0, rack.rows)
    ]
    mesh = trimesh.util.concatenate([make_box_mesh(*corners) for corners in (floor, *shelves, *posts)])
    holes = np.array([(x, y, floor_height) for x in hole_centres[0] for y in hole_centres[1]])
    return mesh, holes, np.array([floor, *dividers])  # type: ignore


def _find_holes(mesh: trimesh.Trimesh) -> tuple[np.ndarray, float]:
    """Return the centres (N, 3) of the floors of the pits in a view from above, and the width of the narrowest."""
    width, height = (mesh.extents[:2] / HOLE_VIEW_PIXEL_SIZE).astype(int) + HOLE_VIEW_PADDING_PX
    focal_length = HOLE_VIEW_DISTANCE / HOLE_VIEW_PIXEL_SIZE
    camera = Camera(width, height, focal_length, focal_length, (width - 1) / 2, (height - 1) / 2)
    buffer = DepthBuffer(camera, make_look_at_pose((0, 0, HOLE_VIEW_DISTANCE), (0, 0, 0), (0, -1, 0)))
    buffer.draw(np.asarray(mesh.triangles, np.float32))
    heights = np.maximum(HOLE_VIEW_DISTANCE - 1 / np.maximum(buffer.inverse_depth, 1e-3), 0)

    is_deep = heights < mesh.extents[2] - min(MIN_HOLE_DEPTH, mesh.extents[2] / 2)
    components, component_count = ndimage.label(is_deep)  # type: ignore
    clearance = np.asarray(ndimage.distance_transform_edt(is_deep)) * HOLE_VIEW_PIXEL_SIZE
    outside_id = components[0, 0]
    radii = {index: clearance[components == index].max() for index in range(1, component_count + 1)}
    hole_ids = [index for index, radius in radii.items() if index != outside_id and radius > MIN_HOLE_RADIUS]

    rows, columns = np.reshape(ndimage.center_of_mass(is_deep, components, hole_ids), (-1, 2)).T
    floors = heights[np.rint(rows).astype(int), np.rint(columns).astype(int)]
    x = (columns - camera.cx) * HOLE_VIEW_PIXEL_SIZE
    y = (camera.cy - rows) * HOLE_VIEW_PIXEL_SIZE
    return np.column_stack([x, y, floors]), 2 * min((radii[index] for index in hole_ids), default=0)
