"""The trigger box's driver against its real firmware, compiled for this computer, through a pseudo-terminal."""

import os
import pty
import shutil
import subprocess
import time
import tty
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from inhand.real import booth
from inhand.real.connection import LightsConnection
from inhand.real.trigger.driver import connect
from inhand.shared.cell import Capture
from inhand.shared.collection.filming import film_uv_pairs
from inhand.shared.collection.settings import FilmSettings
from inhand.shared.errors import CellError, InputError
from inhand.shared.imaging.image_io import read_image
from support.truth import ROOT

REGULAR_PIN = "2"
UV_PIN = "3"
CAMERA_PIN = "4"
FIRMWARE_UV_TIMEOUT_S = 2
REGULAR_ONLY = (True, False)
UV_ONLY = (False, True)


@dataclass
class RunningFirmware:
    process: subprocess.Popen
    connection: LightsConnection
    pin_log_path: Path

    def read_pin_changes(self):
        """Return each write to a pin so far, as (pin, level)."""
        return [tuple(line.split()) for line in self.pin_log_path.read_text().splitlines()]

    def read_lamp_states(self):
        """Return whether the regular lamp is on, and whether the UV lamp is."""
        levels = dict(self.read_pin_changes())
        return levels[REGULAR_PIN] == "1", levels[UV_PIN] == "1"


@pytest.fixture(scope="module")
def firmware_executable(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("g++ is needed to compile the firmware")
    executable = tmp_path_factory.mktemp("firmware") / "trigger"
    options = ["-Wall", "-Werror", "-include", Path(__file__).with_name("arduino.h"), "-x", "c++"]
    subprocess.run(["g++", *options, ROOT / "real/trigger/trigger.ino", "-o", executable], check=True)
    return executable


@pytest.fixture
def serial_link():
    device_fd, host_fd = pty.openpty()
    tty.setraw(host_fd)
    yield SimpleNamespace(device_fd=device_fd, host_fd=host_fd, port=os.ttyname(host_fd))
    os.close(device_fd)
    os.close(host_fd)


@pytest.fixture
def firmware(firmware_executable, serial_link, tmp_path):
    pin_log_path = tmp_path / "pins"
    device_fd = serial_link.device_fd
    with (
        pin_log_path.open("w") as pin_log,
        subprocess.Popen(firmware_executable, stdin=device_fd, stdout=device_fd, stderr=pin_log) as process,
    ):
        yield RunningFirmware(process, LightsConnection(port=serial_link.port), pin_log_path)
        process.kill()


def send_invalid_command(serial_link):
    os.write(serial_link.host_fd, b"SET 1 1" + 300 * b"x" + b"\n")
    time.sleep(0.3)


def test_switch_sets_lamps_before_triggering_camera(firmware):
    with connect(firmware.connection) as lights:
        lights.switch(regular=False, uv=True)
        expected_changes = [(REGULAR_PIN, "0"), (UV_PIN, "1"), (CAMERA_PIN, "1"), (CAMERA_PIN, "0")]
        assert firmware.read_pin_changes()[-4:] == expected_changes


def test_connect_switches_uv_off_after_exception(firmware):
    with pytest.raises(KeyboardInterrupt), connect(firmware.connection) as lights:
        lights.switch(regular=False, uv=True)
        raise KeyboardInterrupt
    assert firmware.read_lamp_states() == REGULAR_ONLY


def test_firmware_switches_uv_off_after_timeout(firmware):
    with connect(firmware.connection) as lights:
        lights.switch(regular=True, uv=True)
        time.sleep(FIRMWARE_UV_TIMEOUT_S + 0.3)
        assert firmware.read_lamp_states() == REGULAR_ONLY


def test_firmware_switches_uv_off_after_invalid_command(firmware, serial_link):
    with connect(firmware.connection) as lights:
        lights.switch(regular=True, uv=True)
        send_invalid_command(serial_link)
        assert firmware.read_lamp_states() == REGULAR_ONLY


def test_switch_ignores_response_to_earlier_command(firmware, serial_link):
    with connect(firmware.connection) as lights:
        send_invalid_command(serial_link)
        lights.switch(regular=False, uv=True)
        assert firmware.read_lamp_states() == UV_ONLY


def test_switch_raises_if_box_stops_responding(firmware):
    with pytest.raises(CellError, match="answered '' to SET 1 1"), connect(firmware.connection) as lights:
        firmware.process.kill()
        firmware.process.wait()
        lights.switch(regular=True, uv=True)


@pytest.fixture
def filming(firmware, setup, tmp_path):
    """Film two takes with a camera whose red channel shows the regular lamp, and whose green one the UV lamp."""

    def capture():
        return Capture(
            np.full((16, 16, 3), 255, np.uint8) * np.uint8([*firmware.read_lamp_states(), 0]), None, None, None
        )

    prompts = []
    connect_booth = partial(
        booth.connect,
        setup,
        0,
        sensor=lambda *_: nullcontext(SimpleNamespace(capture=capture)),
        connection={"lights": {"port": firmware.connection.port}},
        ask=prompts.append,
    )
    film_uv_pairs(connect_booth, tmp_path / "film", FilmSettings(takes=2, pairs=2, dark=True), "box")
    return SimpleNamespace(paths=sorted(tmp_path.glob("film/*/*.jpg")), prompts=prompts)


def test_booth_captures_each_frame_under_its_own_lamp(filming):
    channels = [(path.stem.rpartition("_")[2], read_image(path)[0, 0].argmax()) for path in filming.paths]
    assert channels == [("rgb", 0), ("uv", 1)] * 4


def test_booth_warns_of_uv_before_each_take(filming):
    assert ["UV glasses" in prompt for prompt in filming.prompts] == [True, True]


def test_connect_requires_port():
    with pytest.raises(InputError, match=r"cell\.lights\.port="), connect(LightsConnection()):
        pass


def test_connect_reports_missing_port(tmp_path):
    with pytest.raises(CellError, match="cannot be opened"), connect(LightsConnection(port=str(tmp_path / "none"))):
        pass


def test_connect_reports_missing_handshake(serial_link):
    connection = LightsConnection(port=serial_link.port, timeout_s=0.1, response_timeout_s=0.1)
    with pytest.raises(CellError, match="not 'INHAND TRIGGER 1'"), connect(connection):
        pass
