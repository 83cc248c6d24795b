"""The dataset writer: JPEG images, YOLO labels, COCO annotations and `data.yaml`.

Images are generated in batches. Each finished batch writes a record, from which an interrupted run resumes. At the end
the records are merged one at a time, so memory does not grow with the dataset.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from ..errors import InputError
from ..imaging.image_io import GreyMapping, encode_jpeg, encode_png
from ..parallel import map_in_processes
from ..runtime.filesystem import OutputDirectory, read_json, write_atomically
from ..runtime.progress import report_progress
from ..runtime.ray_cluster import map_on_cluster
from ..runtime.replacement import delete_label_caches
from ..runtime.stage_cache import Result
from .masks import Size, compute_mask_area, decode_mask, trace_polygon
from .records import Label, Task
from .semantic_masks import MAX_SEMANTIC_CLASSES, draw_class_map

FORMAT_VERSION = 1
DESCRIPTION_FILE = "data.yaml"
BATCH_RECORD_DIRECTORY = ".batches"
ANNOTATION_IDS_PER_IMAGE = 10_000
# Box corners are rounded to this many steps across the image, so that centres and sizes are exact in 6 decimals.
YOLO_GRID_STEPS = 500_000


class DatasetSample(NamedTuple):
    """An 8-bit grey or RGB image and its labels. `counters` are summed over the dataset into the stage's result."""

    image: np.ndarray
    labels: list[Label]
    counters: dict[str, int] = {}


class SampleBatch(NamedTuple):
    """The images of `split` that one task generates, by their `indices`. File names are relative to the dataset."""

    split: str
    indices: Sequence[int]

    @property
    def record_name(self) -> str:
        """The name of the file that marks the batch as finished, and holds its COCO entries."""
        return f"{BATCH_RECORD_DIRECTORY}/{self.split}-{self.indices[0]}.json"

    def get_file_names(self, index: int) -> tuple[str, str]:
        """Return the names of the image file and the YOLO label file of the sample `index`."""
        return f"images/{self.split}/{index:06d}.jpg", f"labels/{self.split}/{index:06d}.txt"

    def get_class_map_name(self, index: int) -> str:
        """Return the name of the semantic class map of the sample `index`."""
        return f"masks/{self.split}/{index:06d}.png"


# Yields one sample for each of a batch's indices, in order.
SampleGenerator = Callable[[SampleBatch], Iterable[DatasetSample]]


def split_into_batches(split: str, indices: Sequence[int], batch_size: int) -> list[SampleBatch]:
    """Divide `indices`, in order, into batches of at most `batch_size`."""
    return [SampleBatch(split, indices[start : start + batch_size]) for start in range(0, len(indices), batch_size)]


def write_dataset(
    output_directory: OutputDirectory,
    class_names: list[str],
    batches: list[SampleBatch],
    generate_samples: SampleGenerator,
    grey: GreyMapping | None,
    *,
    workers: int = 1,
    cluster: str | None = None,
    task: Task = "detect",
    true_scale: bool = True,
) -> Result:
    """Write the samples of every batch that an earlier call has not finished, and then the dataset's index files.

    Batches run in `workers` processes, or on the Ray `cluster` at `HOST:PORT`. Class ids are indices in `class_names`.
    `grey`, `task` and `true_scale` are recorded in `data.yaml`; see `Dataset`. The result has the number of `images`,
    the number of `labels` by class, and the sums of the samples' counters.
    """
    if task == "semantic" and len(class_names) > MAX_SEMANTIC_CLASSES:
        raise InputError(
            f"task=semantic takes at most {MAX_SEMANTIC_CLASSES} classes, not {len(class_names)}; use task=segment"
        )
    root = output_directory.path
    splits = list(dict.fromkeys(batch.split for batch in batches))
    file_names = _list_dataset_files(batches, splits, task)
    output_directory.reserve_files(file_names)
    _run_unfinished_batches(_BatchWriter(root, class_names, generate_samples, task), batches, workers, cluster)
    label_counts = Counter(dict.fromkeys(class_names, 0))
    counters = Counter()
    for split in splits:
        record_paths = [root / batch.record_name for batch in batches if batch.split == split]
        totals = _merge_batch_records(record_paths, root / _get_annotation_file_name(split), class_names)
        label_counts.update(totals.label_counts)
        counters.update(totals.counters)
    # If `root` is a pending directory, the commit deletes the caches of the dataset that it replaces.
    delete_label_caches(root, file_names)
    output_directory.write_file(DESCRIPTION_FILE, _encode_description(splits, class_names, grey, task, true_scale))
    _delete_batch_records(root, batches)
    return {"images": _count_samples(batches), "labels": dict(label_counts), **counters}


