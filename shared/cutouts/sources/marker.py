"""The marker stage: from pairs of regular and UV frames to masks, an instance dataset and cut-outs."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...datasets.masks import Patch, encode_rle
from ...datasets.records import Label
from ...datasets.writer import DatasetSample, SampleBatch, split_into_batches, write_dataset
from ...errors import InputError
from ...imaging.components import label_components
from ...imaging.image_io import encode_png
from ...parallel import map_in_threads, using_one_opencv_thread
from ...runtime.filesystem import OutputDirectory
from ...runtime.stage_cache import (
    Destination,
    Result,
    Stage,
    check_output_outside_inputs,
    compute_fingerprint,
    run_stage,
)
from ..marker.interpolation import interpolate_paint_maps
from ..marker.pairs import FramePair, FramePairReader
from ..marker.segmentation import segment_paints
from ..marker.settings import MarkerSettings
from ..matting import Matte, add_alpha_channel
from ..record import RejectedError
from ..writer import CutoutWriter

CUTOUTS_DIRECTORY = "cutouts"
BATCH_SIZE = 64


class _SegmentedPair(NamedTuple):
    """`instances` holds the class name and the mask of each object."""

    regular: np.ndarray
    class_map_png: bytes
    instances: list[tuple[str, Patch]]


class _RejectedPair(NamedTuple):
    """`regular` is None if that frame cannot be read."""

    regular: np.ndarray | None
    reason: str


class _LabelledFrame(NamedTuple):
    """`cutout_stems` has the stem of the cut-out of each of the `labels`."""

    source: str
    take: Path
    labels: list[Label]
    cutout_stems: list[str]


def label_marker_frames(frames_path: Path, output: Destination, settings: MarkerSettings) -> Stage:
    """Write `masks/<name>.png` with each pixel's class number from 1, a dataset with masks, and `cutouts/`.

    `frames_path` is a video, or a directory of videos and image pairs. Raises `InputError` if a class is in no pair.
    """
    check_output_outside_inputs(output, {"frames": frames_path})
    reader = FramePairReader(frames_path, is_evenly_spaced=settings.steady)

    def write_outputs(directory: OutputDirectory) -> Result:
        OutputDirectory(directory.path / CUTOUTS_DIRECTORY).delete_all_files()
        writer = CutoutWriter(OutputDirectory(directory.path / CUTOUTS_DIRECTORY), settings.class_names)
        frames = _label_pairs(reader, directory, writer, settings)
        val_start = _find_val_start(frames, settings.val_share)
        for frame in frames[val_start:]:  # pasting their cut-outs would leak val into train
            for label, stem in zip(frame.labels, frame.cutout_stems, strict=True):
                writer.remove_cutout(label.name, stem)
        cut_result = writer.finalize()
        return {
            **_write_frame_dataset(directory, reader, frames, val_start, settings),
            "skipped": list(cut_result["skipped"]),
            "sheet": cut_result["sheet"],
        }

    inputs = {"frames": compute_fingerprint(frames_path), "settings": settings}
    return run_stage(output, "marker", inputs, write_outputs)


def _label_pairs(
    reader: FramePairReader, directory: OutputDirectory, writer: CutoutWriter, settings: MarkerSettings
) -> list[_LabelledFrame]:
    """Write the class map and the cut-outs of each valid pair, and report the frames that are in none."""
    frames = []
    candidate_counts = Counter[Path]()
    with using_one_opencv_thread():
        for pair, outcome in map_in_threads(partial(_segment_pair, settings=settings), reader):
            stem = writer.reserve_stem("", pair.name)
            candidate_counts[pair.take] += pair.is_candidate
            if isinstance(outcome, _SegmentedPair):
                directory.write_file(f"masks/{stem}.png", outcome.class_map_png)
                frames.append(_write_instances(writer, pair, stem, outcome))
            elif not pair.is_candidate:
                writer.write_rejection(settings.class_names[0], stem, pair.source, outcome.reason, outcome.regular)
    writer.skipped += reader.skipped
    pair_counts = Counter(frame.take for frame in frames)
    for video, candidate_count in candidate_counts.items():
        unused_count = candidate_count + 1 - 2 * pair_counts[video]
        if candidate_count and unused_count > 0:
            writer.skipped.append({"file": str(video), "reason": f"{unused_count} of its frames are in no usable pair"})
    return frames


def _segment_pair(pair: FramePair, settings: MarkerSettings) -> tuple[FramePair, _SegmentedPair | _RejectedPair]:
    regular = None
    try:
        regular = pair.read_regular()
        paint_map = _compute_paint_map(regular, pair, settings)
    except (RejectedError, InputError) as error:
        return pair, _RejectedPair(regular, str(error))
    class_numbers = np.array([0, *(1 + settings.class_names.index(name) for name in settings.paint_classes)], np.uint8)
    instances = list(_extract_instances(paint_map, settings))
    return pair, _SegmentedPair(regular, encode_png(class_numbers.take(paint_map)), instances)


def _compute_paint_map(regular: np.ndarray, pair: FramePair, settings: MarkerSettings) -> np.ndarray:
    """Segment the pair's UV frame, and interpolate with the previous UV frame if that is usable."""
    next_map = segment_paints(regular, pair.read_uv(), settings)
    if pair.read_previous_uv is None:
        return next_map
    try:
        previous_map = segment_paints(regular, pair.read_previous_uv(), settings)
    except RejectedError, InputError:  # a frame was dropped
        return next_map
    return interpolate_paint_maps(previous_map, next_map)


