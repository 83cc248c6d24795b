import numpy as np
import pytest
from inhand.shared.calibration.hand_eye import estimate_hand_eye, make_folds
from inhand.shared.errors import InputError
from inhand.shared.geometry.transforms import make_transform, make_transform_from_vector

T_BASE_CAM = make_transform((0.3, 0.1, 0.9), (2.9, 0.1, 1.3))
T_HAND_BOARD = make_transform((0.1, 0.02, 0.03), (0.3, 0, 1))
HAND_POSES = np.array([make_transform_from_vector(row) for row in np.random.default_rng(0).uniform(-1, 1, (8, 6))])


def test_estimate_hand_eye_recovers_both_poses():
    estimate = estimate_hand_eye(HAND_POSES, np.linalg.inv(T_BASE_CAM) @ HAND_POSES @ T_HAND_BOARD)
    assert estimate.T_base_cam == pytest.approx(T_BASE_CAM, abs=1e-9)
    assert estimate.T_hand_board == pytest.approx(T_HAND_BOARD, abs=1e-9)


def test_estimate_hand_eye_rejects_stationary_board():
    with pytest.raises(InputError, match="degenerate"):
        estimate_hand_eye(HAND_POSES, np.tile(T_HAND_BOARD, (len(HAND_POSES), 1, 1)))


@pytest.mark.parametrize(("sample_count", "expected_fold_count"), [(6, 6), (25, 10)])
def test_make_folds_holds_out_each_sample_once(sample_count, expected_fold_count):
    folds = make_folds(sample_count)
    assert len(folds) == expected_fold_count
    assert np.sum(folds, axis=0).tolist() == [1] * sample_count
