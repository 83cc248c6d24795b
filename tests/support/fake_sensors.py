"""Fakes of depth sensors at the level of their vendor libraries, and an analytic scene for them to show."""

import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import cv2
import numpy as np

REALSENSE_SERIAL = "012345678901"
REALSENSE_BASELINE = 0.025
REALSENSE_DEPTH_UNIT = 1e-4
REALSENSE_FOCAL_LENGTH_PX = 260
REALSENSE_PRINCIPAL_POINT = (160, 100)
REALSENSE_FRAME_COUNT = 15


class TiltedPlaneScene:
    """A tilted plane with a bright spot and a hole, seen through an off-centre lens with OpenCV's `distortion`.

    `points` (H, W, 3) is zero in the hole, and `bright` (H, W) masks the spot.
    """

    size = (320, 200)
    matrix = np.array([[300.0, 0, 171.5], [0, 310, 92.0], [0, 0, 1]])
    normal = np.array([0.3, -0.2, 1.0])
    offset = 0.8  # the plane is `points @ normal == offset`
    spot_centre = np.array([-0.3, 0.14])
    hole_centre = np.array([0.2, -0.1])

    def __init__(self, distortion=(-0.13, 0.2, 0.0003, -0.0007, -0.06)):
        self.distortion = np.array(distortion)
        pixels = np.indices(self.size, float).T.reshape(-1, 1, 2)
        rays = np.insert(cv2.undistortPoints(pixels, self.matrix, self.distortion)[:, 0], 2, 1, axis=1)
        self.points = (rays * (self.offset / (rays @ self.normal))[:, None]).reshape(*self.size[::-1], 3)
        self.bright = np.linalg.norm(self.points[..., :2] - self.spot_centre, axis=2) < 0.015
        self.points[np.linalg.norm(self.points[..., :2] - self.hole_centre, axis=2) < 0.03] = 0

    def check_capture(self, capture, tolerance=0.0012):
        """Assert that depth is metric and undistorted, that the hole is NaN, and that image and depth are aligned."""
        points = capture.to_points(np.eye(4))
        image = capture.to_image()
        has_depth = np.isfinite(capture.depth)
        assert np.abs(points[has_depth] @ self.normal - self.offset).max() < tolerance
        assert 0.85 < has_depth.mean() < 0.999
        assert np.linalg.norm(points[has_depth][:, :2] - self.hole_centre, axis=1).min() > 0.025
        is_bright = (image if image.ndim == 2 else image[..., 0]) > 200
        assert np.abs(points[is_bright & has_depth][:, :2].mean(axis=0) - self.spot_centre).max() < 0.001


class FakePhoXiLibrary:
    """Replaces the vendor's compiled library; all of `phoxi-api` above it is real.

    As in PhoXi Control, two file cameras are listed, and a trigger that does not wait is rejected until the scanner is
    ready, which takes `recovery_s` after acquisition starts and after each scan. `fault` is an exception to raise, or
    the message of a failed scan.
    """

    FILE_CAMERAS = ("InstalledExamples-basic-example", "InstalledExamples-color-example")

    def __init__(self, scene):
        self.scene = scene
        self.devices = [{"id": device_id, "ready": True} for device_id in (*self.FILE_CAMERAS, "ABC-123")]
        self.fault = None
        self.recovery_s = 0.15
        self.connected_id = None
        self.is_attached = False
        self.trigger_count = 0
        self.rejection_count = 0
        self._is_acquiring = False
        self._trigger_mode = "Freerun"
        self._outputs = {}
        self._ready_time = 0.0

    @contextmanager
    def install(self):
        with mock.patch("phoxi_api.api.PhoXiWrapper", lambda api_lib_path: self):
            yield self

    def lib(self):
        return SimpleNamespace(phoxi_ping=lambda: 0)

    def execute_command(self, command, timeout_ms=0, validate_response=True):
        assert timeout_ms < 200_000, "the default timeout is one year"
        parameters = command.get("params", {})
        match command["command"], command.get("operation"):
            case "device_list", _:
                return {"devices": self.devices}
            case "schema", _:
                schema = {"$defs": {name: {"properties": {"A": {}}} for name in ("settings", "components")}}
                operations = ("get", "set", "get_direct", "set_direct")
                calls = {name: {"request": schema, "response": schema} for name in operations}
                return {"device_settings": calls, "frame_settings": calls}
            case "connect" | "disconnect" as name, _:
                self.is_attached = name == "connect"
                self.connected_id = parameters["device_id"]
            case "status", _:
                return {"attached": self.is_attached}
            case "acquisition", "status":
                return {"status": "running" if self._is_acquiring else "stopped"}
            case "acquisition", operation:
                self._is_acquiring = operation == "start"
                self._ready_time = time.monotonic() + self.recovery_s
            case "trigger_mode", "set":
                self._trigger_mode = parameters["mode"]
            case "frame_settings", "set":
                self._outputs = parameters["components"]
            case "trigger_frame", _:
                assert self._trigger_mode == "Software"
                if time.monotonic() < self._ready_time and not parameters["wait_accept"]:
                    self.rejection_count += 1
                    return {"frame_id": -1}
                self.trigger_count += 1
                return {"frame_id": self.trigger_count}
        return {}

    def get_frame(self, device_id, frame_id, timeout_ms):
        from phoxi_api import PhoXiFrame

        assert frame_id == self.trigger_count
        assert self._outputs["DepthMap"] and self._outputs["Texture"]
        if isinstance(self.fault, Exception):
            raise self.fault
        self._ready_time = time.monotonic() + self.recovery_s
        prefix = "current_camera/PerspectiveSettings"
        info = {
            f"{prefix}/CameraMatrix": self.scene.matrix.ravel().tolist(),
            f"{prefix}/DistortionCoefficients": [*self.scene.distortion, *[0] * 9],
        }
        texture = np.where(self.scene.bright, 4000.3, 300.6)[..., None]
        arrays = {"depth_map": np.float32(self.scene.points[..., 2:] * 1000), "texture": np.float32(texture)}
        return PhoXiFrame({"info": info, "successful": not self.fault, "msgs": [self.fault]}, arrays, {})


