"""The rasterising scanner against Embree's ray casting."""

from typing import NamedTuple

import numpy as np
import pytest
import trimesh
from inhand.shared.cell import Capture
from inhand.shared.geometry.shapes import make_box_corners
from inhand.shared.geometry.transforms import transform_points
from inhand.shared.runtime.rng import derive_rng
from inhand.sim.model.surfaces import ScanSurface
from inhand.sim.tubes.rack_simulation import RackSimulation
from inhand.sim.tubes.scenes import place_random_rack
from inhand.sim.tubes.twin import TubeTwin
from scipy import ndimage
from support.truth import load_setup

RACK_SURROUNDINGS = make_box_corners((-0.14, -0.1, 0), (0.14, 0.1, 0.11))


class ReferenceScan(NamedTuple):
    """A capture, its `crop` around the rack at `offset` (x, y), and images of what rays find in that crop."""

    capture: Capture
    true_labels: list
    crop: Capture
    offset: tuple[int, int]
    depth: np.ndarray
    instance_ids: np.ndarray
    is_behind_glass: np.ndarray
    is_shadowed: np.ndarray


def cast_rays(surface, origin, directions):
    """Return the distance along each ray to its first hit, and the index of that triangle."""
    vertices = surface.corners.reshape(-1, 3)
    mesh = trimesh.Trimesh(vertices, np.arange(len(vertices)).reshape(-1, 3), process=False)
    origins = np.broadcast_to(origin, directions.shape)
    triangles, rays, hits = mesh.ray.intersects_id(origins, directions, multiple_hits=False, return_locations=True)
    distances = np.full(len(directions), np.inf)
    distances[rays] = np.linalg.norm(hits - origin, axis=1)
    triangle_indices = np.full(len(directions), -1)
    triangle_indices[rays] = triangles
    return distances, triangle_indices


@pytest.fixture(scope="module")
def scan():
    """A full-resolution scan of a filled rack."""
    twin = TubeTwin(load_setup("sensor=phoxi_full"), seed=1)
    world = twin.world
    place_random_rack(world, RackSimulation(world.rack), derive_rng(1, "scan"))
    capture = twin.scanner.capture()
    moving, transparent = world.build_moving_surfaces()
    opaque = ScanSurface.concatenate([world.build_static_surface(), moving])
    T_base_cam = world.calibration.T_base_cam
    T_cam_rack = np.linalg.inv(T_base_cam) @ world.T_base_rack
    rows, columns = capture.camera.get_bounding_slices(transform_points(T_cam_rack, RACK_SURROUNDINGS))
    crop = capture.crop(rows, columns)
    shape = crop.depth.shape

    camera_position = T_base_cam[:3, 3]
    rays = crop.camera.unproject(np.ones(shape)).reshape(-1, 3) @ T_base_cam[:3, :3].T
    distances, triangle_indices = cast_rays(opaque, camera_position, rays)
    depth = distances / np.linalg.norm(rays, axis=1)
    projector_position = world.calibration.T_base_projector[:3, 3]
    light_rays = camera_position + rays * depth[:, None] - projector_position
    light_distances, _ = cast_rays(opaque, projector_position, light_rays)
    return ReferenceScan(
        capture=capture,
        true_labels=twin.scanner.compute_true_labels(),
        crop=crop,
        offset=(columns.start, rows.start),
        depth=depth.reshape(shape),
        instance_ids=opaque.labels[triangle_indices].reshape(shape),
        is_behind_glass=(cast_rays(transparent, camera_position, rays)[0] < distances).reshape(shape),
        is_shadowed=(light_distances < np.linalg.norm(light_rays, axis=1) - 0.003).reshape(shape),
    )


def test_capture_without_binning_has_native_size(scan):
    assert scan.capture.raw.shape == scan.capture.depth.shape == (1544, 2064)


def test_capture_depth_matches_ray_casting_within_noise(scan):
    errors = np.abs(scan.crop.depth - scan.depth)[np.isfinite(scan.crop.depth) & ~scan.is_behind_glass]
    assert errors.size > 0.4 * scan.depth.size
    assert 0.00005 < np.median(errors) < 0.0003
    assert np.mean(errors < 0.0015) > 0.98


def test_capture_shadows_are_dark_without_depth(scan):
    shadow = ndimage.binary_erosion(scan.is_shadowed & ~scan.is_behind_glass, iterations=2)
    assert shadow.sum() > 5000
    assert np.isfinite(scan.crop.depth[shadow]).mean() < 0.001
    assert np.median(scan.crop.raw[shadow]) < 0.1 * np.median(scan.crop.raw[~scan.is_shadowed])


def test_capture_has_holes_and_ghosts_at_transparent_surfaces(scan):
    errors = np.abs(scan.crop.depth - scan.depth)[scan.is_behind_glass]
    assert np.isnan(errors).mean() > 0.6
    assert np.sum(errors > 0.005) > 50


def test_compute_true_labels_matches_ray_casting(scan):
    regions = ndimage.find_objects(scan.instance_ids, len(scan.true_labels))
    assert regions
    for label, region in zip(scan.true_labels, regions, strict=True):
        if label.visible_fraction > 0.05:
            rows, columns = region
            expected_box = np.add((columns.start, rows.start, columns.stop, rows.stop), scan.offset * 2)
            assert label.box == pytest.approx(expected_box, abs=1)


def test_capture_of_table_has_specular_highlight(twin):
    image = twin.scanner.capture().to_image()
    assert image.shape == (772, 1032)
    assert image[380:440, 530:590].mean() > 1.8 * image[600:660, 250:310].mean()
