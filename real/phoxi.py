"""The driver of Photoneo PhoXi scanners, through PhoXi Control and `phoxi-api`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..shared.cell import Capture, Robot, Setup
from ..shared.cell.frames import as_stated, capture_of
from ..shared.errors import CellError
from ..shared.geometry.camera import Camera
from ..shared.geometry.lens import Lens
from ..shared.runtime.settings import MM
from .connection import Connection
from .vendors import RETRY_ADVICE, import_vendor_library, select_device, translate_errors

REMEDY = f"check the scanner in PhoXi Control, and {RETRY_ADVICE}"
INSTALL_REMEDY = "install 1.16 or newer, and set PHOXI_CONTROL_PATH"
TRIGGER_RETRY_INTERVAL_S = 0.05
EXAMPLE_ID_PREFIX = "InstalledExamples-"  # of the file cameras that PhoXi Control installs


class PhoXiSensor:
    """A `Sensor` on a connected `phoxi-api` device, whose exceptions are `error_type`.

    It reads the depth map, which is z in the camera frame whichever frame the scanner's point clouds are set to.
    """

    def __init__(self, device: Any, error_type: type[Exception], setup: Setup, timeout_ms: int) -> None:
        self._device = device
        self._error_type = error_type
        self._settings = setup.sensor
        self._timeout_ms = timeout_ms
        self._lens: Lens | None = None

    def capture(self) -> Capture:
        with translate_errors("The PhoXi gave no scan", REMEDY, self._error_type):
            frame = self._device.get_frame(self._trigger_frame(), self._timeout_ms)
        if not frame.Successful or frame.DepthMap is None or frame.Texture is None:
            raise CellError(f"The PhoXi's scan failed ({frame.Messages or 'no depth or texture'}); {REMEDY}")
        depth = frame.DepthMap[..., 0] * np.float32(MM)
        if frame.Texture.shape != (*depth.shape, 1):
            raise CellError(
                f"The PhoXi's texture has shape {frame.Texture.shape}, but must be grey and of the depth map's size "
                f"{depth.shape}; set Texture Source to LED or Laser"
            )
        lens = _read_lens(frame.Info, depth.shape)
        if self._lens is None or lens != self._lens:  # an equal lens is kept, because it caches its undistortion map
            self._lens = lens
        return as_stated(capture_of(frame.Texture[..., 0], depth, self._lens, self._settings.grey), self._settings)

    def _trigger_frame(self) -> int:
        """Return the new frame's ID, retrying for `timeout_ms` while the scanner is not ready.

        `wait_accept=True` would block instead, but `phoxi-api` fixes its timeout at one year.
        """
        timeout_s = self._timeout_ms / 1000
        deadline = time.monotonic() + timeout_s
        while True:
            try:
                return self._device.trigger_frame(wait_accept=False, wait_grabbing_end=False)
            except self._error_type as error:
                if time.monotonic() > deadline:
                    raise CellError(
                        f"The PhoXi accepted no trigger within cell.sensor.timeout_s={timeout_s:g} ({error}); {REMEDY}"
                    ) from None
            time.sleep(TRIGGER_RETRY_INTERVAL_S)


def _read_lens(frame_info: Any, image_shape: tuple[int, ...]) -> Lens:
    try:
        perspective = frame_info["CurrentCamera"]["PerspectiveSettings"]
        fx, _, cx, _, fy, cy, *_ = perspective["CameraMatrix"]
    except KeyError, TypeError, ValueError:
        raise CellError("The PhoXi reports no camera matrix; set its Projection Mode to Perspective") from None
    height, width = image_shape
    return Lens(Camera(width, height, fx, fy, cx, cy), tuple(perspective.get("DistortionCoefficients") or (0,) * 5))


def _is_file_camera(device: dict[str, Any]) -> bool:
    """The C++ API's flag is `IsFileCamera`. Its spelling in the device list is undocumented, so any is accepted."""
    is_flagged = any(value for key, value in device.items() if key.replace("_", "").lower().endswith("filecamera"))
    return is_flagged or device["id"].startswith(EXAMPLE_ID_PREFIX)


def _select_device_id(requested_id: str | None, devices: list[dict[str, Any]]) -> str:
    """A file camera replays saved scans, so it is selected only when `requested_id` names it."""
    device_ids = [device["id"] for device in devices if device["id"] == requested_id or not _is_file_camera(device)]
    return select_device(requested_id, device_ids, "PhoXi")


@contextmanager
def connect(setup: Setup, connection: Connection, robot: Robot | None = None) -> Iterator[PhoXiSensor]:
    """Open the scanner `cell.sensor.device` in a running PhoXi Control, and set it to software triggering."""
    api = import_vendor_library("phoxi_api", extra="phoxi")
    timeout_ms = round(connection.sensor.timeout_s * 1000)
    with translate_errors("PhoXi Control was not found", INSTALL_REMEDY, api.PhoXiError):
        control = api.PhoXiControl()
    if not control.is_phoxicontrol_running():
        raise CellError("PhoXi Control is not running; start it")
    with translate_errors("The PhoXi does not answer", REMEDY, api.PhoXiError):
        device_id = _select_device_id(connection.sensor.device, control.get_device_list())
        with control.connect(device_id, timeout_ms=timeout_ms) as device:
            device.stop_acquisition()
            if rejected_outputs := device.set_frame_settings({"DepthMap": True, "Texture": True}):
                raise CellError(f"The PhoXi will not send {rejected_outputs}; {REMEDY}")
            device.set_trigger_mode(api.PhoXiDevice.TriggerMode.SOFTWARE)
            device.start_acquisition()
            yield PhoXiSensor(device, api.PhoXiError, setup, timeout_ms)
