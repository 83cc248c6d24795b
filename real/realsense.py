"""The driver of Intel RealSense cameras and their recordings, through `pyrealsense2`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from ..shared.cell import Capture, Robot, Setup
from ..shared.cell.frames import as_stated, capture_of, registered
from ..shared.errors import CellError, InputError
from ..shared.geometry.camera import Camera
from ..shared.geometry.lens import Lens
from ..shared.geometry.transforms import make_transform_from_rotation
from .connection import Connection, SensorConnection
from .vendors import RETRY_ADVICE, import_vendor_library, select_device, translate_errors

REMEDY = f"check its USB 3 cable, and that no other program holds it; then {RETRY_ADVICE}"
LENS_FIT_ROWS = 24
LENS_FIT_COLUMNS = 32
FRAME_RATE = 30  # of both streams: at unequal rates, a frame set repeats the slower stream's last frame


class RealSenseSensor:
    """A colour `Sensor` on a started `pipeline` of the module `rs`, with depth registered to the colour camera."""

    def __init__(self, rs: Any, pipeline: Any, setup: Setup, connection: SensorConnection) -> None:
        self._pipeline = pipeline
        self._settings = setup.sensor
        self._timeout_ms = round(connection.timeout_s * 1000)
        is_live = connection.recording is None
        self._stale_frame_count = connection.stale_frames if is_live else 0
        self._discard_count = connection.warm_up_frames if is_live else 0
        profile = pipeline.get_active_profile()
        colour_stream = profile.get_stream(rs.stream.color).as_video_stream_profile()
        depth_stream = profile.get_stream(rs.stream.depth).as_video_stream_profile()
        if colour_stream.format() not in (rs.format.rgb8, rs.format.bgr8):
            raise InputError(f"The recording's colour format is {colour_stream.format().name}; record it as RGB8")
        self._is_bgr = colour_stream.format() == rs.format.bgr8
        self._colour_lens = _convert_intrinsics(rs, colour_stream.get_intrinsics())
        self._depth_lens = _convert_intrinsics(rs, depth_stream.get_intrinsics())
        extrinsics = depth_stream.get_extrinsics_to(colour_stream)
        rotation = np.reshape(extrinsics.rotation, (3, 3)).T  # the SDK stores it column-major
        self._T_colour_depth = make_transform_from_rotation(rotation, extrinsics.translation)

    def capture(self) -> Capture:
        image, depth = self._read_frames()
        camera = self._colour_lens.camera
        # The SDK's `align` ignores the colour lens's distortion, and keeps z in the depth camera's frame.
        depth = registered(
            self._depth_lens.undistort_depth(depth), self._depth_lens.camera, self._T_colour_depth, camera
        )
        capture = capture_of(self._colour_lens.undistort_image(image), depth, Lens(camera), self._settings.grey)
        return as_stated(capture, self._settings)

    def _read_frames(self) -> tuple[np.ndarray, np.ndarray]:
        """Discard the frames that may be stale, then return an RGB image and a depth image in metres."""
        with translate_errors("The RealSense gave no frame", REMEDY, RuntimeError):
            for _ in range(self._discard_count):
                self._pipeline.wait_for_frames(self._timeout_ms)
            frames = self._pipeline.wait_for_frames(self._timeout_ms)
            self._discard_count = self._stale_frame_count
            image = np.array(frames.get_color_frame().get_data())  # a copy, since the SDK reuses the buffer
            depth_frame = frames.get_depth_frame()
            depth = np.asarray(depth_frame.get_data()) * np.float32(depth_frame.get_units())
        return (image[..., ::-1] if self._is_bgr else image), depth


def _convert_intrinsics(rs: Any, intrinsics: Any) -> Lens:
    """Fit OpenCV's distortion model to the SDK's projection, which may use any of five models."""
    camera = Camera(intrinsics.width, intrinsics.height, intrinsics.fx, intrinsics.fy, intrinsics.ppx, intrinsics.ppy)
    if not any(intrinsics.coeffs):
        return Lens(camera)
    rays = np.array(
        [(x, y, 1) for x in np.linspace(-1, 1, LENS_FIT_COLUMNS) for y in np.linspace(-1, 1, LENS_FIT_ROWS)]
    )
    rays *= (camera.width / 2 / camera.fx, camera.height / 2 / camera.fy, 1)
    pixels = np.array([rs.rs2_project_point_to_pixel(intrinsics, ray.tolist()) for ray in rays])
    if lens := Lens.from_correspondences(rays, pixels, (camera.width, camera.height)):
        return lens
    raise CellError(f"The camera's lens, of model {intrinsics.model.name}, is too wide for OpenCV's distortion model")


def _configure_live_streams(rs: Any, config: Any, serial_number: str | None, colour_size: tuple[int, int]) -> None:
    serial_field = rs.camera_info.serial_number  # a camera in recovery mode has none
    devices = [device for device in rs.context().query_devices() if device.supports(serial_field)]
    serial_numbers = [device.get_info(serial_field) for device in devices]
    config.enable_device(select_device(serial_number, serial_numbers, "RealSense"))
    config.enable_stream(rs.stream.color, *colour_size, rs.format.rgb8, FRAME_RATE)
    config.enable_stream(rs.stream.depth, rs.format.z16, FRAME_RATE)


def _stop_pipeline(pipeline: Any) -> None:
    with suppress(RuntimeError):  # the camera was unplugged
        pipeline.stop()


@contextmanager
def connect(setup: Setup, connection: Connection, robot: Robot | None = None) -> Iterator[RealSenseSensor]:
    """Play `cell.sensor.recording`, or else open the camera `cell.sensor.device` at `sensor.native_size`."""
    rs = import_vendor_library("pyrealsense2", extra="realsense")
    recording = connection.sensor.recording
    size = setup.sensor.native_size
    if recording and not recording.is_file():
        raise InputError(f"{recording} is not a file; check cell.sensor.recording")
    remedy = (
        "check that cell.sensor.recording has a colour and a depth stream"
        if recording
        else f"check that it supports sensor.native_size={list(size)} at {FRAME_RATE} fps, {REMEDY}"
    )
    with ExitStack() as stack:
        with translate_errors("The RealSense does not start", remedy, RuntimeError):
            config = rs.config()
            if recording:
                config.enable_device_from_file(str(recording))
            else:
                _configure_live_streams(rs, config, connection.sensor.device, size)
            pipeline = rs.pipeline()
            pipeline.start(config)
            stack.callback(_stop_pipeline, pipeline)
            sensor = RealSenseSensor(rs, pipeline, setup, connection.sensor)
        yield sensor
