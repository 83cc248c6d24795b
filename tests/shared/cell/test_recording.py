import json

import numpy as np
import pytest
from inhand.shared.cell import Capture
from inhand.shared.cell.recording import CaptureMetadata, list_captures, write_capture
from inhand.shared.errors import InputError
from inhand.shared.geometry.camera import Camera
from inhand.shared.imaging.image_io import GreyMapping
from inhand.shared.picking.source_frames import list_source_frames
from inhand.shared.runtime.filesystem import OutputDirectory

STEM = "a.b é-0001"


@pytest.fixture
def capture(tmp_path):
    """A random capture that is stored in `tmp_path`."""
    rng = np.random.default_rng(0)
    depth = np.where(rng.random((30, 40)) < 0.2, np.nan, rng.uniform(0.4, 1.3, (30, 40))).astype(np.float32)
    raw = rng.integers(0, 4096, (30, 40), np.uint16)
    capture = Capture(raw, depth, Camera(40, 30, 50, 51, 19, 14), GreyMapping(white=4095))
    identity = np.eye(4).tolist()
    metadata = CaptureMetadata(kind="rack", joints=[[0.0]], T_base_cam=identity, T_base_projector=identity)
    write_capture(OutputDirectory(tmp_path), STEM, capture, metadata)
    return capture


def test_stored_capture_round_trips(capture, tmp_path):
    (stored,) = list_captures(tmp_path)
    loaded = stored.load()
    assert np.array_equal(loaded.raw, capture.raw)
    np.testing.assert_allclose(loaded.depth, capture.depth, atol=1.1e-5)
    assert (loaded.camera, loaded.grey) == (capture.camera, capture.grey)


@pytest.mark.parametrize("suffix", [".png", ".depth.png"])
def test_stored_capture_is_found_by_either_image_when_its_class_has_a_dot(capture, tmp_path, suffix):
    (frame,) = list_source_frames(tmp_path / f"{STEM}{suffix}", None)
    assert frame.calibration
    assert np.array_equal(frame.load().raw, capture.raw)


def test_list_captures_rejects_a_newer_format(capture, tmp_path):
    record_path = tmp_path / f"{STEM}.json"
    record_path.write_text(json.dumps({**json.loads(record_path.read_bytes()), "format": 99}))
    with pytest.raises(InputError, match="upgrade inhand"):
        list_captures(tmp_path)
