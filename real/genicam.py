"""The driver of GenICam 3D cameras, such as a PhoXi over GigE Vision, through `harvesters` and a GenTL producer."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..shared.cell import Capture, Robot, Setup
from ..shared.cell.frames import as_stated, capture_of
from ..shared.errors import CellError, InputError
from ..shared.geometry.camera import Camera
from ..shared.geometry.lens import Lens
from .connection import Connection, SensorConnection
from .vendors import RETRY_ADVICE, import_vendor_library, select_device, translate_errors

REMEDY = f"check the camera, its cable, and that no other program holds it; then {RETRY_ADVICE}"
COMPONENTS = ("Intensity", "Range")
BITS_BY_GREY_FORMAT = {"Mono12": 12, "Mono10": 10, "Mono16": 16, "Mono8": 8}
COLOUR_FORMATS = ("RGB8", "RGBa8")
IMAGE_FORMATS = (*COLOUR_FORMATS, *BITS_BY_GREY_FORMAT)  # in order of preference
METRES_PER_UNIT = {"Millimeter": 1e-3, "Inch": 0.0254}


class GenICamSensor:
    """A `Sensor` on a harvesters `acquirer`, whose exceptions are `error_types`.

    Acquisition starts once, because a GigE stream cannot restart without a reset. The owner of `acquirer` stops it.
    """

    def __init__(self, acquirer: Any, error_types: tuple[Any, ...], setup: Setup, connection: SensorConnection) -> None:
        self._acquirer = acquirer
        self._error_types = error_types
        self._settings = setup.sensor
        self._connection = connection
        self._nodes = acquirer.remote_device.node_map
        self._lens: Lens | None = None
        self._has_trigger = hasattr(self._nodes, "TriggerSoftware")
        self._is_trigger_pending = False
        self._enable_components()
        if self._has_trigger:
            self._enable_software_trigger()
        self._metres_per_unit = METRES_PER_UNIT[self._read_node("Scan3dDistanceUnit", "Millimeter")]
        self._scales, self._offsets = self._read_coordinate_mapping()
        has_invalid_value = self._read_node("Scan3dInvalidDataFlag", False)
        self._invalid_value = self._read_node("Scan3dInvalidDataValue", 0) if has_invalid_value else None
        if self._read_node("AcquisitionMode", "Continuous") != "Continuous":
            self._nodes.AcquisitionMode.value = "Continuous"
        acquirer.start()

    def capture(self) -> Capture:
        with translate_errors("The camera gave no frame", REMEDY, *self._error_types):
            self._request_new_frame()
            with self._fetch_buffer() as buffer:
                arrays_by_format = {
                    component.data_format: component.data.reshape(component.height, component.width, -1).copy()
                    for component in buffer.payload.components
                }
        self._is_trigger_pending = False
        image = self._decode_image(arrays_by_format)
        points = self._decode_points(arrays_by_format)
        if image.shape[:2] != points.shape[:2]:
            raise CellError(
                f"The camera's image and range differ in size, {image.shape[:2]} and {points.shape[:2]}; set both to "
                "come from one of its cameras"
            )
        self._lens = self._lens or self._find_lens(points)
        return as_stated(capture_of(image, points[..., -1], self._lens, self._settings.grey), self._settings)

    def _read_node(self, name: str, default: Any) -> Any:
        """Return the value of the GenICam node `name`, or `default` if the camera has no such node."""
        return getattr(self._nodes, name).value if hasattr(self._nodes, name) else default

    def _enable_components(self) -> None:
        """Enable only the intensity and range components, in formats that can be decoded."""
        nodes = self._nodes
        component_names = nodes.ComponentSelector.symbolics if hasattr(nodes, "ComponentSelector") else ()
        if not set(COMPONENTS) <= set(component_names):
            raise CellError("This camera has no Intensity and Range components, so it is not a 3D camera")
        # Range is selected last, because the Scan3d nodes describe the selected component.
        for name in sorted(component_names, key=lambda name: name == "Range"):
            nodes.ComponentSelector.value = name
            should_enable = name in COMPONENTS
            if nodes.ComponentEnable.value != should_enable:  # the node is read-only for some components
                nodes.ComponentEnable.value = should_enable
            if name == "Intensity" and nodes.PixelFormat.value not in IMAGE_FORMATS:
                self._select_image_format()
        # Full xyz points reveal the lens distortion, for which GenICam has no standard nodes.
        is_depth_only = self._read_node("Scan3dOutputMode", "") == "ProjectedC"
        if is_depth_only and "CalibratedABC_Grid" in nodes.Scan3dOutputMode.symbolics:
            nodes.Scan3dOutputMode.value = "CalibratedABC_Grid"

    def _select_image_format(self) -> None:
        pixel_format = self._nodes.PixelFormat
        supported_formats = [name for name in IMAGE_FORMATS if name in pixel_format.symbolics]
        if not supported_formats:
            raise CellError(f"The camera's images are {pixel_format.value}, but must be {' or '.join(IMAGE_FORMATS)}")
        pixel_format.value = supported_formats[0]

    def _enable_software_trigger(self) -> None:
        self._nodes.TriggerSelector.value = "FrameStart"
        self._nodes.TriggerMode.value = "On"
        self._nodes.TriggerSource.value = "Software"

    def _read_coordinate_mapping(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the scales (3,) and offsets (3,) that convert raw x, y and z to the camera's unit of length."""
        scales = np.ones(3)
        offsets = np.zeros(3)
        if hasattr(self._nodes, "Scan3dCoordinateSelector"):
            for axis, letter in enumerate("ABC"):
                self._nodes.Scan3dCoordinateSelector.value = f"Coordinate{letter}"
                scales[axis] = self._read_node("Scan3dCoordinateScale", 1)
                offsets[axis] = self._read_node("Scan3dCoordinateOffset", 0)
        return scales, offsets

    def _request_new_frame(self) -> None:
        """Ensure that the next buffer is exposed after this call, when the robot has stopped."""
        if self._is_trigger_pending:  # its late frame would be mistaken for the new one
            raise CellError(f"The camera did not answer the previous trigger; {REMEDY}")
        if self._has_trigger:
            self._is_trigger_pending = True
            self._nodes.TriggerSoftware.execute()
        else:
            for _ in range(self._acquirer.num_buffers + 1):  # every queued frame, and the one being exposed
                self._fetch_buffer().queue()

    def _fetch_buffer(self) -> Any:
        """Return the next complete buffer, or raise `CellError` after `cell.sensor.timeout_s`.

        Harvesters' `fetch` restarts its timeout after each incomplete frame, so on a lossy link it would never return.
        """
        timeout_s = self._connection.timeout_s
        deadline = time.monotonic() + timeout_s
        while (remaining_s := deadline - time.monotonic()) > 0:
            if buffer := self._acquirer.try_fetch(timeout=remaining_s):
                return buffer
        raise CellError(f"The camera sent no complete frame within cell.sensor.timeout_s={timeout_s:g}; {REMEDY}")

    def _decode_image(self, arrays_by_format: dict[str, np.ndarray]) -> np.ndarray:
        """Return RGB (H, W, 3), or grey counts (H, W) whose full scale is `sensor.grey.white` at any bit depth."""
        for name, bit_count in BITS_BY_GREY_FORMAT.items():
            if name in arrays_by_format:
                return arrays_by_format[name][..., 0] * np.float32(self._settings.grey.white / (2**bit_count - 1))
        for name in COLOUR_FORMATS:
            if name in arrays_by_format:
                return arrays_by_format[name][..., :3]
        raise CellError(f"The camera sent {', '.join(arrays_by_format)}, and no image; {REMEDY}")

    def _decode_points(self, arrays_by_format: dict[str, np.ndarray]) -> np.ndarray:
        """Return points (H, W, 3) in metres, or (H, W, 1) from a camera that sends only z."""
        channels = [arrays_by_format[name] for name in sorted(arrays_by_format) if name.startswith("Coord3D_")]
        if not channels:
            raise CellError(f"The camera sent {', '.join(arrays_by_format)}, and no range; {REMEDY}")
        raw_points = np.dstack(channels)
        axes = slice(-raw_points.shape[2], None)
        points = raw_points * np.float32(self._scales[axes]) + np.float32(self._offsets[axes])
        points *= np.float32(self._metres_per_unit)
        if self._invalid_value is not None:
            points[raw_points[..., -1] == self._invalid_value] = np.nan
        return points

    def _find_lens(self, points: np.ndarray) -> Lens:
        """Take the lens from `cell.sensor.intrinsics`, else from the camera's nodes, else from a fit to `points`."""
        height, width, channel_count = points.shape
        if intrinsics := self._connection.intrinsics:
            camera = Camera(width, height, intrinsics.fx, intrinsics.fy, intrinsics.cx, intrinsics.cy)
            return Lens(camera, intrinsics.distortion)
        if channel_count == 1 and (fx := self._read_node("Scan3dFocalLength", None)):
            fy = fx * self._read_node("Scan3dAspectRatio", 1)
            cx = self._read_node("Scan3dPrincipalPointU", 0)
            cy = self._read_node("Scan3dPrincipalPointV", 0)
            return Lens(Camera(width, height, fx, fy, cx, cy))
        if channel_count == 3 and (lens := Lens.from_point_cloud(points)):
            return lens
        raise CellError(
            "The camera's points fit no lens. Let it see the table, and set its coordinate space to the camera's; "
            "or give cell.sensor.intrinsics"
        )