def format_yolo_box(class_id: int, box: Sequence[float], width: int, height: int) -> str:
    """Return the YOLO row, with its newline, of the pixel `box` (x0, y0, x1, y1) in an image of `width` by `height`.

    The corners are rounded and kept strictly inside the image, so that corners computed from the text are inside too.
    """
    x0 = max(round(box[0] / width * YOLO_GRID_STEPS), 1)
    y0 = max(round(box[1] / height * YOLO_GRID_STEPS), 1)
    x1 = min(round(box[2] / width * YOLO_GRID_STEPS), YOLO_GRID_STEPS - 1)
    y1 = min(round(box[3] / height * YOLO_GRID_STEPS), YOLO_GRID_STEPS - 1)
    return f"{class_id} 0.{x0 + x1:06d} 0.{y0 + y1:06d} 0.{2 * (x1 - x0):06d} 0.{2 * (y1 - y0):06d}\n"


def make_coco_annotation(label: Label, class_id: int, image_id: int, annotation_id: int, size: Size) -> dict[str, Any]:
    """Return the COCO annotation of `label` in an image of `size`, with its visible fraction as the key `visible`."""
    x0, y0, x1, y1 = label.box
    annotation = {
        "id": annotation_id,
        "image_id": image_id,
        "category_id": class_id,
        "bbox": [x0, y0, x1 - x0, y1 - y0],
        "area": (x1 - x0) * (y1 - y0),
        "iscrowd": 0,
        "visible": round(label.visible_fraction, 3),
    }
    if label.mask is not None:
        annotation |= {"segmentation": label.mask, "area": compute_mask_area(label.mask, size)}
    return annotation


def make_coco_categories(class_names: list[str]) -> list[dict[str, Any]]:
    """Return COCO categories whose ids equal the YOLO class ids."""
    return [{"id": class_id, "name": name} for class_id, name in enumerate(class_names)]


@dataclass(frozen=True)
class _BatchWriter:
    """Writes batches into the dataset at `root`. It is pickled to each worker."""

    root: Path
    class_names: list[str]
    generate_samples: SampleGenerator
    task: Task

    def write_batch(self, batch: SampleBatch) -> int:
        """Write the files of `batch` and then its record. Return the number of images."""
        if not self.root.is_dir():
            raise InputError(f"{self.root} is not on every machine of the cluster; give out= a shared directory")
        class_ids = {name: class_id for class_id, name in enumerate(self.class_names)}
        images = []
        annotations = []
        counters = Counter()
        label_counts = Counter()
        for index, sample in zip(batch.indices, self.generate_samples(batch), strict=True):
            height, width = sample.image.shape[:2]
            image_path = self._write_sample(batch, index, sample, class_ids)
            images.append({"id": index, "file_name": image_path.name, "width": width, "height": height})
            for annotation_id, label in enumerate(sample.labels, start=index * ANNOTATION_IDS_PER_IMAGE + 1):
                class_id = class_ids[label.name]
                annotations.append(make_coco_annotation(label, class_id, index, annotation_id, (width, height)))
            counters.update(sample.counters)
            label_counts.update(label.name for label in sample.labels)
        record = {
            # The lists are stored as JSON text without brackets, so that merging only has to concatenate them.
            "images": json.dumps(images)[1:-1],
            "annotations": json.dumps(annotations)[1:-1],
            "tally": counters,
            "labels": label_counts,
        }
        with write_atomically(self.root / batch.record_name) as temporary_path:
            temporary_path.write_text(json.dumps(record))
        return len(images)

    def _write_sample(self, batch: SampleBatch, index: int, sample: DatasetSample, class_ids: dict[str, int]) -> Path:
        """Write the image, its YOLO labels and any class map. Return the image's path."""
        image_path, label_path = (self.root / name for name in batch.get_file_names(index))
        size = sample.image.shape[1], sample.image.shape[0]
        image_path.write_bytes(encode_jpeg(sample.image))
        rows = (_format_yolo_row(class_ids[label.name], label, size) for label in sample.labels)
        label_path.write_bytes("".join(rows).encode())
        if self.task == "semantic":
            class_map = draw_class_map(sample.labels, self.class_names, size)
            (self.root / batch.get_class_map_name(index)).write_bytes(encode_png(class_map))
        return image_path


