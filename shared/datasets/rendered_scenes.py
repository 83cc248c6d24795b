"""The stage that writes a dataset of simulated scenes with ground-truth labels."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..imaging.image_io import GreyMapping
from ..runtime.filesystem import OutputDirectory
from ..runtime.stage_cache import Destination, Result, Stage, run_stage
from .records import Label
from .writer import DatasetSample, SampleBatch, split_into_batches, write_dataset

# Given a split and image indices, yields an image and its labels for each index.
SceneRenderer = Callable[[str, Iterable[int]], Iterable[tuple[np.ndarray, list[Label]]]]

SCENES_PER_BATCH = 10


def render_scenes(
    renderer: SceneRenderer,
    class_names: list[str],
    image_counts: dict[str, int],
    grey: GreyMapping,
    destination: Destination,
    inputs: Any,
) -> Stage:
    """Write a dataset with `image_counts[split]` images from `renderer` in each split.

    `inputs` identifies the scenes in the stage's record. Render test scenes into a dataset of their own, so that
    nothing trains on them by mistake.
    """

    def generate_samples(batch: SampleBatch) -> Iterator[DatasetSample]:
        return (DatasetSample(image, labels) for image, labels in renderer(batch.split, batch.indices))

    def write_scenes(output_directory: OutputDirectory) -> Result:
        batches = []
        for split, image_count in image_counts.items():
            batches += split_into_batches(split, range(image_count), SCENES_PER_BATCH)
        return write_dataset(output_directory, class_names, batches, generate_samples, grey)

    return run_stage(destination, "scenes", {"scenes": inputs, "counts": image_counts}, write_scenes)
