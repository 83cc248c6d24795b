import json
import subprocess
import sys

import pytest

# A fresh interpreter, since other tests have imported ultralytics and transformers.
HOST_PROGRAM = """
import json, logging, os, sys
import cv2, numpy as np, torch, transformers
from huggingface_hub.utils import are_progress_bars_disabled

def read_host_state():
    return {
        "environment": dict(os.environ),
        "threads": [torch.get_num_threads(), cv2.getNumThreads()],
        "log_levels": [logging.getLogger().level, transformers.logging.get_verbosity()],
        "progress_bars": [transformers.logging.is_progress_bar_enabled(), are_progress_bars_disabled()],
    }

torch.set_num_threads(1)
before = read_host_state()
from inhand.shared.cutouts.photos.models import PhotoModels
from inhand.shared.cutouts.photos.settings import PhotoSettings
import inhand.shared.cutouts.sources.photos

features = PhotoModels(PhotoSettings()).encoder.compute_features(np.zeros((10, 640, 3), np.uint8))
report = {"before": before, "after": read_host_state(), "modules": list(sys.modules), "shape": features.shape}
print(json.dumps(report))
"""


@pytest.fixture(scope="module")
def host_report():
    process = subprocess.run([sys.executable, "-c", HOST_PROGRAM], capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def test_pretrained_model_leaves_host_process_unchanged(host_report):
    assert host_report["after"] == host_report["before"]


def test_pretrained_model_does_not_import_ultralytics(host_report):
    assert "ultralytics" not in host_report["modules"]


def test_patch_encoder_keeps_minimum_grid_for_narrow_image(host_report):
    assert host_report["shape"][:2] == [5, 32]
