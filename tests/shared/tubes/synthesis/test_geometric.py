"""Geometric pasting, compared with the twin's rendering of the same tubes in the same poses."""

import json
import shutil
from dataclasses import asdict
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np
import pytest
import trimesh
from inhand.shared.commands.launch import configure, execute
from inhand.shared.cutouts.record import TABLES_DIRECTORY, read_cutouts
from inhand.shared.datasets.reader import read_dataset
from inhand.shared.errors import InputError
from inhand.shared.geometry.shapes import make_box_corners
from inhand.shared.geometry.transforms import make_transform, transform_points
from inhand.shared.imaging.image_io import read_image
from inhand.shared.synthesis.compositor import Canvas
from inhand.shared.synthesis.settings import CutoutAugmentation
from inhand.shared.tubes.synthesis.arrangement import Arrangement
from inhand.shared.tubes.synthesis.scene import GeometricScene
from inhand.shared.tubes.synthesis.support import SupportScan
from inhand.shared.tubes.synthesis.view_atlas import ViewAtlas
from inhand.sim.tubes.rack_simulation import RackSimulation
from inhand.sim.tubes.scenes import place_random_rack
from inhand.sim.tubes.twin import TubeTwin
from PIL import Image
from support.truth import compute_box_iou, load_setup

SCAN_SIZE = (1032, 772)
NO_AUGMENTATION = CutoutAugmentation(scale=(1, 1), brightness=(1, 1))
MIN_LIT_LEVEL = 60


def load_atlas(cutout_directory):
    paths_by_class = {}
    for cutout in sorted(read_cutouts(cutout_directory)[0], key=lambda cutout: cutout.name):
        paths_by_class.setdefault(cutout.name, []).append(cutout.path)
    return ViewAtlas.load(paths_by_class)


def load_support(scan, onto, max_object_height):
    return SupportScan.load(
        scan.path, crop_origin=(0, 0), size=SCAN_SIZE, onto=onto, max_object_height=max_object_height
    )


def run_geometric_synth(cutout_directory, output_directory, *overrides):
    return execute("synth", [f"cutouts={cutout_directory}", "synth=geometric", f"out={output_directory}", *overrides])


@pytest.fixture(scope="module")
def atlas(cut):
    return load_atlas(cut.path)


class ScenePair(NamedTuple):
    """One filled rack, pasted and rendered. The images are grey levels."""

    pasted_image: np.ndarray
    pasted_labels: list
    rendered_image: np.ndarray
    true_labels: list
    empty_image: np.ndarray


@pytest.fixture(scope="module")
def scene_pairs(setup, collection, cut, atlas):
    twin = TubeTwin(setup, 5, {"cap_size": 0, "cap_shade": 0, "exposure": 0})
    world = twin.world
    simulation = RackSimulation(world.rack)
    rng = np.random.default_rng(0)
    T_nominal_true = setup.sensor.get_nominal_calibration().T_base_cam @ np.linalg.inv(world.calibration.T_base_cam)
    pairs = []
    for scan, T_base_rack in zip(read_cutouts(cut.path)[1] * 2, collection.true_rack_poses * 2, strict=True):
        place_random_rack(world, simulation, rng)
        world.T_base_rack = T_base_rack
        rendered = twin.scanner.capture().to_image()

        support = load_support(scan, "rack", 0.11)
        poses = np.array([T_nominal_true @ T_base_rack @ tube.T_holder_tube for tube in world.racked_tubes])
        class_ids = np.array([atlas.class_names.index(tube.shape.name) for tube in world.racked_tubes])
        dimensions = atlas.dimensions.select_rows(class_ids)
        axes = poses[:, :3, 2]
        tops = poses[:, :3, 3] + axes * dimensions.length[:, None]
        body_lengths = tops[:, 2] - dimensions.height - support.plane_height
        arrangement = Arrangement(np.arange(len(tops)), tops, axes, body_lengths)
        canvas = Canvas(read_image(scan.path))
        GeometricScene(support, atlas, class_ids, arrangement, np.zeros(3)).draw_objects(canvas, NO_AUGMENTATION, rng)

        empty = read_image(scan.path)[..., 0].astype(float)
        is_lit = empty > MIN_LIT_LEVEL
        exposure_ratio = np.median(empty[is_lit] / np.maximum(rendered[is_lit], 1))
        pasted = canvas.image[..., 0].astype(float)
        true_labels = twin.scanner.compute_true_labels()
        pairs.append(ScenePair(pasted, canvas.compute_labels(), rendered * exposure_ratio, true_labels, empty))
    return pairs