@contextmanager
def connect(setup: Setup, connection: Connection, robot: Robot | None = None) -> Iterator[GenICamSensor]:
    """Open the camera `cell.sensor.device` through the GenTL producer `cell.sensor.producer`."""
    settings = connection.sensor
    harvesters = import_vendor_library("harvesters.core", extra="genicam")
    error_types = tuple(
        import_vendor_library(name, extra="genicam").GenericException for name in ("genicam.gentl", "genicam.genapi")
    )
    if settings.producer is None or not settings.producer.is_file():
        raise InputError("Set cell.sensor.producer to a GenTL producer's .cti file, such as mvGenTLProducer.cti")
    with translate_errors("The camera does not answer", REMEDY, *error_types), harvesters.Harvester() as harvester:
        harvester.add_file(str(settings.producer))
        harvester.update()
        serial_numbers = [device.serial_number for device in harvester.device_info_list]
        serial_number = select_device(settings.device, serial_numbers, "GenICam camera")
        sigint_handler = signal.getsignal(signal.SIGINT)
        with harvester.create({"serial_number": serial_number}) as acquirer:
            # Harvesters installs a handler that swallows Ctrl-C, which must stop the robot.
            if signal.getsignal(signal.SIGINT) != sigint_handler:
                signal.signal(signal.SIGINT, sigint_handler)
            yield GenICamSensor(acquirer, error_types, setup, settings)
