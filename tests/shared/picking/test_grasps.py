import json

import cv2
import numpy as np
import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.datasets.masks import Patch
from inhand.shared.errors import InputError
from inhand.shared.geometry.camera import Camera
from inhand.shared.geometry.transforms import make_look_at_pose, transform_points
from inhand.shared.picking.grasps import GraspSettings, find_grasps
from inhand.shared.picking.lifting import by_depth, on_plane
from support.cables import evaluate_cable_grasps
from support.disc_scenes import write_disc_cutouts
from support.truth import find_real_data

IMAGE_SHAPE = (480, 640)
CAMERA = Camera(640, 480, 700, 700, 320, 240)
T_BASE_CAM = make_look_at_pose((0.2, 0.3, 0.8), (0.5, 0.1, 0))
PLATE_HEIGHT = 0.03
SYNTH_OVERRIDES = ["images=4", "size=[200,150]", "count=[2,2]"]


def draw_polygon(corners):
    image = cv2.fillConvexPoly(np.zeros(IMAGE_SHAPE, np.uint8), np.rint(corners).astype(int), 1)
    return Patch(0, 0, image > 0).trimmed()


def draw_bar(center, size, angle_deg=0):
    return draw_polygon(cv2.boxPoints((center, size, angle_deg)))


def draw_circles(radii_by_center, thickness=cv2.FILLED):
    image = np.zeros(IMAGE_SHAPE, np.uint8)
    for center, radius in radii_by_center.items():
        cv2.circle(image, center, radius, 1, thickness)
    return Patch(0, 0, image > 0).trimmed()


@pytest.mark.parametrize(
    ("seed", "aspect_ratio", "expected_method"),
    [(seed, 9, "skeleton") if seed % 2 else (seed, 2, "principal axis") for seed in range(12)],
)
def test_find_grasps_closes_across_a_bar_near_its_center(seed, aspect_ratio, expected_method):
    rng = np.random.default_rng(seed)
    center = rng.uniform(180, 300, 2)
    width = rng.uniform(10, 60)
    angle_deg = rng.uniform(-90, 90)
    (grasp,) = find_grasps([draw_bar(tuple(center), (min(width * aspect_ratio, 330), width), angle_deg)])
    assert grasp.by == expected_method
    assert abs(grasp.across @ (np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg)))) < 0.15
    assert grasp.width_px == pytest.approx(width + 1, abs=2.5, rel=0.15)
    assert np.linalg.norm((grasp.x, grasp.y) - center) < 0.6 * width


@pytest.mark.parametrize("suction", [False, True])
@pytest.mark.parametrize("seed", range(15))
def test_find_grasps_stays_on_a_mask_of_any_shape(seed, suction):
    rng = np.random.default_rng(seed)
    noise = cv2.resize(rng.normal(size=(6 + seed, 8 + seed)), IMAGE_SHAPE[::-1], interpolation=cv2.INTER_CUBIC)
    ring = draw_circles({(300, 200): 40 + 8 * seed}, thickness=6 + 2 * seed)
    masks = [Patch(0, 0, noise > 0.9).trimmed(), Patch(0, 0, np.abs(noise) < 0.15).trimmed(), ring]
    grasps = find_grasps(masks, GraspSettings(suction=suction), max_per_mask=3)
    assert {grasp.number for grasp in grasps} == {0, 1, 2}
    for grasp in grasps:
        patch = masks[grasp.number]
        assert patch.mask[grasp.y - patch.y, grasp.x - patch.x]


@pytest.fixture(scope="module")
def scene_grasps():
    """Of two bars 10 pixels apart, a disc with a fragment, a tiny mask and an empty one."""
    bars = [draw_bar((300, 100), (90, 30)), draw_bar((300, 140), (90, 30))]
    disc = draw_circles({(100, 400): 30, (300, 420): 9})
    return find_grasps([*bars, disc, draw_bar((600, 20), (8, 8)), Patch(0, 0, np.zeros((0, 0), bool))])


