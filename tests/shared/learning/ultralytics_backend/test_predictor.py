import numpy as np
import pytest
import torch
from inhand.shared.errors import InputError
from inhand.shared.learning.ultralytics_backend.predictor import _suppress_duplicate_masks, check_capacity


def test_mask_suppression_keeps_every_distinct_weak_candidate():
    rows = torch.tensor([[4 * index, 0, 4 * index + 2, 2, 0.01, 0, 1] for index in range(150) for _ in range(2)])
    kept_rows, *_ = _suppress_duplicate_masks(rows, torch.ones(1, 4, 600), 1, None)
    torch.testing.assert_close(kept_rows, rows[::2])


def test_check_capacity_refuses_an_image_that_fills_every_output():
    with pytest.raises(InputError, match="at most 300 objects"):
        check_capacity(np.full(300, 0.9), 0.25)
