"""The stages that render a labelled dataset, and cut-outs of single objects."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ...shared.cutouts.matting import extract_matte_from_mask
from ...shared.cutouts.record import RejectedError
from ...shared.cutouts.writer import CutoutWriter
from ...shared.datasets.masks import Patch
from ...shared.datasets.preview import write_preview
from ...shared.datasets.writer import SampleBatch, split_into_batches, write_dataset
from ...shared.imaging.image_io import check_image_decodes
from ...shared.parallel import get_core_count
from ...shared.runtime.filesystem import OutputDirectory
from ...shared.runtime.progress import track_progress
from ...shared.runtime.rng import derive_rng
from ...shared.runtime.stage_cache import (
    Destination,
    Result,
    Stage,
    check_output_outside_inputs,
    compute_fingerprint,
    run_stage,
)
from ...shared.synthesis.render_settings import RenderSettings
from ...shared.synthesis.sources import find_valid_images
from ...shared.synthesis.splits import compute_val_count, split_items
from ...shared.synthesis.sprites import check_cutout
from .arrangers import ObjectArranger, create_arranger
from .generator import RenderGenerator
from .labels import render_triangle_ids
from .photography import render_photo, sample_view
from .room import sample_floor

SCENES_PER_BATCH = 10
MIN_IMAGES_PER_WORKER = 60  # fewer are rendered before another process has started
CUTOUT_FILL_RANGE = (0.7, 0.8)


def render_dataset(
    output: Destination, settings: RenderSettings | None = None, seed: int = 0, test: bool = False
) -> Stage:
    """Render a dataset of `settings.meshes`, or else of pallets, with a train and a val split.

    With `test`, it has one split of that name, whose scenes, textures and backgrounds no train split has.
    """
    settings = settings or RenderSettings()
    arranger, inputs = _read_inputs(output, settings)

    def write_images(directory: OutputDirectory) -> Result:
        generator, skipped = _create_generator(arranger, settings, seed)
        result = write_dataset(
            directory,
            arranger.class_names,
            _plan_batches(settings, test),
            generator,
            None,
            workers=min(get_core_count(), settings.images // MIN_IMAGES_PER_WORKER),
            task=settings.task,
            true_scale=False,
        )
        write_preview(directory, result["labels"])
        return {**result, "skipped": skipped}

    return run_stage(output, "render", {**inputs, "seed": seed, "test": test}, write_images)


def cut_rendered(output: Destination, settings: RenderSettings | None = None, seed: int = 0) -> Stage:
    """Render `settings.cutouts` cut-outs per class, each of a whole object in its own pose, finish and lighting."""
    settings = settings or RenderSettings()
    arranger, inputs = _read_inputs(output, settings)

    def write_cutouts(directory: OutputDirectory) -> Result:
        generator, skipped = _create_generator(arranger, settings, seed)
        writer = CutoutWriter(directory, arranger.object_class_names)
        cutouts = [(name, f"{index:04d}") for name in arranger.object_class_names for index in range(settings.cutouts)]
        for name, stem in track_progress(cutouts, "cut", len(cutouts)):
            if writer.restore_outcome(name, stem):
                continue
            image, patch = _render_single_object(generator, name, derive_rng(seed, "cut-out", name, stem))
            try:
                writer.write_cutout(name, stem, extract_matte_from_mask(image, patch), f"{name}/{stem}", None)
            except RejectedError as error:
                writer.write_rejection(name, stem, f"{name}/{stem}", str(error), image)
        writer.skipped += skipped
        return writer.finalize()

    return run_stage(output, "cut", {**inputs, "seed": seed}, write_cutouts)


def _read_inputs(output: Destination, settings: RenderSettings) -> tuple[ObjectArranger, dict[str, Any]]:
    """Return the arranger and the stage's inputs. Only reading the meshes reveals which other files they depend on."""
    paths = {"meshes": settings.meshes, "backgrounds": settings.backgrounds, "distractors": settings.distractors}
    check_output_outside_inputs(output, paths)
    fingerprints = {key: compute_fingerprint(path) for key, path in paths.items()}
    arranger = create_arranger(settings)
    asset_fingerprints = [(path.name, compute_fingerprint(path)) for path in arranger.asset_paths]
    files = [fingerprints, arranger.class_names, asset_fingerprints]
    return arranger, {"files": files, "settings": settings.model_dump(exclude=set(paths))}


def _create_generator(
    arranger: ObjectArranger, settings: RenderSettings, seed: int
) -> tuple[RenderGenerator, list[dict[str, str]]]:
    """Return the generator, and a description of each input file that it does not use."""
    skipped = list(arranger.skipped)

    def split_images(directory: Path | None, check_image: Callable[[Path], None]) -> dict[str, list[Path]]:
        paths = find_valid_images(directory, check_image, skipped) if directory else []
        splits = split_items(paths, settings.val_share, seed)
        return {**splits, "test": splits["val"]}

    backgrounds = split_images(settings.backgrounds, check_image_decodes)
    distractors = split_images(settings.distractors, check_cutout)
    return RenderGenerator(arranger, settings, seed, backgrounds, distractors), skipped


def _plan_batches(settings: RenderSettings, is_test: bool) -> list[SampleBatch]:
    """Divide `settings.images` into batches of whole scenes. The val split gets at least one image."""
    scene_count = math.ceil(settings.images / settings.views)
    train_scene_count = scene_count - compute_val_count(scene_count, settings.val_share)
    train_count = min(train_scene_count * settings.views, settings.images - 1)
    counts = {"test": settings.images} if is_test else {"train": train_count, "val": settings.images - train_count}
    batch_size = SCENES_PER_BATCH * settings.views
    return [batch for split, count in counts.items() for batch in split_into_batches(split, range(count), batch_size)]


def _render_single_object(
    generator: RenderGenerator, class_name: str, rng: np.random.Generator
) -> tuple[np.ndarray, Patch]:
    """Return an image of one object on a floor, and the mask of its surfaces, which excludes any gaps in it."""
    textures = generator.get_textures("train")
    objects, target_bounds, elevation_deg = generator.arranger.arrange_object(class_name, textures, rng)
    view = sample_view(target_bounds[0], generator.settings.size, elevation_deg, CUTOUT_FILL_RANGE, rng)
    image = render_photo(objects, sample_floor(0, textures, rng), view, rng)
    corners = np.concatenate([surface.corners for surface in objects[0].surfaces])
    return image, Patch(0, 0, render_triangle_ids(corners, view.camera, view.T_base_cam) > 0).trimmed()
