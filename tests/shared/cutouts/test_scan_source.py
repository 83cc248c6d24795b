"""Reading scans that other tools saved, and cutting the objects out of them."""

import json
from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.cutouts.scans.files import find_scans
from inhand.shared.errors import InputError
from inhand.shared.geometry.transforms import make_look_at_pose, make_transform, transform_points
from inhand.shared.imaging.image_io import GreyMapping
from pypcd4 import PointCloud
from support.fake_sensors import TiltedPlaneScene
from support.photos import compute_mask_iou, read_source_mask
from support.scans import measure_foreground_ious, write_gripper_scan
from support.truth import find_real_data

needs_real_data = pytest.mark.skipif(not find_real_data("table-clouds"), reason="INHAND_TEST_DATA is not set")
SCENE = TiltedPlaneScene()
GREY = GreyMapping(white=4095)
COUNTS = np.where(SCENE.bright, 4000, 300).astype(np.uint16)
RGB = np.where(SCENE.bright[..., None], (250, 9, 9), (40, 90, 40)).astype(np.uint8)
PHOTONEO_INFO = "Photoneo PLY PointCloud ( Width = 320; Height = 200)"
BALL_RADIUS = 0.04
BALL_SCAN_SHAPE = (300, 400)
T_BASE_CAM = make_look_at_pose((0, -0.4, 0.5), (0, 0, 0))


def write_ply_scan(directory, *, is_ascii=False, points=SCENE.points, info=PHOTONEO_INFO):
    table = np.column_stack([1000 * points.reshape(-1, 3), COUNTS.ravel()]).astype("<f4")
    header = ["ply", f"format {'ascii' if is_ascii else 'binary_little_endian'} 1.0", f"obj_info {info}"]
    header += [f"element vertex {len(table)}", *(f"property float {name}" for name in ("x", "y", "z", "Texture32"))]
    header += ["element phoxi_frame_params 1", "property uint frame_width", "end_header\n"]
    if is_ascii:
        body = "\n".join([*(" ".join(map(str, row)) for row in table), "320\n"]).encode()
    else:
        body = table.tobytes() + bytes(4)
    (directory / "scan.ply").write_bytes("\n".join(header).encode() + body)


def write_pcd_scan(directory):
    points = np.where(SCENE.points[..., 2:] > 0, SCENE.points, np.nan).reshape(-1, 3)
    table = np.column_stack([points, PointCloud.encode_rgb(RGB.reshape(-1, 3))]).astype("f4")
    cloud = PointCloud.from_xyzrgb_points(table)
    cloud.metadata.width, cloud.metadata.height = SCENE.size
    cloud.save(directory / "scan.PCD")


def write_ros_scan(directory):
    cv2.imwrite(str(directory / "part 1_Depth.png"), np.rint(SCENE.points[..., 2] * 10_000).astype(np.uint16))
    cv2.imwrite(str(directory / "part 1_Color.PNG"), RGB[..., ::-1])
    (directory / "camera_info.yaml").write_text(
        f"camera_matrix: {{rows: 3, data: {SCENE.matrix.ravel().tolist()}}}\n"
        "image_width: 320\n"
        "depth_unit_mm: 0.1\n"
        f"distortion_coefficients: {{data: {SCENE.distortion.tolist()}}}"
    )


def write_numpy_scan(directory):
    np.save(directory / "DepthMap_handle0.npy", np.float32(SCENE.points[..., 2:]))
    cv2.imwrite(str(directory / "texture_handle0.tif"), cv2.resize(COUNTS, None, fx=2, fy=2))
    (fx, _, cx), (_, fy, cy) = SCENE.matrix[:2].tolist()
    intrinsics = {"fx": fx, "fy": fy, "ppx": cx, "ppy": cy, "coeffs": SCENE.distortion.tolist()}
    (directory / "intrinsics.json").write_text(json.dumps(intrinsics))


