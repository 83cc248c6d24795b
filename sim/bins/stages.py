"""The stages that render the bin recipe's inputs: phone photos of the parts, and test scenes with true labels."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...shared.cell import Setup
from ...shared.datasets.writer import DatasetSample, SampleBatch, split_into_batches, write_dataset
from ...shared.errors import InputError
from ...shared.geometry.camera import Camera
from ...shared.geometry.transforms import make_look_at_pose, make_transform, transform_points
from ...shared.imaging.image_io import encode_jpeg
from ...shared.runtime.filesystem import OutputDirectory
from ...shared.runtime.progress import track_progress
from ...shared.runtime.rng import derive_rng
from ...shared.runtime.settings import parse_settings
from ...shared.runtime.stage_cache import Destination, Result, Stage, run_stage
from ..rendering.labels import compute_labels
from ..rendering.materials import TextureLibrary
from ..rendering.photography import render_photo
from ..rendering.room import sample_table_top
from ..rendering.scene import RenderView
from .filling import BinItem, FilledBin, FillingSettings, sample_filled_bin, scatter_parts
from .parts import PART_FACTORIES, RigidPart, make_distractor

PHOTOS_DIRECTORY = "parts"
BACKGROUNDS_DIRECTORY = "bins"
PHONE_CAMERA = Camera(1280, 960, 1000, 1000, 639.5, 479.5)
JPEG_QUALITY = 92
MAX_PHOTO_COUNT = 200
SCENES_PER_BATCH = 20
BIN_SHADOW_RADIUS = 0.4
BACKGROUND_FILLING = FillingSettings(count=(0, 0), distractors=(2, 10))


def take_photos(output: Destination, setup: Setup, seed: int, filling: Mapping[str, Any], count: int) -> Stage:
    """Render unlabelled photos: `parts/<class>/` shows one part each, and `bins/` carriers that hold only distractors.

    A rigid class gets `count` photos. Flexible classes and bins vary more, and get 5/3 and 10/3 times as many.
    `filling` holds the keys of `FillingSettings`.
    """
    settings = parse_settings(FillingSettings, filling, "scene.filling")
    textures = TextureLibrary(seed, "train")
    if not isinstance(count, int) or not 1 <= count <= MAX_PHOTO_COUNT:
        raise InputError(f"scene.photos.count must be from 1 to {MAX_PHOTO_COUNT}, but got {count}")

    def write_photos(directory: OutputDirectory) -> Result:
        photos = []
        for name in dict.fromkeys(settings.parts):
            is_rigid = isinstance(PART_FACTORIES[name](derive_rng(seed)), RigidPart)
            photos += [(name, index) for index in range(count if is_rigid else count * 5 // 3)]
        for name, index in track_progress(photos, "photos", len(photos)):
            image = _render_part_photo(name, textures, derive_rng(seed, "photo", name, index))
            directory.write_file(f"{PHOTOS_DIRECTORY}/{name}/{index:02d}.jpg", encode_jpeg(image, JPEG_QUALITY))
        for index in range(count * 10 // 3):
            rng = derive_rng(seed, "empty bin", index)
            filled_bin = sample_filled_bin(BACKGROUND_FILLING, setup.work_area.bounds, textures, rng)
            image = render_photo(filled_bin.list_objects(), filled_bin.table, _make_bin_view(filled_bin, setup), rng)
            directory.write_file(f"{BACKGROUNDS_DIRECTORY}/{index:02d}.jpg", encode_jpeg(image, JPEG_QUALITY))
        return {"photos": PHOTOS_DIRECTORY, "backgrounds": BACKGROUNDS_DIRECTORY}

    inputs = {"parts": settings.parts, **_describe_cell(setup), "seed": seed, "count": count}
    return run_stage(output, "photos", inputs, write_photos)


def render_test_scenes(output: Destination, setup: Setup, count: int, seed: int, filling: Mapping[str, Any]) -> Stage:
    """Render `count` filled bins with true masks, each cropped to its carrier.

    They share no texture, cable or distractor with `take_photos`. `filling` holds the keys of `FillingSettings`.
    """
    settings = parse_settings(FillingSettings, filling, "scene.filling")
    textures = TextureLibrary(seed, "test")

    def generate_samples(batch: SampleBatch) -> Iterator[DatasetSample]:
        for index in batch.indices:
            rng = derive_rng(seed, "test bin", index)
            filled_bin = sample_filled_bin(settings, setup.work_area.bounds, textures, rng)
            objects = filled_bin.list_objects()
            view = _make_bin_view(filled_bin, setup)
            image = render_photo(objects, filled_bin.table, view, rng)
            yield DatasetSample(image, compute_labels(objects, view, masks=True))

    def write_scenes(directory: OutputDirectory) -> Result:
        class_names = sorted(map(str, set(settings.parts)))
        batches = split_into_batches("test", range(count), SCENES_PER_BATCH)
        return write_dataset(directory, class_names, batches, generate_samples, None, task="segment", true_scale=False)

    inputs = {"filling": settings, **_describe_cell(setup), "count": count, "seed": seed}
    return run_stage(output, "scenes", inputs, write_scenes)


def _describe_cell(setup: Setup) -> dict[str, Any]:
    """Return the part of the setup's stage record on which the images depend."""
    record = setup.to_stage_record()
    return {"sensor": record["sensor"], "work_area": record["work_area"]}


def _render_part_photo(name: str, textures: TextureLibrary, rng: np.random.Generator) -> np.ndarray:
    """Render a part from above, as in the paper, on a random surface. A rigid part may have distractors around it."""
    part = PART_FACTORIES[name](rng)
    part_length = np.ptp(BinItem.from_pose(part, np.eye(4)).points, axis=0).max()
    distance = float(part_length * rng.uniform(1.7, 2.3))
    distractors = [make_distractor(textures, rng) for _ in range(rng.integers(5) * isinstance(part, RigidPart))]
    placements = [
        (part, np.eye(4)),
        *scatter_parts(distractors, np.full(2, 0.7 * distance), 0.15 * distance, rng, part),
    ]
    objects = [BinItem.from_pose(*placement).scene_object for placement in placements]
    table = sample_table_top(textures, rng, "plaster", "plaster", "concrete", "wood")
    camera_position = np.append(rng.normal(0, 0.15, 2), 1) * distance
    image_down = np.append(rng.normal(size=2), 0)
    off_centre = make_transform((*rng.normal(0, 0.03 * distance, 2), 0))
    T_base_cam = make_look_at_pose(camera_position, (0, 0, 0), image_down) @ off_centre
    return render_photo(objects, table, RenderView(PHONE_CAMERA, T_base_cam, np.zeros(3), distance), rng)


def _make_bin_view(filled_bin: FilledBin, setup: Setup) -> RenderView:
    """Return the view of the cell's camera, cropped to the carrier."""
    camera = setup.sensor.native_camera.bin_pixels(setup.sensor.binning)
    T_base_cam = setup.calibration.T_base_cam
    T_cam_bin = np.linalg.inv(T_base_cam) @ filled_bin.T_base_bin
    rows, columns = camera.get_bounding_slices(transform_points(T_cam_bin, filled_bin.surface.corners.reshape(-1, 3)))
    return RenderView(camera.crop(rows, columns), T_base_cam, filled_bin.T_base_bin[:3, 3], BIN_SHADOW_RADIUS)
