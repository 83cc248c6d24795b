"""The booth's simulated lamps and camera, and its test scenes with true labels."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

import cv2
import numpy as np

from ...shared.cell import Booth, Capture, Setup
from ...shared.datasets.records import Label
from ...shared.datasets.writer import DatasetSample, SampleBatch, split_into_batches, write_dataset
from ...shared.geometry.shapes import make_box_corners, make_prism_corners
from ...shared.geometry.transforms import align_z_axis, make_transform, make_transform_from_rotation
from ...shared.imaging.sensor_noise import add_sensor_noise
from ...shared.runtime.filesystem import OutputDirectory
from ...shared.runtime.rng import derive_rng
from ...shared.runtime.settings import Settings, parse_settings
from ...shared.runtime.stage_cache import Destination, Result, Stage, run_stage
from ..rendering.labels import compute_labels
from ..rendering.materials import TextureLibrary, sample_colour
from ..rendering.photography import sample_lighting, sample_view
from ..rendering.primitives import make_convex_solid, sample_convex_points
from ..rendering.renderer import get_renderer
from ..rendering.room import sample_clutter_surface, sample_floor
from ..rendering.scene import RenderSurface, RenderView, SceneObject, list_surfaces
from .deformables import MOTION_SAMPLERS

IMAGE_SIZE = (640, 480)
FRAME_S = 1 / 30
VIEWED_BOUNDS = np.array([(-0.7, -0.7, 0), (0.7, 0.7, 0.2)])
PAINT_FLUORESCENCE = (0.75, 0.05, 0.04)
PAPER_FLUORESCENCE = (0.12, 0.25, 0.8)
UV_LAMP_VISIBLE_LIGHT = np.array([0.012, 0.002, 0.04])
REGULAR_LIGHT_LEVEL = 0.8
PAINT_TINT = np.array([1, 0.96, 0.93])  # clear paint is not perfectly clear
SKIN_TINT = np.array([0.85, 0.62, 0.5])
CLUTTER_COUNT = 5
# A handheld camera moves by about 4 pixels per frame.
SHAKE_AMPLITUDE = 0.04
SHAKE_AMPLITUDE_DEG = 1.2
SHAKE_RANGE_HZ = (0.4, 1.6)
BLOOM_FRACTION = 0.08
NOISE_STD = 2.5
SCENES_PER_BATCH = 20
MAX_TEST_TIME_S = 10


class BoothSettings(Settings):
    """The keys of `cell.painted`: what the twin's booth films."""

    object: Literal["cloth", "cable"] = "cloth"
    """The object that is filmed. It is the same in every take, and its paint fluoresces red."""
    handheld: bool = False
    """Whether the camera shakes, as if held in a hand."""
    painted: bool = True
    """Whether the object has the fluorescent paint, which also tints it slightly in regular light."""


class BoothTake:
    """One take: a background with clutter and a fluorescent sheet of paper, and a hand that partly hides the object."""

    def __init__(self, settings: BoothSettings, seed: int, split: str, take_index: int) -> None:
        self._settings = settings
        self._material = _sample_object_material(settings, seed)
        rng = derive_rng(seed, "take", split, take_index)
        textures = TextureLibrary(seed, split)
        self._motion = MOTION_SAMPLERS[settings.object](rng)
        self._view = sample_view(VIEWED_BOUNDS, IMAGE_SIZE, (45, 90), (0.8, 1.1), rng)
        self._lighting = sample_lighting(self._view, rng)
        self._floor = sample_floor(rng.uniform(0, np.pi), textures, rng)
        self._clutter = _sample_clutter(textures, rng)
        self._forearm = _sample_forearm(rng)
        self._shake_frequencies = rng.uniform(*SHAKE_RANGE_HZ, 6)
        self._shake_phases = rng.uniform(0, 2 * np.pi, 6)

    def build_objects(self, time_s: float, class_name: str | None = None) -> list[SceneObject]:
        """Return all objects at `time_s`. The first is the painted one, and has `class_name`."""
        surface, held_point = self._motion(time_s)
        return [
            SceneObject.from_surfaces([replace(surface, **self._material)], class_name),
            SceneObject.from_surfaces([self._forearm.transform(make_transform(held_point))]),
            *self._clutter,
        ]

    def get_view(self, time_s: float) -> RenderView:
        """Return the camera at `time_s`, which moves only if it is handheld."""
        shake = np.sin(2 * np.pi * self._shake_frequencies * time_s + self._shake_phases) * self._settings.handheld
        offset = make_transform(SHAKE_AMPLITUDE * shake[:3], np.radians(SHAKE_AMPLITUDE_DEG) * shake[3:])
        return self._view._replace(T_base_cam=self._view.T_base_cam @ offset)

    def compute_labels(self, time_s: float, class_name: str) -> list[Label]:
        """Return the true label of the painted object at `time_s`, with its mask."""
        return compute_labels(self.build_objects(time_s, class_name), self.get_view(time_s), masks=True)

    def render_image(self, time_s: float, rng: np.random.Generator, *, regular: bool, uv: bool) -> np.ndarray:
        """Return the RGB frame at `time_s`, with the `regular` and the `uv` lamp on or off."""
        level = REGULAR_LIGHT_LEVEL * regular
        lighting = self._lighting._replace(
            sun_colour=self._lighting.sun_colour * level,
            sky_colour=self._lighting.sky_colour * level + UV_LAMP_VISIBLE_LIGHT * uv,
            lamp_colour=self._lighting.lamp_colour * level,
            uv_intensity=float(uv),
        )
        renderer = get_renderer()
        renderer.set_surfaces([*list_surfaces(self.build_objects(time_s)), self._floor])
        image = cv2.GaussianBlur(renderer.render(self.get_view(time_s), lighting), (5, 5), 0.8)
        image = cv2.addWeighted(image, 1 - BLOOM_FRACTION, cv2.blur(image, (25, 25)), BLOOM_FRACTION, 0)
        return add_sensor_noise(image, NOISE_STD, rng)