def test_geometric_labels_match_rendering(scene_pairs):
    ious = []
    visibility_errors = []
    for pair in scene_pairs:
        for truth in (label for label in pair.true_labels if label.visible_fraction > 0.3):
            candidates = [label for label in pair.pasted_labels if label.name == truth.name]
            match = max(candidates, key=lambda label: compute_box_iou(label.box, truth.box))
            ious.append(compute_box_iou(match.box, truth.box))
            visibility_errors.append(abs(match.visible_fraction - truth.visible_fraction))
    assert len(ious) > 200
    assert np.mean(ious) > 0.9
    assert np.percentile(ious, 1) > 0.7
    assert np.percentile(visibility_errors, 98) < 0.1


def measure_cap_levels(scene_pairs, class_name=None):
    """Return the mean levels of the mostly visible caps, pasted and rendered."""
    levels = []
    for pair in scene_pairs:
        for truth in pair.true_labels:
            if truth.visible_fraction > 0.6 and class_name in (None, truth.name):
                x0, y0, x1, y1 = np.rint(np.add(truth.box, (4, 4, -4, -4))).astype(int)
                levels.append((pair.pasted_image[y0:y1, x0:x1].mean(), pair.rendered_image[y0:y1, x0:x1].mean()))
    return np.transpose(levels)


def test_geometric_cap_brightness_matches_rendering(scene_pairs):
    pasted, rendered = measure_cap_levels(scene_pairs)
    assert np.median(np.abs(pasted / rendered - 1)) < 0.06


def test_geometric_shadows_on_short_tubes_match_rendering(scene_pairs):
    pasted, rendered = measure_cap_levels(scene_pairs, "blue")
    assert rendered.min() < 0.6 * np.median(rendered)  # some are in shadow
    assert np.corrcoef(pasted, rendered)[0, 1] > 0.9


def test_geometric_shadows_on_support_match_rendering(scene_pairs):
    empty = np.stack([pair.empty_image for pair in scene_pairs])
    is_lit = empty > MIN_LIT_LEVEL
    pasted_shadows = (np.stack([pair.pasted_image for pair in scene_pairs]) < 0.5 * empty) & is_lit
    rendered_shadows = (np.stack([pair.rendered_image for pair in scene_pairs]) < 0.5 * empty) & is_lit
    assert rendered_shadows.sum() > 5000
    assert (pasted_shadows & rendered_shadows).sum() / (pasted_shadows | rendered_shadows).sum() > 0.6


@pytest.fixture(scope="module")
def full_racks(cut, atlas):
    """Ten arrangements of 60 tubes in 50 holes, each with the dimensions of the placed tubes."""
    rng = np.random.default_rng(0)
    surface = load_support(read_cutouts(cut.path)[1][0], "rack", 0.11).surface
    racks = []
    for _ in range(10):
        dimensions = atlas.dimensions.select_rows(rng.integers(4, size=60))
        arrangement = surface.arrange_objects(dimensions, rng)
        racks.append((arrangement, dimensions.select_rows(arrangement.placed_indices)))
    return racks