def test_find_grasps_skips_tiny_and_empty_masks(scene_grasps):
    assert sorted(grasp.number for grasp in scene_grasps) == [0, 1, 2]


def test_find_grasps_puts_the_mask_with_most_clearance_first(scene_grasps):
    assert scene_grasps[0].number == 2
    assert scene_grasps[1].clearance_px == pytest.approx(10, abs=4)


def test_find_grasps_ignores_a_fragment(scene_grasps):
    assert (scene_grasps[0].x, scene_grasps[0].y) == pytest.approx((100, 400), abs=5)


def test_find_grasps_avoids_the_crossings_of_real_cables():
    if not find_real_data("cables"):
        pytest.skip("INHAND_TEST_DATA does not name the real data")
    is_on_cable, crossing_distances = np.transpose(list(evaluate_cable_grasps()))
    assert (len(is_on_cable), is_on_cable.all()) == (40, True)
    assert crossing_distances.min() > 2


@pytest.fixture(scope="module")
def plate():
    """The grasp and mask of a plate of 100 by 40 mm, centred at (0.5, 0.11)."""
    corners = np.insert([(0.45, 0.09), (0.55, 0.09), (0.55, 0.13), (0.45, 0.13)], 2, PLATE_HEIGHT, axis=1)
    mask = draw_polygon(CAMERA.project(transform_points(np.linalg.inv(T_BASE_CAM), corners)))
    (grasp,) = find_grasps([mask])
    return grasp, mask


def assert_grasps_plate(candidate):
    assert candidate.point == pytest.approx((0.5, 0.11, PLATE_HEIGHT), abs=0.004)
    assert (candidate.normal[2], abs(candidate.across[1]), candidate.width) == pytest.approx((1, 1, 0.04), rel=0.1)


def test_on_plane_locates_a_grasp_at_a_known_height(plate):
    grasp, _ = plate
    assert_grasps_plate(on_plane(grasp, CAMERA, T_BASE_CAM, PLATE_HEIGHT))


def test_by_depth_locates_a_grasp_on_the_measured_surface(plate):
    depth = (PLATE_HEIGHT - T_BASE_CAM[2, 3]) / (CAMERA.unproject(np.ones(IMAGE_SHAPE)) @ T_BASE_CAM[2, :3])
    assert_grasps_plate(by_depth(*plate, depth, CAMERA, T_BASE_CAM))


def test_by_depth_returns_none_without_measurements(plate):
    assert by_depth(*plate, np.full(IMAGE_SHAPE, np.nan), CAMERA, T_BASE_CAM) is None


def test_grasp_command_finds_a_grasp_on_each_labelled_mask(tmp_path):
    cutouts = write_disc_cutouts(tmp_path / "discs")
    execute("synth", [f"cutouts={cutouts}", *SYNTH_OVERRIDES, "task=segment", f"out={tmp_path / 'masks'}"])
    summary = execute("grasp", [f"data={tmp_path / 'masks'}", f"out={tmp_path / 'out'}"])
    assert summary["grasps"] == 8
    for path, entries in json.loads((tmp_path / "out/grasps.json").read_text())["images"].items():
        for entry in entries:
            x, y = entry["pixel"]
            _, green, red = cv2.imread(path)[y, x]
            assert entry["class"] == ("red" if red > green else "green")
    assert len(list((tmp_path / "out/pictures").rglob("*.jpg"))) == 4


def test_grasp_command_refuses_labels_without_masks(tmp_path):
    cutouts = write_disc_cutouts(tmp_path / "discs")
    execute("synth", [f"cutouts={cutouts}", *SYNTH_OVERRIDES, f"out={tmp_path / 'boxes'}"])
    with pytest.raises(InputError, match="grasps need masks"):
        execute("grasp", [f"data={tmp_path / 'boxes'}", f"out={tmp_path / 'out'}"])