class _SplitTotals(NamedTuple):
    label_counts: Counter[str]
    counters: Counter[str]


def _count_samples(batches: Iterable[SampleBatch]) -> int:
    return sum(len(batch.indices) for batch in batches)


def _get_annotation_file_name(split: str) -> str:
    return f"annotations/{split}.json"


def _list_dataset_files(batches: list[SampleBatch], splits: list[str], task: Task) -> list[str]:
    names = [name for batch in batches for index in batch.indices for name in batch.get_file_names(index)]
    if task == "semantic":
        names += [batch.get_class_map_name(index) for batch in batches for index in batch.indices]
    names += [batch.record_name for batch in batches]
    return [*names, *map(_get_annotation_file_name, splits), DESCRIPTION_FILE]


def _run_unfinished_batches(
    writer: _BatchWriter, batches: list[SampleBatch], workers: int, cluster: str | None
) -> None:
    unfinished = [batch for batch in batches if not (writer.root / batch.record_name).exists()]
    total = _count_samples(batches)
    with report_progress("images", total, completed=total - _count_samples(unfinished)) as advance:
        if cluster:
            image_counts = map_on_cluster(cluster, writer.write_batch, unfinished)
        else:
            image_counts = map_in_processes(writer.write_batch, unfinished, workers)
        for image_count in image_counts:
            advance(image_count)


def _format_yolo_row(class_id: int, label: Label, size: Size) -> str:
    """Return a polygon row if `label` has a mask, and otherwise a box row."""
    if label.mask is None:
        return format_yolo_box(class_id, label.box, *size)
    coordinates = (trace_polygon(decode_mask(label.mask, size)) / size).ravel().tolist()
    return f"{class_id}{' %.5f' * len(coordinates) % tuple(coordinates)}\n"


def _merge_batch_records(record_paths: list[Path], coco_path: Path, class_names: list[str]) -> _SplitTotals:
    """Stream the records of one split into the COCO file `coco_path`, and sum their counts."""
    totals = _SplitTotals(Counter(), Counter())
    header = {"info": {"inhand_format": FORMAT_VERSION}, "categories": make_coco_categories(class_names)}
    with write_atomically(coco_path) as temporary_path, temporary_path.open("w") as file:
        file.write(json.dumps(header).removesuffix("}"))
        for key in ("images", "annotations"):
            file.write(f', "{key}": [')
            separator = ""
            for record in map(read_json, record_paths):
                if record[key]:
                    file.write(separator + record[key])
                    separator = ", "
                if key == "images":
                    totals.counters.update(record["tally"])
                    totals.label_counts.update(record["labels"])
            file.write("]")
        file.write("}")
    return totals


def _encode_description(
    splits: list[str], class_names: list[str], grey: GreyMapping | None, task: Task, true_scale: bool
) -> bytes:
    """Return the content of `data.yaml`."""
    content: dict[str, Any] = {split: f"images/{split}" for split in splits}
    content["names"] = dict(enumerate(class_names))
    if task != "detect":
        content["masks_dir"] = ""  # or ultralytics would read `masks/` as its own format, which numbers classes from 0
    content["inhand"] = {
        "format": FORMAT_VERSION,
        "task": task,
        "true_scale": true_scale,
        "grey": grey and grey.model_dump(),
    }
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode()


def _delete_batch_records(root: Path, batches: list[SampleBatch]) -> None:
    for batch in batches:
        (root / batch.record_name).unlink()
    with suppress(OSError):  # a killed worker may have left a partial record
        (root / BATCH_RECORD_DIRECTORY).rmdir()