def test_rack_surface_stands_one_tube_in_each_hole(full_racks, collection):
    true_holes = transform_points(collection.true_rack_poses[0], collection.twin.world.rack.holes)
    for arrangement, dimensions in full_racks:
        feet = arrangement.top_positions - arrangement.axes * dimensions.length[:, None]
        distances = np.linalg.norm(feet[:, None] - true_holes, axis=2)
        assert sorted(distances.argmin(axis=1)) == list(range(50))
        assert distances.min(axis=1).max() < 0.007


def test_rack_surface_tilts_tubes(full_racks):
    for arrangement, _ in full_racks:
        assert 2 < np.degrees(np.arccos(arrangement.axes[:, 2])).mean() < 5


def test_rack_surface_separates_caps_at_same_height(full_racks):
    for arrangement, dimensions in full_racks:
        tops = arrangement.top_positions
        gaps = [
            np.linalg.norm(tops[first, :2] - tops[second, :2]) - dimensions.radius[first] - dimensions.radius[second]
            for first, second in combinations(range(50), 2)
            if abs(tops[first, 2] - tops[second, 2]) < 0.008
        ]
        assert min(gaps) > -0.002


def synthesize_training_split(cut, output_directory, *overrides):
    run_geometric_synth(cut.path, output_directory, "synth.swap_background=0", *overrides)
    return read_dataset(output_directory).splits["train"]


@pytest.fixture(scope="module")
def reference_samples(cut, tmp_path_factory):
    return synthesize_training_split(cut, tmp_path_factory.mktemp("reference"), "images=5")


def test_geometric_synth_is_independent_of_image_count(cut, reference_samples, tmp_path):
    samples = synthesize_training_split(cut, tmp_path, "images=90")
    for reference, sample in zip(reference_samples, samples, strict=False):
        assert sample.path.read_bytes() == reference.path.read_bytes()
        assert sample.labels == reference.labels


def test_geometric_synth_size_only_crops(cut, reference_samples, tmp_path):
    samples = synthesize_training_split(cut, tmp_path, "images=5", "size=[420,420]")
    for reference, sample in zip(reference_samples, samples, strict=True):
        assert [label.name for label in sample.labels] == [label.name for label in reference.labels]


def test_geometric_synth_keeps_boxes_inside_small_image(cut, tmp_path):
    for sample in synthesize_training_split(cut, tmp_path, "images=20", "size=[120,100]"):
        for x0, y0, x1, y1 in (label.box for label in sample.labels):
            assert 0 <= x0 < x1 <= 120
            assert 0 <= y0 < y1 <= 100


@pytest.fixture(scope="module")
def block_directory(setup, cut, tmp_path_factory):
    """The scans of `cut`, with drawn cut-outs of a red 30×14×10 mm block in place of the tubes."""
    directory = tmp_path_factory.mktemp("blocks")
    shutil.copytree(cut.path, directory, dirs_exist_ok=True, ignore=shutil.ignore_patterns(*setup.objects.tubes))
    (directory / "block").mkdir()
    calibration = setup.sensor.get_nominal_calibration()
    camera = setup.sensor.native_camera.bin_pixels(2)
    corners = make_box_corners((-0.015, -0.007, 0), (0.015, 0.007, 0.01))
    rng = np.random.default_rng(0)
    for index in range(20):
        position = (*rng.uniform(*setup.work_area.bounds * 0.8), 0.15)
        T_cam_hand = np.linalg.inv(calibration.T_base_cam) @ make_transform(position, (0, 0, rng.uniform(0, 7)))
        pixels = camera.project(transform_points(T_cam_hand, corners))
        x, y = pixels.min(axis=0).astype(int).tolist()
        supersampled_hull = cv2.convexHull(((pixels - (x, y) + 0.5) * 8).astype(np.int32))
        supersampled = cv2.fillConvexPoly(np.zeros((400, 400), np.uint8), supersampled_hull, 255)
        alpha = cv2.resize(supersampled, (50, 50), interpolation=cv2.INTER_AREA)
        rgba = np.dstack([np.full((50, 50, 3), (240, 0, 0), np.uint8), alpha])
        Image.fromarray(rgba).save(directory / f"block/{index}.png")
        view = {key: value.tolist() for key, value in asdict(calibration).items()}
        view |= {"camera": asdict(camera), "T_cam_hand": T_cam_hand.tolist(), "box": corners[[0, -1]].tolist()}
        record = {"format": 1, "source": str(index), "box_xywh": [x, y, 50, 50], "view": view}
        (directory / f"block/{index}.json").write_text(json.dumps(record))
    return directory