def write_ball_scan(directory, centres):
    """Write an oblique, noisy scan of balls over a table, and return each ball's mask."""
    height, width = BALL_SCAN_SHAPE
    slopes = (np.indices((width, height)).T - (200, 150)) / 450
    rays = np.dstack([slopes, np.ones(BALL_SCAN_SHAPE)]) @ T_BASE_CAM[:3, :3].T
    squared_norms = (rays**2).sum(axis=2)
    depths = [-T_BASE_CAM[2, 3] / rays[..., 2]]
    for centre in centres:
        offset = T_BASE_CAM[:3, 3] - centre
        discriminant = (rays @ offset) ** 2 - squared_norms * (offset @ offset - BALL_RADIUS**2)
        ball_depth = (-rays @ offset - np.sqrt(np.abs(discriminant))) / squared_norms
        depths.append(np.where(discriminant > 0, ball_depth, np.inf))
    depth = np.min(depths, axis=0) + np.random.default_rng(0).normal(0, 0.0007, BALL_SCAN_SHAPE)
    directory.mkdir(parents=True)
    cv2.imwrite(str(directory / "a_depth.png"), np.uint16(1000 * depth + 0.5))
    cv2.imwrite(str(directory / "a.png"), np.full((*BALL_SCAN_SHAPE, 3), 90, np.uint8))
    (directory.parent / "camera.yaml").write_text("{fx: 450, fy: 450, cx: 200, cy: 150}")
    return [np.argmin(depths, axis=0) == index + 1 for index in range(len(centres))]


def run_cut(root, *overrides):
    return execute("cut", [f"captures={root / 'scans'}", f"out={root / 'out'}", *overrides])


@pytest.fixture
def scan_directory(tmp_path):
    (tmp_path / "scans").mkdir()
    return tmp_path / "scans"


@pytest.mark.parametrize(
    "write_scan",
    [write_ply_scan, partial(write_ply_scan, is_ascii=True), write_pcd_scan, write_ros_scan, write_numpy_scan],
    ids=["binary PLY", "ASCII PLY", "PCD", "ROS", "NumPy"],
)
def test_load_capture_gives_same_capture_for_each_format(tmp_path, write_scan):
    write_scan(tmp_path)
    (scan,) = find_scans(tmp_path)
    SCENE.check_capture(scan.load_capture(GREY), 0.0015)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"info": "from a mesh"}, "not organised"),
        (
            {"points": transform_points(make_transform((0.3, 0, 1), (3, 0.4, 1)), SCENE.points)},
            "camera's own|no measured",
        ),
    ],
    ids=["no size", "world frame"],
)
def test_cut_scans_explains_unusable_cloud(tmp_path, scan_directory, options, message):
    write_ply_scan(scan_directory, **options)
    with pytest.raises(InputError, match=message):
        run_cut(tmp_path)


@pytest.mark.parametrize("write_scan", [write_ply_scan, write_pcd_scan])
@pytest.mark.parametrize("byte_count", [12, 100_001], ids=["in header", "in data"])
def test_cut_scans_explains_truncated_cloud_file(tmp_path, scan_directory, write_scan, byte_count):
    write_scan(scan_directory)
    (path,) = scan_directory.iterdir()
    path.write_bytes(path.read_bytes()[:byte_count])
    with pytest.raises(InputError, match="cannot be read"):
        run_cut(tmp_path)


