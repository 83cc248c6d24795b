"""`inhand calibrate` on the twin's scans of the printed board."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from inhand.shared.calibration.from_cell import calibrate_cell
from inhand.shared.calibration.settings import CalibrateSettings
from inhand.shared.cell import board
from inhand.shared.cell.calibration_result import CalibrationResult
from inhand.shared.commands.launch import execute
from inhand.shared.errors import InputError
from inhand.sim.model.perturbations import Perturbations
from inhand.sim.model.world import World
from support.truth import load_setup, measure_calibration_errors

SEED = 4
SCANNER_ERROR = {"calibration_mm": 25, "calibration_deg": 2}
MM_PER_POINT = 25.4 / 72


@pytest.fixture(scope="module")
def calibration_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("calibration")
    overrides = [f"cell.flaws.{key}={value}" for key, value in SCANNER_ERROR.items()]
    summary = execute("calibrate", [*overrides, f"seed={SEED}", f"out={directory}"])
    return SimpleNamespace(directory=directory, summary=summary)


def test_calibrate_cell_recovers_displaced_scanner_and_mounts(calibration_run, setup):
    world = World(setup, Perturbations(**SCANNER_ERROR), SEED)
    errors = measure_calibration_errors(world, CalibrationResult.load(calibration_run.directory))
    assert errors["hands_mm"] < 0.3
    assert errors["arms_mm"] < 1
    assert errors["degrees"] < 0.1


def test_calibrate_cell_reports_fit_and_held_out_errors(calibration_run):
    assert 0 < calibration_run.summary["rms_mm"] < calibration_run.summary["held_out_mm"] < 0.3


def test_calibrate_cell_writes_overlay(calibration_run):
    assert cv2.imread(str(calibration_run.summary["overlay"])).shape[1] == 1600


def test_calibrate_cell_rejects_mount_shift_over_limit(calibration_run, setup, model, tmp_path):
    (capture_directory,) = calibration_run.directory.glob("stages/board-*")
    settings = CalibrateSettings(max_mount_shift_mm=0.01)
    with pytest.raises(InputError, match=r"max_mount_shift_mm=0\.01"):
        calibrate_cell(capture_directory, model.chains, setup, tmp_path, settings)
    assert not (tmp_path / "calibration.json").exists()


def test_calibrate_settings_record_only_changed_mount_limits():
    assert CalibrateSettings().model_dump() == {"views": 16, "max_mm": 5}
    assert CalibrateSettings(max_mount_shift_mm=20).model_dump()["max_mount_shift_mm"] == 20


def test_board_pdf_has_true_size():
    pdf = board.render_board_pdf()
    page = cv2.imdecode(np.frombuffer(pdf[pdf.index(b"\xff\xd8") :], np.uint8), cv2.IMREAD_GRAYSCALE)
    page_width_mm = float(pdf.split(b"/MediaBox [")[1].split()[2]) * MM_PER_POINT
    corners = cv2.findChessboardCorners(page, board.CORNER_COUNTS)[1].reshape(5, 6, 2)
    square_px = np.linalg.norm(corners[0, 0] - corners[0, 5]) / 5
    assert square_px * page_width_mm / page.shape[1] == pytest.approx(14, abs=0.05)


def test_calibration_file_with_non_rigid_transform_is_rejected(tmp_path):
    (tmp_path / "calibration.json").write_text(json.dumps({"format": 1, "T_base_cam": [[1] * 4] * 4, "held_out_mm": 0}))
    with pytest.raises(InputError, match="T_base_cam: it is no pose"):
        load_setup(f"calibration={tmp_path}")