def find_viky_producer():
    """Return the path of the simulated GenTL producer in the `genicam` package."""
    import genicam

    return Path(genicam.__file__).with_name("viky.cti")


class FakeGigECamera:
    """A harvesters acquirer with the features that viky lacks and Photoneo documents.

    It has a software trigger, 10-bit intensity, and interleaved points through a lens or z alone. Its stream delivers
    nothing after a restart, and nothing after the first frame unless `AcquisitionMode` is continuous.
    """

    num_buffers = 3

    def __init__(self, scene, *, has_xyz=True, has_trigger=True):
        (fx, _, cx), (_, fy, cy) = scene.matrix[:2]
        intrinsics = {"FocalLength": fx, "AspectRatio": fy / fx, "PrincipalPointU": cx, "PrincipalPointV": cy}
        nodes = {f"Scan3d{name}": SimpleNamespace(value=value) for name, value in intrinsics.items()}
        nodes["AcquisitionMode"] = SimpleNamespace(value="SingleFrame")
        nodes["ComponentEnable"] = SimpleNamespace(value=False)
        nodes["ComponentSelector"] = SimpleNamespace(symbolics=("Range", "Intensity"))
        nodes["PixelFormat"] = SimpleNamespace(value="Mono10", symbolics=("Mono10",))
        if has_trigger:
            nodes |= {name: SimpleNamespace(value="") for name in ("TriggerSelector", "TriggerMode", "TriggerSource")}
            nodes["TriggerSoftware"] = SimpleNamespace(execute=self.expose_frame)
        self.remote_device = SimpleNamespace(node_map=SimpleNamespace(**nodes))
        self.scene = scene
        self.has_xyz = has_xyz
        self.has_trigger = has_trigger
        self.background_counts = 80
        self.is_delivering = True
        self.start_count = 0
        self.frame_count = 0
        self.buffers = []

    def start(self):
        self.start_count += 1

    def stop(self):
        self.buffers.clear()

    def expose_frame(self):
        is_continuous = self.remote_device.node_map.AcquisitionMode.value == "Continuous"
        if self.start_count != 1 or (self.frame_count and not is_continuous):
            return
        self.frame_count += 1
        range_format, first_axis = ("Coord3D_ABC32f", 0) if self.has_xyz else ("Coord3D_C32f", 2)
        arrays_by_format = {
            "Mono10": np.uint16(np.where(self.scene.bright, 1023, self.background_counts)),
            range_format: np.float32(1000 * self.scene.points[..., first_axis:]),
        }
        width, height = self.scene.size
        buffer = mock.MagicMock()
        buffer.__enter__.return_value.payload.components = [
            SimpleNamespace(data_format=name, data=array.ravel(), width=width, height=height)
            for name, array in arrays_by_format.items()
        ]
        self.buffers.append(buffer)

    def try_fetch(self, *, timeout):
        if not self.has_trigger and not self.buffers:
            self.expose_frame()
        return self.buffers.pop(0) if self.buffers and self.is_delivering else None


