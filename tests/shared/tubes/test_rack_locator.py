from dataclasses import replace

import cv2
import numpy as np
import pytest
from inhand.shared.cell.recording import list_captures
from inhand.shared.cutouts.record import RejectedError
from inhand.shared.geometry.transforms import transform_points
from inhand.shared.tubes.cutouts.rack_mask import compute_rack_alpha
from inhand.shared.tubes.rack_locator import locate_empty_rack, locate_occluded_rack


@pytest.fixture(scope="module")
def rack_scans(collection):
    """The capture, metadata and true pose of each empty rack. Each capture has a patch of ghost points."""
    stored_captures = [stored for stored in list_captures(collection.path) if stored.stem.startswith("_rack")]
    scans = []
    for stored, T_base_rack in zip(stored_captures, collection.true_rack_poses, strict=True):
        capture = stored.load()
        capture.depth[600:606, 300:306] -= 0.05
        scans.append((capture, stored.record.situation, T_base_rack))
    return scans


def assert_same_pose_up_to_half_turn(T_base_rack, T_base_true):
    assert T_base_rack[:2, 3] == pytest.approx(T_base_true[:2, 3], abs=0.003)
    assert abs(T_base_rack[:2, 0] @ T_base_true[:2, 0]) > np.cos(np.radians(1))


def test_locate_empty_rack_ignores_ghost_points(rack_scans):
    for capture, metadata, T_base_true in rack_scans:
        assert_same_pose_up_to_half_turn(locate_empty_rack(capture, metadata), T_base_true)


def test_locate_empty_rack_rejects_object_of_another_size(rack_scans):
    capture, metadata, _ = rack_scans[-1]
    with pytest.raises(RejectedError, match="not 150×97"):
        locate_empty_rack(capture, metadata.model_copy(update={"rack_size": (0.15, 0.097, 0.058)}))


def test_locate_empty_rack_rejects_scan_without_depth(rack_scans):
    capture, metadata, _ = rack_scans[-1]
    with pytest.raises(RejectedError, match="no rack"):
        locate_empty_rack(replace(capture, depth=capture.depth * np.nan), metadata)


@pytest.mark.parametrize("sign", [1, -1])
def test_locate_occluded_rack_turns_symmetric_rack_towards_x_direction(rack_scans, model, sign):
    capture, metadata, T_base_true = rack_scans[0]
    x_direction = sign * T_base_true[:3, 0]
    location = locate_occluded_rack(
        capture,
        np.array(metadata.T_base_cam),
        model.get_rack_layout(),
        work_area=np.array(metadata.work_area),
        x_direction=x_direction,
    )
    assert_same_pose_up_to_half_turn(location.T_base_rack, T_base_true)
    assert location.T_base_rack[:3, 0] @ x_direction > 0


def test_compute_rack_alpha_matches_true_silhouette(rack_scans, collection):
    world = collection.twin.world
    for capture, metadata, T_base_true in rack_scans:
        alpha = compute_rack_alpha(capture, metadata, locate_empty_rack(capture, metadata))
        vertices = transform_points(np.linalg.inv(world.calibration.T_base_cam) @ T_base_true, world.rack.mesh.vertices)
        hull = cv2.convexHull(np.rint(capture.camera.project(vertices)).astype(np.int32))
        true_mask = cv2.fillConvexPoly(np.zeros_like(alpha), hull, 1) > 0
        mask = alpha > 127
        assert np.sum(true_mask & mask) / np.sum(true_mask | mask) > 0.95