def test_cut_scans_explains_missing_intrinsics(tmp_path, scan_directory):
    write_ros_scan(scan_directory)
    (scan_directory / "camera_info.yaml").unlink()
    with pytest.raises(InputError, match=r"needs .* camera\.yaml"):
        run_cut(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("fx: 300", "must give fx, fy"),
        ("{fx: 300, fy: 300, cx: 160, cy: 120, width: 0}", "width and depth_unit_mm are positive"),
    ],
)
def test_cut_scans_explains_invalid_intrinsics(tmp_path, scan_directory, content, message):
    write_ros_scan(scan_directory)
    (scan_directory / "camera_info.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        run_cut(tmp_path)


@pytest.mark.parametrize(
    ("file_name", "image", "message"),
    [("part 1_Depth.png", RGB, "visualization of depth"), ("part 1_Color.PNG", RGB[:150], "aligned")],
    ids=["colourized depth", "other aspect ratio"],
)
def test_cut_scans_explains_unusable_image(tmp_path, scan_directory, file_name, image, message):
    write_ros_scan(scan_directory)
    cv2.imwrite(str(scan_directory / file_name), image)
    with pytest.raises(InputError, match=message):
        run_cut(tmp_path)


def test_cut_scans_refuses_empty_directory(tmp_path, scan_directory):
    with pytest.raises(InputError, match="holds no captures"):
        run_cut(tmp_path)


@pytest.fixture(scope="module")
def table_cut(tmp_path_factory):
    """Two whole balls, and one at the image's edge."""
    root = tmp_path_factory.mktemp("table")
    masks = write_ball_scan(root / "scans/ball", [(-0.1, 0, 0.04), (0.05, 0.05, 0.04), (0.26, 0, 0.04)])
    return SimpleNamespace(output=root / "out", whole_masks=masks[:2], summary=run_cut(root))


def test_cut_scans_separates_objects_on_table(table_cut):
    masks = [read_source_mask(path, BALL_SCAN_SHAPE) for path in (table_cut.output / "ball").glob("*.png")]
    assert table_cut.summary["cutouts"] == {"ball": 2}
    for true_mask in table_cut.whole_masks:
        assert max(compute_mask_iou(mask, true_mask) for mask in masks) > 0.93


def test_cut_scans_reports_object_at_image_edge_once(table_cut):
    (entry,) = table_cut.summary["skipped"]
    assert "reaches the edge" in entry["reason"]


@pytest.mark.parametrize("visible_columns", [6, 10, 25])
def test_cut_scans_reports_object_at_depth_border_once(tmp_path, visible_columns):
    _, mask = write_ball_scan(tmp_path / "scans/ball", [(-0.1, 0, 0.04), (0.2, 0, 0.04)])
    depth_path = str(tmp_path / "scans/ball/a_depth.png")
    depth = cv2.imread(depth_path, cv2.IMREAD_UNCHANGED)
    depth[:, mask.any(axis=0).argmax() + visible_columns :] = 0
    cv2.imwrite(depth_path, depth)
    summary = run_cut(tmp_path)
    assert summary["cutouts"] == {"ball": 1}
    (entry,) = summary["skipped"]
    assert "reaches the edge" in entry["reason"]


@pytest.fixture
def held_ball_mask(tmp_path):
    """Writes the scan of a ball in a hand, beside another ball."""
    mask, _ = write_ball_scan(tmp_path / "scans/ball", [(0, 0, 0.15), (0.07, 0.09, 0.1)])
    T_cam_hand = np.linalg.inv(T_BASE_CAM) @ make_transform((0, 0, 0.1), (0, 0, 1))
    np.savetxt(tmp_path / "scans/ball/a_hand.txt", T_cam_hand)
    return mask


def test_cut_scans_requires_box_for_hand_pose(tmp_path, held_ball_mask):
    with pytest.raises(InputError, match=r"cut\.boxes\.ball needs"):
        run_cut(tmp_path)


def test_cut_scans_cuts_held_object_by_box(tmp_path, held_ball_mask):
    run_cut(tmp_path, "cut.boxes.ball.x_mm=[-45,45]", "cut.boxes.ball.y_mm=[-45,45]", "cut.boxes.ball.z_mm=[5,95]")
    mask = read_source_mask(tmp_path / "out/ball/a_depth.png", BALL_SCAN_SHAPE)
    assert compute_mask_iou(mask, held_ball_mask) > 0.98


@needs_real_data
@pytest.mark.parametrize(("dataset_name", "min_iou"), [("table-clouds", 0.95), ("phoxi-bin", 0.8)])
def test_cut_scans_matches_foreground_of_real_scans(tmp_path, dataset_name, min_iou):
    assert min(measure_foreground_ious(dataset_name, tmp_path)) > min_iou


@needs_real_data
def test_hand_pose_is_aligned_with_real_gripper(tmp_path):
    (scan,) = find_scans(write_gripper_scan(tmp_path / "gripper"))
    capture = scan.load_capture(GREY)
    T_cam_hand = scan.read_hand_pose()
    assert capture.camera.project(T_cam_hand[:3, 3]) == pytest.approx((142, 159), abs=1)
    # The hand's z axis is between the fingers. These pixels show the nearer finger, from its base to its tip.
    finger_points = capture.to_points(np.linalg.inv(T_cam_hand))[[220, 250, 280], [200, 290, 370]]
    assert np.hypot(*finger_points[:, :2].T).max() < 0.055
    assert 0.1 < finger_points[0, 2] < finger_points[1, 2] < finger_points[2, 2] < 0.22