def record_realsense(path, scene):
    """Record `scene` with the real SDK, and return `path`. The depth camera is offset along x from the colour one."""
    import pyrealsense2 as rs

    device = rs.software_device()
    device.register_info(rs.camera_info.serial_number, REALSENSE_SERIAL)
    depth_intrinsics = (REALSENSE_FOCAL_LENGTH_PX, REALSENSE_FOCAL_LENGTH_PX, *REALSENSE_PRINCIPAL_POINT)
    depth = _add_stream(
        rs, device, 0, rs.stream.depth, rs.format.z16, _render_realsense_depth(scene), depth_intrinsics, [0] * 5
    )
    (fx, _, cx), (_, fy, cy) = scene.matrix[:2]
    image = np.where(scene.bright[..., None], (250, 20, 20), (30, 90, 30)).astype(np.uint8)
    colour = _add_stream(rs, device, 1, rs.stream.color, rs.format.rgb8, image, (fx, fy, cx, cy), scene.distortion)
    depth.sensor.add_read_only_option(rs.option.depth_units, REALSENSE_DEPTH_UNIT)
    extrinsics = rs.extrinsics()
    extrinsics.rotation = np.eye(3).ravel().tolist()
    extrinsics.translation = [REALSENSE_BASELINE, 0, 0]
    depth.profile.register_extrinsics_to(colour.profile, extrinsics)
    recorder = rs.recorder(str(path), device)
    queue = rs.frame_queue(100)
    for stream in (depth, colour):
        stream.sensor.open(stream.profile)
        stream.sensor.start(queue)
    for frame_index in range(REALSENSE_FRAME_COUNT):
        for stream in (depth, colour):
            _send_frame(rs, stream, frame_index)
        time.sleep(0.033)
    for stream in (depth, colour):
        stream.sensor.stop()
        stream.sensor.close()
    del recorder  # this finishes the file
    return path


@contextmanager
def attach_realsense(recording):
    """Present `recording` as a connected camera. The real SDK lists it and resolves the driver's real `config`."""
    import pyrealsense2 as rs

    class PlaybackPipeline(rs.pipeline):
        def start(self, config):
            config.enable_device_from_file(str(recording))
            return super().start(config)

    context = rs.context()
    playback = context.load_device(str(recording))
    with mock.patch.object(rs, "context", lambda: context), mock.patch.object(rs, "pipeline", PlaybackPipeline):
        yield playback


def _render_realsense_depth(scene):
    rays = np.insert((np.indices(scene.size).T - REALSENSE_PRINCIPAL_POINT) / REALSENSE_FOCAL_LENGTH_PX, 2, 1, axis=2)
    points = rays * ((scene.offset - scene.normal[0] * REALSENSE_BASELINE) / (rays @ scene.normal))[..., None]
    is_hole = np.linalg.norm(points[..., :2] + (REALSENSE_BASELINE, 0) - scene.hole_centre, axis=2) < 0.033
    return np.where(is_hole, 0, np.rint(points[..., 2] / REALSENSE_DEPTH_UNIT)).astype(np.uint16)


def _add_stream(rs, device, stream_id, stream_type, pixel_format, pixels, pinhole, distortion):
    """Add a sensor with one stream, whose frames are `pixels`. `pinhole` is (fx, fy, cx, cy)."""
    height, width = pixels.shape[:2]
    intrinsics = rs.intrinsics()
    intrinsics.width = width
    intrinsics.height = height
    intrinsics.model = rs.distortion.brown_conrady
    intrinsics.coeffs = list(distortion)
    intrinsics.fx, intrinsics.fy, intrinsics.ppx, intrinsics.ppy = pinhole
    stream = rs.video_stream()
    stream.type = stream_type
    stream.uid = stream_id
    stream.width = width
    stream.height = height
    stream.fps = 30
    stream.fmt = pixel_format
    stream.bpp = pixels[0, 0].nbytes
    stream.intrinsics = intrinsics
    sensor = device.add_sensor(stream_type.name)
    return SimpleNamespace(sensor=sensor, profile=sensor.add_video_stream(stream, True), pixels=pixels)


def _send_frame(rs, stream, frame_index):
    frame = rs.software_video_frame()
    frame.pixels = stream.pixels
    frame.bpp = stream.pixels[0, 0].nbytes
    frame.stride = stream.pixels[0].nbytes
    frame.timestamp = frame_index * 33.3
    frame.frame_number = frame_index
    frame.domain = rs.timestamp_domain.hardware_clock
    frame.profile = stream.profile.as_video_stream_profile()
    frame.depth_units = REALSENSE_DEPTH_UNIT
    stream.sensor.on_video_frame(frame)