@pytest.fixture(scope="module")
def blocks_on_table(block_directory):
    """The blocks' atlas, the table's scan and support, and the top positions of 30 requested blocks."""
    atlas = load_atlas(block_directory)
    scan = read_cutouts(block_directory, TABLES_DIRECTORY)[1][0]
    support = load_support(scan, "table", 0.01)
    dimensions = atlas.dimensions.select_rows(np.zeros(30, int))
    return atlas, scan, support, support.surface.arrange_objects(dimensions, np.random.default_rng(0)).top_positions


def test_geometric_synth_rejects_blocks_in_rack(block_directory, tmp_path):
    with pytest.raises(InputError, match="is not a tube"):
        run_geometric_synth(block_directory, tmp_path)


def test_flat_surface_lays_blocks_side_by_side(blocks_on_table):
    *_, tops = blocks_on_table
    assert len(tops) == 30
    assert tops[:, 2] == pytest.approx(0.01, abs=0.0015)
    assert min(np.linalg.norm(first - second) for first, second in combinations(tops, 2)) > 0.033  # their diagonal


def test_geometric_scene_preserves_block_outline(setup, blocks_on_table):
    atlas, scan, support, tops = blocks_on_table
    camera = setup.sensor.native_camera.bin_pixels(2)
    T_cam_base = np.linalg.inv(setup.sensor.get_nominal_calibration().T_base_cam)
    empty = read_image(scan.path)
    rng = np.random.default_rng(0)
    for top in tops[:10]:
        canvas = Canvas(empty.copy())
        arrangement = Arrangement(np.zeros(1, int), top[None], np.eye(3)[2:], np.zeros(1))
        scene = GeometricScene(support, atlas, np.zeros(1, int), arrangement, np.zeros(3))
        scene.draw_objects(canvas, NO_AUGMENTATION, rng)
        redness = canvas.image[..., 0].astype(int) - canvas.image[..., 1]
        centre, sides, _ = cv2.minAreaRect(np.argwhere((redness > redness.max() / 2).T).astype(np.float32))
        block_centre = transform_points(T_cam_base, top - (0, 0, 0.005))
        assert centre == pytest.approx(camera.project(block_centre), abs=1.5)
        assert sorted(sides) == pytest.approx(np.array([0.016, 0.032]) * camera.fx / block_centre[2], abs=3.5)


@pytest.fixture(scope="module")
def tray_run(tmp_path_factory):
    """Holds `objects.yaml` and `cutouts/`, for a tray with a 150×100 mm floor that the robot scanned."""
    root = tmp_path_factory.mktemp("tray")
    boxes_mm = [((-80, -55, 0), (80, 55, 3))]
    boxes_mm += [((-80, y, 0), (80, y + 5, 35)) for y in (-55, 50)]
    boxes_mm += [((x, -55, 0), (x + 5, 55, 35)) for x in (-80, 75)]
    trimesh.util.concatenate([trimesh.creation.box(bounds=bounds) for bounds in boxes_mm]).export(root / "tray.stl")
    tube = "{diameter_mm: 13, length_mm: 100, cap: {diameter_mm: 16, height_mm: 12}}"
    (root / "objects.yaml").write_text(f"tubes: {{cap: {tube}}}\nrack: {{mesh: tray.stl}}")
    overrides = [f"objects={root / 'objects.yaml'}", "plan.captures=4", "collect.racks=1"]
    execute("collect", [*overrides, f"out={root / 'captures'}"])
    execute("cut", [f"captures={root / 'captures'}", f"out={root / 'cutouts'}"])
    return root


