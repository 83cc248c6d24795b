"""Behaviour of the individual sensor drivers, beyond the common contract."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
from inhand.real import cell, genicam, phoxi, realsense
from inhand.real.connection import Connection, SensorConnection
from inhand.shared.errors import CellError, InputError
from phoxi_api.exceptions import PhoXiDisconnectedError, PhoXiTimeoutError
from support.fake_sensors import (
    REALSENSE_SERIAL,
    FakeGigECamera,
    FakePhoXiLibrary,
    TiltedPlaneScene,
    attach_realsense,
    find_viky_producer,
)
from support.truth import load_setup

FILE_CAMERA_ID = FakePhoXiLibrary.FILE_CAMERAS[0]


@pytest.fixture(scope="module")
def small_setup():
    return load_setup("sensor.native_size=[320,200]")


@pytest.fixture(scope="module")
def scene():
    return TiltedPlaneScene()


@pytest.fixture
def phoxi_library(scene):
    with FakePhoXiLibrary(scene).install() as library:
        yield library


def capture_once(driver, setup, **sensor_settings):
    with driver.connect(setup, Connection(sensor=sensor_settings)) as sensor:
        return sensor.capture()


def open_genicam(camera, setup):
    return genicam.GenICamSensor(camera, (), setup, SensorConnection(timeout_s=0.5))


def test_phoxi_bins_frame_and_keeps_raw_counts(small_setup, scene, phoxi_library):
    capture = capture_once(phoxi, small_setup)
    assert capture.raw.shape == (100, 160)
    assert np.median(capture.raw) == 301
    assert capture.grey.white == 4095
    scene.check_capture(capture)


def test_phoxi_disconnects_on_exit(small_setup, phoxi_library):
    with phoxi.connect(small_setup, Connection()):
        assert phoxi_library.is_attached
    assert not phoxi_library.is_attached


@pytest.mark.parametrize("fault", [PhoXiTimeoutError("Timeout"), PhoXiDisconnectedError("gone"), "Laser interlock"])
def test_phoxi_reports_cause_of_failed_scan(small_setup, phoxi_library, fault):
    phoxi_library.fault = fault
    with pytest.raises(CellError, match=f"{fault}.*same command"):
        capture_once(phoxi, small_setup)


def test_phoxi_rejects_frame_of_unexpected_size(setup, phoxi_library):
    with pytest.raises(CellError, match=r"320×200.* sensor\.native_size"):
        capture_once(phoxi, setup)


@pytest.mark.parametrize(("requested_id", "expected_id"), [(None, "ABC-123"), (FILE_CAMERA_ID, FILE_CAMERA_ID)])
def test_phoxi_selects_file_camera_only_by_name(small_setup, phoxi_library, requested_id, expected_id):
    with phoxi.connect(small_setup, Connection(sensor={"device": requested_id})):
        assert phoxi_library.connected_id == expected_id


@pytest.mark.parametrize(
    "file_camera",
    [
        {"id": FILE_CAMERA_ID},
        {"id": "saved-scans", "is_file_camera": True},
        {"id": "saved-scans", "IsFileCamera": True},
    ],
)
def test_phoxi_does_not_treat_lone_file_camera_as_scanner(small_setup, phoxi_library, file_camera):
    phoxi_library.devices = [file_camera]
    with pytest.raises(CellError, match="No PhoXi was found"):
        capture_once(phoxi, small_setup)


def test_phoxi_retries_rejected_trigger(small_setup, scene, phoxi_library):
    phoxi_library.recovery_s = 0.5
    scene.check_capture(capture_once(phoxi, small_setup))
    assert phoxi_library.rejection_count > 0
    assert phoxi_library.trigger_count == 1


def test_phoxi_trigger_times_out_if_scanner_is_never_ready(small_setup, phoxi_library):
    phoxi_library.recovery_s = np.inf
    with pytest.raises(CellError, match=r"no trigger within cell\.sensor\.timeout_s=0\.2 .*code: -1"):
        capture_once(phoxi, small_setup, timeout_s=0.2)


def test_live_realsense_names_unsupported_size(setup, realsense_recording):
    with (
        attach_realsense(realsense_recording),
        pytest.raises(CellError, match=r"sensor\.native_size=\[2064, 1544\] at 30 fps"),
    ):
        capture_once(realsense, setup)


def test_live_realsense_lists_serial_numbers_if_device_is_absent(small_setup, realsense_recording):
    with attach_realsense(realsense_recording), pytest.raises(InputError, match=REALSENSE_SERIAL):
        capture_once(realsense, small_setup, device="999")


def test_live_realsense_discards_configured_frame_counts(small_setup, realsense_recording):
    connection = Connection(sensor={"warm_up_frames": 4, "stale_frames": 1})
    with attach_realsense(realsense_recording), realsense.connect(small_setup, connection) as sensor:
        pipeline = sensor._pipeline = mock.Mock(wraps=sensor._pipeline)
        sensor.capture()
        assert pipeline.wait_for_frames.call_count == 5
        sensor.capture()
        assert pipeline.wait_for_frames.call_count == 7


@pytest.mark.parametrize(
    ("driver", "sensor_settings", "expected_message"),
    [
        (phoxi, {}, "PHOXI_CONTROL_PATH"),
        (genicam, {}, "cell.sensor.producer"),
        (genicam, {"producer": find_viky_producer()}, "cell.sensor.device .*: 0, 1, 2"),
        (genicam, {"producer": find_viky_producer(), "device": "0"}, "fit no lens"),
        (realsense, {"recording": __file__}, "RealSense does not start"),
    ],
)
def test_driver_names_missing_prerequisite(small_setup, driver, sensor_settings, expected_message, monkeypatch):
    monkeypatch.delenv("PHOXI_CONTROL_PATH", raising=False)
    with pytest.raises((CellError, InputError), match=expected_message):
        capture_once(driver, small_setup, **sensor_settings)


@pytest.mark.parametrize("has_xyz", [True, False])
def test_genicam_finds_lens_from_points_or_nodes(small_setup, has_xyz):
    scene = TiltedPlaneScene() if has_xyz else TiltedPlaneScene(distortion=[0.0] * 5)
    capture = open_genicam(FakeGigECamera(scene, has_xyz=has_xyz), small_setup).capture()
    assert capture.raw.max() == 4095
    scene.check_capture(capture)


@pytest.mark.parametrize("has_trigger", [True, False])
def test_genicam_captures_new_frames_without_restarting_stream(small_setup, scene, has_trigger):
    camera = FakeGigECamera(scene, has_trigger=has_trigger)
    sensor = open_genicam(camera, small_setup)
    stale_frame_count = 0 if has_trigger else camera.num_buffers + 1  # exposed while the robot moves
    for counts in (100, 200, 300):
        for _ in range(stale_frame_count):
            camera.expose_frame()
        camera.background_counts = counts
        assert np.median(sensor.capture().raw) == round(counts * 4095 / 1023)


def test_genicam_does_not_return_late_frame_of_previous_trigger(small_setup, scene):
    camera = FakeGigECamera(scene)
    sensor = open_genicam(camera, small_setup)
    camera.is_delivering = False
    with pytest.raises(CellError, match=r"no complete frame within cell\.sensor\.timeout_s=0\.5"):
        sensor.capture()
    camera.is_delivering = True
    with pytest.raises(CellError, match="previous trigger"):
        sensor.capture()


def test_doctor_reports_failure_of_second_scan(small_setup, scene):
    capture = open_genicam(FakeGigECamera(scene), small_setup).capture()
    sensor = mock.Mock()
    sensor.capture.side_effect = [capture, CellError("second scan failed")]
    checks = cell.iterate_checks(
        small_setup, robot=None, sensor=lambda *_: nullcontext(sensor), stand_in=None, connection={}
    )
    with pytest.raises(CellError, match="second scan failed"):
        dict(checks)["sensor"]()
