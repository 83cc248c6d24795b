import numpy as np
import pytest
import trimesh
from inhand.shared.cell.recording import CaptureMetadata
from inhand.shared.cutouts.record import read_cutouts
from inhand.shared.geometry.transforms import make_transform, transform_points
from inhand.shared.tubes.cutouts.holes import RackHeightMap, estimate_top_height, find_holes
from inhand.shared.tubes.rack_locator import locate_empty_rack
from inhand.sim.tubes.twin import TubeTwin
from support.truth import load_setup


def measure_max_hole_error(centres, T_base_rack, true_holes, T_base_true):
    """Return the largest distance from a true hole to the nearest of `centres` (N, 2)."""
    positions = transform_points(T_base_rack, np.pad(centres, ((0, 0), (0, 1))))
    true_positions = transform_points(T_base_true, true_holes)
    return np.linalg.norm(positions[:, None, :2] - true_positions[:, :2], axis=2).min(axis=0).max()


def write_asymmetric_rack(path):
    """Write a block of 160 x 80 x 40 mm with a row of three holes, 30 mm deep, at one end."""
    floor_and_sides = [((-80, -40, 0), (80, 40, 10)), ((-80, 10, 0), (80, 40, 40)), ((-80, -40, 0), (80, -10, 40))]
    dividers = [((x0, -40, 0), (x1, 40, 40)) for x0, x1 in ((-80, -70), (-50, -45), (-25, -20), (0, 80))]
    boxes = [trimesh.creation.box(bounds=bounds) for bounds in floor_and_sides + dividers]
    trimesh.util.concatenate(boxes).export(path)


def test_cut_captures_measures_hole_count_and_size(cut):
    assert cut.result["holes"] == {
        "count": 50,
        "from": "the scans",
        "width_mm": pytest.approx(16.5, abs=1),
        "depth_mm": pytest.approx(55, abs=0.5),
    }


def test_cut_captures_locates_every_hole(collection, cut):
    true_holes = collection.twin.world.rack.holes
    for scan, T_base_true in zip(read_cutouts(cut.path)[1], collection.true_rack_poses, strict=True):
        T_base_rack = np.array(scan.view["T_base_rack"])
        assert measure_max_hole_error(scan.view["holes"], T_base_rack, true_holes, T_base_true) < 0.002


def test_find_holes_resolves_half_turn_of_asymmetric_rack(tmp_path):
    write_asymmetric_rack(tmp_path / "rack.stl")
    size = (0.16, 0.08, 0.04)
    setup = load_setup(f"objects.rack.mesh={tmp_path / 'rack.stl'}")
    twin = TubeTwin(setup, 1)
    T_base_cam = setup.calibration.T_base_cam
    metadata = CaptureMetadata(
        kind="rack",
        joints=[],
        rack_size=size,
        work_area=setup.work_area.bounds.tolist(),
        T_base_cam=T_base_cam.tolist(),
        T_base_projector=T_base_cam.tolist(),
    )
    true_poses = [make_transform((0.35, 0, 0), (0, 0, yaw)) for yaw in (0.3, 3.4, 2, 5)]
    located_poses = []
    height_maps = []
    for T_base_true in true_poses:
        twin.world.T_base_rack = T_base_true
        capture = twin.scanner.capture()
        T_base_rack = locate_empty_rack(capture, metadata)
        located_poses.append(T_base_rack)
        height_maps.append(RackHeightMap.from_capture(capture, np.linalg.inv(T_base_cam) @ T_base_rack, size))

    holes, rotations = find_holes(height_maps, None)

    assert len(holes.centres) == 3
    assert holes.depth == pytest.approx(0.03, abs=0.001)
    for T_base_true, T_base_rack, rotation in zip(true_poses, located_poses, rotations, strict=True):
        assert measure_max_hole_error(holes.centres, T_base_rack @ rotation, twin.world.rack.holes, T_base_true) < 0.002


def test_find_holes_ignores_handle_and_wide_foot():
    heights = np.full((200, 400), 0.004)  # the foot
    heights[40:160, 40:360] = 0.04  # the top face
    heights[40:160, 40:46] = 0.07  # the handle
    heights[85:115, 100:130] = 0.01
    heights[85:115, 200:230] = 0.01
    holes, _ = find_holes([RackHeightMap(heights, estimate_top_height(heights, 0.07))], None)
    assert holes.centres * 1000 == pytest.approx(np.array([[-42.5, 0], [7.5, 0]]), abs=0.1)
    assert (holes.width, holes.depth) == pytest.approx((0.015, 0.03))


def test_find_holes_uses_nominal_centres_without_measured_walls(setup):
    holes, _ = find_holes([RackHeightMap(np.full((194, 382), np.nan), 0.058)], setup.objects.rack.hole_centres)
    assert (len(holes.centres), holes.is_measured, holes.depth) == (50, False, None)
    assert 0.014 < holes.width < 0.018
