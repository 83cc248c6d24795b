"""Reading a labelled dataset in any supported format."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..imaging.image_io import check_image_decodes, filter_valid_files, fit_grey_mapping
from ..runtime.stage_cache import compute_digest
from .export import DatasetExport
from .file_kinds import COCO, CVAT, EMPTY_TEXT, IMAGE, LABEL_STUDIO, LABELME, VOC, YOLO, FileKind, count_images
from .formats.coco import read_coco
from .formats.cvat import read_cvat
from .formats.label_studio import read_label_studio
from .formats.labelme import read_labelme
from .formats.voc import find_instance_masks, is_class_mask, read_voc
from .formats.yolo import (
    DESCRIPTION_SUFFIXES,
    is_class_list,
    is_description,
    read_yolo_with_description,
    read_yolo_without_description,
)
from .paths import group_by
from .records import Dataset

# In order of precedence, among formats that label equally many images.
READERS: dict[FileKind, Callable[[DatasetExport], Dataset]] = {
    YOLO: read_yolo_without_description,
    COCO: read_coco,
    CVAT: read_cvat,
    LABEL_STUDIO: read_label_studio,
    LABELME: read_labelme,
    VOC: read_voc,
}


def read_dataset(path: Path) -> Dataset:
    """Read the dataset in the directory `path`, or that the file `path` describes. A COCO file is one split, `train`.

    Each image, label file and annotation found is either used or listed in `skipped`. Raises `InputError` for labels
    that are malformed or ambiguous.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist, so it is no dataset; check the path")
    dataset = _read_export(DatasetExport(path))
    if "" in dataset.names and dataset.names[1:]:
        raise InputError(f"{path} has a class with no name; give it one")
    if not any(dataset.splits.values()):
        cause = "{file}: {reason}".format(**dataset.skipped[0]) if dataset.skipped else "it lists none"
        raise InputError(f"{path} has no image that can be used: {cause}")
    return dataset


def _read_export(export: DatasetExport) -> Dataset:
    if export.path.is_file() and export.path.suffix.lower() in DESCRIPTION_SUFFIXES:
        return read_yolo_with_description(export, export.path)
    descriptions = group_by(filter(is_description, export.files), export.get_depth)
    has_rows = any(export.identify_kind(path) in (YOLO, EMPTY_TEXT) for path in export.files)
    kind = YOLO if has_rows and 0 in descriptions else _choose_kind(export, bool(descriptions))
    if descriptions and kind in (YOLO, None):
        return read_yolo_with_description(export, _choose_description(descriptions[min(descriptions)]))
    if kind:
        return READERS[kind](export)
    if find_instance_masks(export):
        return read_voc(export)
    raise InputError(_explain_refusal(export))


def _choose_kind(export: DatasetExport, has_description: bool) -> FileKind | None:
    """Return the format that labels the most images, or None if there are no label files."""
    files = {kind: paths for kind in READERS if (paths := export.select_files(kind))}
    if len(files) < 2:
        return next(iter(files), None)
    counts = {kind: sum(count_images(path, kind) for path in paths) for kind, paths in files.items()}
    if YOLO in counts and not has_description and not any(map(is_class_list, export.files)):
        counts[YOLO] //= 2  # a copy in another format is better, since it names the classes
    return max(counts, key=counts.__getitem__)


def _choose_description(paths: list[Path]) -> Path:
    paths = [path for path in paths if path.name == "data.yaml"] or paths
    paths = [path for path in paths if path.suffix != ".data"] or paths
    if len(paths) > 1:
        raise InputError(f"Both {paths[0]} and {paths[1]} describe a dataset; name the one to use")
    return paths[0]


def _explain_refusal(export: DatasetExport) -> str:
    for path in export.files:
        if (kind := export.identify_kind(path)) and kind.refusal:
            return f"{path} {kind.refusal}"
    images = export.select_files(IMAGE)
    if any(is_class_mask(path) or "masks" in path.parts[len(export.root.parts) :] for path in images):
        return f"{export.path} has segmentation masks with no instances or class list; export as COCO or YOLO instead"
    return (
        f"{export.path} is no dataset: it has no labels as {', '.join(kind.name for kind in READERS)}; "
        "name the directory of the whole export, or its data.yaml or COCO file"
    )


def validate_images(dataset: Dataset) -> Dataset:
    """Decode every image, and return `dataset` with the truncated ones moved to `skipped` and with `grey` fitted.

    A dataset that inhand wrote is returned unchanged. Raises `InputError` if no image decodes.
    """
    if dataset.is_inhand_dataset:
        return dataset
    skipped = list(dataset.skipped)
    paths = [image.path for images in dataset.splits.values() for image in images]
    valid_paths = set(filter_valid_files(paths, check_image_decodes, skipped))
    if not valid_paths:
        raise InputError(skipped[-1]["reason"])
    splits = {
        split: [image for image in images if image.path in valid_paths] for split, images in dataset.splits.items()
    }
    return replace(dataset, splits=splits, skipped=skipped, grey=fit_grey_mapping(sorted(valid_paths)))


def compute_dataset_fingerprint(dataset: Dataset) -> str:
    """Return a digest that changes with any image, label, class or skipped file, but not with the dataset's path."""
    splits = {
        split: [
            (image.path.name, (stat := image.path.stat()).st_size, stat.st_mtime_ns, compute_digest(image.labels))
            for image in images
        ]
        for split, images in dataset.splits.items()
    }
    crowds = [(image.path.name, image.crowds) for images in dataset.splits.values() for image in images if image.crowds]
    skipped = [Path(entry["file"]).name for entry in dataset.skipped]
    return compute_digest([dataset.names, splits, dataset.grey and dataset.grey.model_dump(), *crowds, *skipped])
