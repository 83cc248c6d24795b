"""`cell=real` as a user rehearses it, against `inhand emulate`."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from inhand.real.connection import PASSWORD_VARIABLE
from inhand.shared.commands.launch import execute
from inhand.shared.cutouts.record import read_cutouts
from inhand.shared.errors import CellError, InputError
from support.emulation import TEST_PASSWORD, make_real_cell_overrides, run_emulator, write_true_calibration

SEED = 2
CAPTURE_OVERRIDES = ["plan.captures=4", "collect.racks=2", f"seed={SEED}"]
TRAINING_OVERRIDES = ["images=24", "epochs=1", "model.windows=32"]


@pytest.fixture(scope="module")
def rehearsal(setup, tmp_path_factory):
    """A calibration, and a whole run with it, through the drivers."""
    directory = tmp_path_factory.mktemp("rehearsal")
    calibration_directory = directory / "calibration"
    run_directory = directory / "run"
    with run_emulator(setup, SEED) as emulator:
        execute("calibrate", [*make_real_cell_overrides(emulator), "calibrate.views=8", f"out={calibration_directory}"])
    with run_emulator(setup, SEED) as emulator:
        overrides = [
            *make_real_cell_overrides(emulator),
            *CAPTURE_OVERRIDES,
            *TRAINING_OVERRIDES,
            "acceptance=1",
            f"calibration={calibration_directory}",
            f"out={run_directory}",
        ]
        summary = execute("run", overrides)
    return SimpleNamespace(
        directory=directory,
        calibration_override=f"calibration={calibration_directory}",
        run_directory=run_directory,
        overrides=overrides,
        summary=summary,
    )


def test_driver_gives_same_cutouts_as_twin(rehearsal, tmp_path):
    execute("collect", [*CAPTURE_OVERRIDES, rehearsal.calibration_override, f"out={tmp_path / 'captures'}"])
    execute("cut", [f"captures={tmp_path / 'captures'}", f"out={tmp_path / 'cut'}"])
    expected_caps, expected_racks = read_cutouts(tmp_path / "cut")
    caps, racks = read_cutouts(rehearsal.run_directory / rehearsal.summary["stages"]["cut"])
    assert len(expected_caps) == 32
    assert [(cap.path.name, cap.box_xywh) for cap in caps] == [(cap.path.name, cap.box_xywh) for cap in expected_caps]
    # Angles are sent as degrees with four decimals, which changes a few pixels.
    is_different = [
        (cap.read_rgba() != expected.read_rgba()).ravel() for cap, expected in zip(caps, expected_caps, strict=True)
    ]
    assert np.concatenate(is_different).mean() < 0.01
    for rack, expected in zip(racks, expected_racks, strict=True):
        assert np.array(rack.view["T_base_rack"]) == pytest.approx(np.array(expected.view["T_base_rack"]), abs=0.003)


def test_rehearsal_reports_each_hole(rehearsal):
    (rack,) = json.loads((rehearsal.run_directory / "holes.json").read_text())
    assert sum(rehearsal.summary["holes"].values()) == len(rack["holes"]) == 50
    assert "E10" in (rehearsal.run_directory / "report.html").read_text()


def test_rehearsal_is_not_reported_as_real(rehearsal):
    assert "map50" not in rehearsal.summary
    assert "not scored on real scenes" in (rehearsal.run_directory / "report.html").read_text()


def test_password_is_not_stored(rehearsal):
    paths = [path for path in rehearsal.directory.rglob("*") if path.is_file()]
    assert not [path for path in paths if TEST_PASSWORD.encode() in path.read_bytes()]


def test_finished_real_run_is_not_repeated(rehearsal):
    with pytest.raises(InputError, match="is finished"):
        execute("run", rehearsal.overrides)


def test_replay_of_run_reuses_captures_and_acceptance_racks(rehearsal, tmp_path):
    overrides = [f"captures={rehearsal.run_directory}", *TRAINING_OVERRIDES, f"seed={SEED}", f"out={tmp_path}"]
    summary = execute("run", overrides)
    assert summary["holes"] == rehearsal.summary["holes"]
    assert summary["captures_per_class"] == 4


def test_replay_of_captures_alone_is_not_scored(rehearsal, tmp_path):
    capture_directory = rehearsal.run_directory / rehearsal.summary["stages"]["collect"]
    summary = execute("run", ["cell=replay", f"captures={capture_directory}", *TRAINING_OVERRIDES, f"out={tmp_path}"])
    assert "not scored on real scenes" in summary["scored_on"]
    assert "Not scored on real scenes" in Path(summary["report"]).read_text()


def collect_in_real_cell(output_directory, *overrides):
    execute("collect", ["cell=real", "plan.captures=2", *overrides, f"out={output_directory}"])


def test_real_cell_requires_calibration(tmp_path):
    with pytest.raises(InputError, match="needs a calibration"):
        collect_in_real_cell(tmp_path)


def test_real_sensor_rejects_rendered_calibration(rehearsal, tmp_path):
    with pytest.raises(InputError, match="made on renders"):
        collect_in_real_cell(tmp_path, rehearsal.calibration_override)


def test_real_cell_requires_address(rehearsal, tmp_path):
    with pytest.raises(InputError, match="Give address="):
        collect_in_real_cell(tmp_path, rehearsal.calibration_override, "sensor=emulated")


def test_emulated_sensor_mirrors_robot_at_other_address(setup, tmp_path, monkeypatch):
    with run_emulator(setup) as robot_emulator, run_emulator(setup) as sensor_emulator:
        twin = robot_emulator.controller.twin

        def answer_prompt(prompt):
            if match := re.search(r"Hold a (?P<class_name>\w+) tube between the (?P<arm>\w+)", prompt):
                twin.cell.operator.hand_over(match["arm"], match["class_name"], twin.cell.grippers[match["arm"]])
            return "yes"

        monkeypatch.setattr("inhand.real.tubes.emulated_operator.ask_in_terminal", answer_prompt)
        overrides = [
            *make_real_cell_overrides(robot_emulator),
            f"cell.sensor.address={sensor_emulator.address}",
            f"calibration={write_true_calibration(twin.world, tmp_path / 'calibration')}",
            "plan.captures=2",
            "collect.racks=0",
            "acceptance=0",
        ]
        execute("collect", [*overrides, f"out={tmp_path / 'captures'}"])
    assert robot_emulator.controller.moves
    assert not sensor_emulator.controller.moves
    summary = execute("cut", [f"captures={tmp_path / 'captures'}", f"out={tmp_path / 'cut'}"])
    assert set(summary["cutouts"].values()) == {4}


def check_controller_is_unchanged(emulator):
    assert not emulator.controller.files
    assert not emulator.controller.moves
    assert not emulator.sessions


def test_doctor_passes_ready_cell_without_changing_it(emulator, tmp_path):
    calibration_directory = write_true_calibration(emulator.controller.twin.world, tmp_path / "calibration")
    overrides = [*make_real_cell_overrides(emulator), f"calibration={calibration_directory}", f"out={tmp_path}"]
    assert not execute("doctor", overrides)["failed"]
    check_controller_is_unchanged(emulator)


def test_doctor_reports_each_failure_with_its_remedy(emulator, tmp_path):
    emulator.controller.switch_to_manual()
    with pytest.raises(CellError, match=r"calibration, mode, motors$"):
        execute("doctor", [*make_real_cell_overrides(emulator), f"out={tmp_path}"])
    assert "switch it to automatic" in json.loads((tmp_path / "summary.json").read_text())["failed"]["mode"]
    check_controller_is_unchanged(emulator)


def test_emulate_serves_until_ctrl_c(tmp_path, monkeypatch):
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)
    command = [Path(sys.executable).with_name("inhand"), "emulate", "port=0", f"out={tmp_path / 'emulate'}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            instructions = "".join(process.stdout.readline() for _ in range(4))
            monkeypatch.setenv(PASSWORD_VARIABLE, re.search(rf"{PASSWORD_VARIABLE}=(\w+)", instructions)[1])
            overrides = re.search("inhand calibrate (.*)", instructions)[1].split()
            with pytest.raises(CellError, match=r"above: calibration$"):
                execute("doctor", [*overrides, f"out={tmp_path}"])
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()
    assert process.returncode == 0