def test_tray_mesh_has_no_nominal_holes(tray_run):
    assert load_setup(f"objects={tray_run / 'objects.yaml'}").objects.rack.hole_centres is None


def test_geometric_synth_rejects_tray_as_rack(tray_run, tmp_path):
    with pytest.raises(InputError, match=r"set synth\.onto=tray"):
        run_geometric_synth(tray_run / "cutouts", tmp_path, "images=10")


def test_geometric_synth_pastes_onto_tray(tray_run, tmp_path):
    assert run_geometric_synth(tray_run / "cutouts", tmp_path, "images=10", "synth.onto=tray")["placed"] > 50


def test_flat_surface_keeps_caps_within_tray(tray_run):
    scan = read_cutouts(tray_run / "cutouts")[1][0]
    dimensions = load_atlas(tray_run / "cutouts").dimensions.select_rows(np.zeros(200, int))
    arrangement = load_support(scan, "tray", 0.012).surface.arrange_objects(dimensions, np.random.default_rng(0))
    tops = transform_points(np.linalg.inv(scan.view["T_base_rack"]), arrangement.top_positions)
    assert 15 < len(tops) < 200
    assert np.all(np.abs(tops[:, :2]).max(axis=0) < np.array([0.075, 0.05]) - 0.008 + 0.0015)
    assert tops[:, 2] == pytest.approx(0.015, abs=0.002)


def triple_focal_length(record_path):
    """Edit a record so that the same image shows a cap that is a third as wide."""
    record = json.loads(record_path.read_text())
    camera = record["view"]["camera"]
    camera["fx"] *= 3
    camera["fy"] *= 3
    principal_point = np.array([camera["cx"], camera["cy"]])
    half_size = np.array(record["box_xywh"][2:]) / 2
    centre = principal_point + 3 * (record["box_xywh"][:2] + half_size - principal_point)
    record["box_xywh"][:2] = np.rint(centre - half_size).astype(int).tolist()
    record_path.write_text(json.dumps(record))


def test_small_object_samples_no_neighbouring_atlas_tile(cut, tmp_path):
    cutout_directory = shutil.copytree(cut.path, tmp_path / "cut")
    for record_path in (cutout_directory / "white").glob("*.json"):
        triple_focal_length(record_path)
    run_geometric_synth(cutout_directory, tmp_path / "out", "synth.onto=table", "images=5")
    samples = read_dataset(tmp_path / "out").splits["train"]
    sides = [label.longer_side for sample in samples for label in sample.labels if label.name == "white"]
    assert len(sides) > 10
    assert max(sides) < 18


@pytest.mark.parametrize(("onto", "count", "min_placed"), [("rack", 0, 0), ("rack", 2000, 100), ("table", 2000, 1700)])
def test_geometric_synth_places_count_up_to_capacity(cut, tmp_path, onto, count, min_placed):
    summary = run_geometric_synth(cut.path, tmp_path, f"synth.onto={onto}", f"count=[{count},{count}]", "images=2")
    assert summary["requested"] == 2 * count
    assert min_placed <= summary["placed"] <= 1.2 * min_placed


def test_geometric_synth_rejects_cutouts_without_camera_pose(discs, cut, tmp_path):
    shutil.copytree(cut.path / "_racks", discs / "_racks")
    with pytest.raises(InputError, match="has no recorded camera pose"):
        run_geometric_synth(discs, tmp_path / "out")


def test_random_placement_is_rejected_on_table(discs):
    with pytest.raises(InputError, match="only synth=geometric"):
        configure("synth", [f"cutouts={discs}", "synth=rack", "synth.onto=table"])