class TwinBooth:
    """Both the `Lights` and the `Sensor` of a booth. Each capture advances the scene by `FRAME_S`."""

    def __init__(self, settings: BoothSettings, seed: int) -> None:
        self._settings = settings
        self._seed = seed
        self.is_regular_on = True
        self.is_uv_on = False
        self.begin_take(0)

    def begin_take(self, take_index: int) -> None:
        """Set up the background of a take, and restart its clock."""
        self._take = BoothTake(self._settings, self._seed, "train", take_index)
        self._time_s = 0.0
        self._rng = derive_rng(self._seed, "noise", take_index)

    def switch(self, regular: bool, uv: bool) -> None:
        """Switch each lamp on or off."""
        self.is_regular_on = regular
        self.is_uv_on = uv

    def capture(self) -> Capture:
        """Return the next frame, which has no depth."""
        image = self._take.render_image(self._time_s, self._rng, regular=self.is_regular_on, uv=self.is_uv_on)
        camera = self._take.get_view(self._time_s).camera
        self._time_s += FRAME_S
        return Capture(image, np.full(IMAGE_SIZE[::-1], np.nan, np.float32), camera, None)


@contextmanager
def connect(setup: Setup, seed: int, painted: Mapping[str, Any]) -> Iterator[Booth]:
    """Yield the booth of `cell=sim`. `painted` holds the keys of `BoothSettings`, and `setup` is not used."""
    booth = TwinBooth(parse_settings(BoothSettings, painted, "cell.painted"), seed)
    yield Booth(booth, booth, booth.begin_take)


def render_test_scenes(
    output: Destination, class_name: str, count: int, seed: int, has_paint: bool, painted: Mapping[str, Any]
) -> Stage:
    """Render `count` frames in regular light with true labels, each on its own background, which no take has.

    `painted` holds the keys of `BoothSettings`, of which `has_paint` overrides `painted`.
    """
    settings = parse_settings(BoothSettings, {**painted, "painted": has_paint}, "cell.painted")

    def generate_samples(batch: SampleBatch) -> Iterator[DatasetSample]:
        for index in batch.indices:
            take = BoothTake(settings, seed, "test", index)
            rng = derive_rng(seed, "test frame", index)
            time_s = rng.uniform(0, MAX_TEST_TIME_S)
            image = take.render_image(time_s, rng, regular=True, uv=False)
            yield DatasetSample(image, take.compute_labels(time_s, class_name))

    def write_scenes(directory: OutputDirectory) -> Result:
        batches = split_into_batches("test", range(count), SCENES_PER_BATCH)
        return write_dataset(directory, [class_name], batches, generate_samples, None, task="segment", true_scale=False)

    inputs = {"booth": settings, "name": class_name, "count": count, "seed": seed}
    return run_stage(output, "scenes", inputs, write_scenes)


def _sample_object_material(settings: BoothSettings, seed: int) -> dict[str, Any]:
    """Return the painted object's fields of `RenderSurface`, which are the same in every take and split."""
    rng = derive_rng(seed, "painted object")
    texture = TextureLibrary(seed, "object").sample_texture(rng, "tiles" if settings.object == "cloth" else "plaster")
    tint = 0.3 + 0.7 * sample_colour(rng, 0)
    if not settings.painted:
        return {"texture": texture, "tint": tint}
    return {"texture": texture, "tint": tint * PAINT_TINT, "fluorescence": PAINT_FLUORESCENCE}


def _sample_clutter(textures: TextureLibrary, rng: np.random.Generator) -> list[SceneObject]:
    """Return a sheet of paper and some solids, around the object's area."""
    images = [textures.sample_texture(rng, kind) for kind in ("concrete", "clutter")]
    paper = make_convex_solid(make_box_corners((-0.35, -0.5, 0), (0.35, 0.5, 0.002)), np.full(3, 0.95), 1)
    surfaces = [replace(paper, fluorescence=PAPER_FLUORESCENCE)]
    for _ in range(CLUTTER_COUNT):
        surfaces.append(sample_clutter_surface(sample_convex_points(rng.uniform(0.2, 0.7), rng), images, rng))
    objects = []
    for surface in surfaces:
        pose = make_transform(rpy=(0, 0, rng.uniform(0, 2 * np.pi))) @ make_transform((rng.uniform(1, 1.6), 0, 0))
        objects.append(SceneObject.from_surfaces([surface.transform(pose)]))
    return objects


def _sample_forearm(rng: np.random.Generator) -> RenderSurface:
    """Return a tapered arm whose fingertips are at the origin, and which points down from a random direction."""
    points = np.vstack([make_prism_corners(0.04, 0, 0.01), make_prism_corners(0.12, 0.35, 3)])
    rotation = align_z_axis((*rng.normal(size=2), 0.5))
    return make_convex_solid(points, SKIN_TINT, 1).transform(make_transform_from_rotation(rotation))