def _extract_instances(paint_map: np.ndarray, settings: MarkerSettings) -> Iterator[tuple[str, Patch]]:
    """Yield one instance for each paint or, with `settings.pieces`, for each of its connected components."""
    for paint_number, class_name in enumerate(settings.paint_classes, start=1):
        patch = Patch(0, 0, paint_map == paint_number).trimmed()
        if not patch.mask.size:
            continue
        label_count, labels = label_components(patch.mask) if settings.pieces else (2, patch.mask)
        for label in range(1, label_count):
            yield class_name, Patch(patch.x, patch.y, labels == label).trimmed()


def _write_instances(writer: CutoutWriter, pair: FramePair, stem: str, segmented: _SegmentedPair) -> _LabelledFrame:
    regular = segmented.regular
    size = (regular.shape[1], regular.shape[0])
    frame = _LabelledFrame(pair.source, pair.take, labels=[], cutout_stems=[])
    for class_name, patch in segmented.instances:
        rgba = add_alpha_channel(regular[patch.slices], 255 * patch.mask.view(np.uint8))
        cutout_stem = writer.reserve_stem(class_name, stem)
        writer.write_cutout(class_name, cutout_stem, Matte(rgba, patch.x, patch.y), pair.source, regular.shape)
        frame.labels.append(Label(class_name, patch.box, mask=encode_rle(patch, size)))
        frame.cutout_stems.append(cutout_stem)
    return frame


def _find_val_start(frames: list[_LabelledFrame], val_fraction: float) -> int:
    """Return the index of the first val frame.

    Consecutive frames are nearly identical, so val is the last takes, or the end of the only take.
    """
    if not val_fraction:
        return len(frames)
    indices = range(1, len(frames))
    take_starts = [index for index in indices if frames[index].take != frames[index - 1].take]
    target_index = len(frames) * (1 - val_fraction)
    return min(take_starts or indices, key=lambda index: abs(index - target_index), default=1)


def _write_frame_dataset(
    directory: OutputDirectory,
    reader: FramePairReader,
    frames: list[_LabelledFrame],
    val_start: int,
    settings: MarkerSettings,
) -> Result:
    """Write `frames` as a dataset. The images are read again, in order, since they may not fit in memory."""
    remaining_pairs = iter(reader)

    def generate_samples(batch: SampleBatch) -> Iterator[DatasetSample]:
        batch_frames = [frames[index] for index in batch.indices]
        pairs = (next(pair for pair in remaining_pairs if pair.source == frame.source) for frame in batch_frames)
        images = map_in_threads(lambda pair: pair.read_regular(), pairs)
        return map(DatasetSample, images, (frame.labels for frame in batch_frames), strict=True)

    batches = [
        *split_into_batches("train", range(val_start), BATCH_SIZE),
        *split_into_batches("val", range(val_start, len(frames)), BATCH_SIZE),
    ]
    return write_dataset(
        directory, settings.class_names, batches, generate_samples, None, task=settings.task, true_scale=False
    )
