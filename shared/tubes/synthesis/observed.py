"""The `observed` stage, the paper's RO set: in-hand captures, labelled with the boxes of their cut-outs."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path

from ...cell.recording import StoredCapture, list_captures
from ...cutouts.record import Cutout
from ...cutouts.review import CutoutReview
from ...datasets.records import Label
from ...datasets.writer import DatasetSample, SampleBatch, split_into_batches, write_dataset
from ...errors import InputError
from ...imaging.image_io import read_image
from ...parallel import map_in_threads
from ...runtime.filesystem import OutputDirectory
from ...runtime.rng import derive_rng
from ...runtime.stage_cache import Destination, Result, Stage, compute_fingerprint, run_stage
from ...synthesis.splits import SPLITS, select_val_sources
from .inference_data import build_inference_data

BATCH_SIZE = 64


def build_observed_dataset(
    capture_directory: Path,
    cutout_directory: Path,
    output: Destination,
    *,
    image_count: int | None = None,
    val_fraction: float = 0.2,
    seed: int = 0,
) -> Stage:
    """Write up to `image_count` captures as a dataset, balanced by class.

    With the `val_fraction` and `seed` of `synthesize`, a capture is in the same split as its cut-outs. Raises
    `InputError` if no capture has a cut-out for each of its caps.
    """
    review = CutoutReview(cutout_directory)

    def build_dataset(output_directory: OutputDirectory) -> Result:
        cutouts, _ = review.read_cutouts()
        labels = _group_labels_by_source(cutouts)
        captures = _list_fully_labelled_captures(capture_directory, labels)
        selected = _interleave_classes(captures, seed)[:image_count]
        val_sources = select_val_sources(cutouts, val_fraction, seed)
        captures_by_split = {
            "train": [capture for capture in selected if capture.image_path.name not in val_sources],
            "val": [capture for capture in selected if capture.image_path.name in val_sources],
        }

        def read_sample(capture: StoredCapture) -> DatasetSample:
            image = read_image(capture.image_path, None, capture.record.grey)
            return DatasetSample(image, labels[capture.image_path.name])

        def read_batch(batch: SampleBatch) -> Iterator[DatasetSample]:
            return map_in_threads(read_sample, (captures_by_split[batch.split][index] for index in batch.indices))

        batches = [
            batch
            for split in SPLITS
            for batch in split_into_batches(split, range(len(captures_by_split[split])), BATCH_SIZE)
        ]
        build_inference_data(cutout_directory, cutouts).write_file(output_directory)
        class_names = sorted({cutout.name for cutout in cutouts})
        return write_dataset(output_directory, class_names, batches, read_batch, captures[0].record.grey)

    fingerprints = [compute_fingerprint(capture_directory), compute_fingerprint(cutout_directory)]
    if review.identity:
        fingerprints.append(review.identity)
    record = {"files": fingerprints, "images": image_count, "val_share": val_fraction, "seed": seed}
    return run_stage(output, "observed", record, build_dataset)


def _group_labels_by_source(cutouts: list[Cutout]) -> defaultdict[str, list[Label]]:
    labels = defaultdict(list)
    for cutout in cutouts:
        if cutout.box_xywh:
            x, y, width, height = cutout.box_xywh
            labels[cutout.source].append(Label(cutout.name, (x, y, x + width, y + height)))
    return labels


def _list_fully_labelled_captures(directory: Path, labels: defaultdict[str, list[Label]]) -> list[StoredCapture]:
    """A capture with a rejected view is excluded, because it would show a cap without a label."""
    captures = [
        capture
        for capture in list_captures(directory)
        if 0 < len(capture.record.situation.held) == len(labels[capture.image_path.name])
    ]
    if not captures:
        raise InputError(f"No capture in {directory} has all its caps cut out; set observed=0, or check the rejections")
    return captures


def _interleave_classes(captures: list[StoredCapture], seed: int) -> list[StoredCapture]:
    """Shuffle the captures, and order them round-robin by class."""
    captures_by_class = defaultdict(list)
    for index in derive_rng(seed, "observed").permutation(len(captures)):
        captures_by_class[captures[index].record.situation.held[0].name].append(captures[index])
    return [capture for capture in chain(*zip_longest(*captures_by_class.values())) if capture]
