"""The step that all formats share: assigning splits, loading labels, and accounting for every file."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import InputError
from ..imaging.image_io import read_image_size
from .annotations import group_annotations, make_label, report_malformed
from .export import DatasetExport, ImageRecord, is_image
from .file_kinds import IMAGE, IMAGE_LIST, FileKind
from .paths import normalize_name
from .records import Dataset, LabelledImage, normalize_class_name
from .splits import SPLITS


def assemble_dataset(
    export: DatasetExport, kind: FileKind, names: Iterable[str], records: Sequence[ImageRecord]
) -> Dataset:
    """Load `records`, which are in the format `kind`, into a dataset.

    Its classes are the declared `names`, followed by any others in sorted order. Unused files are listed in `skipped`.
    """
    unpaired = _find_unpaired_label_files(export, records)
    splits: dict[str, list[LabelledImage]] = {split: [] for split in SPLITS}
    for (split, _), record in _assign_splits(export, records).items():
        label_file = None if record.label_file else unpaired.get(normalize_name(record.path.stem))
        if label_file:
            reason = _explain_unused_file(export, label_file, kind)
            export.report_skipped(record.path, f"has no {kind.name} labels, and {label_file} {reason}")
        elif image := _load_image(export, record):
            splits[split].append(image)
    _report_unused_files(export, kind, records)
    images = [image for split_images in splits.values() for image in split_images]
    used_names = sorted({label.name for image in images for label in (*image.labels, *image.crowds)})
    skipped = list({tuple(entry.values()): entry for entry in export.skipped}.values())
    return Dataset(list(dict.fromkeys([*map(normalize_class_name, names), *used_names])), splits, skipped=skipped)


def _assign_splits(export: DatasetExport, records: Sequence[ImageRecord]) -> dict[tuple[str, Path], ImageRecord]:
    """Index `records` by split and image. Custom subsets form the train split, unless a subset has that name."""
    has_train = any(record.subset == "train" for record in records)
    paths_in_splits = {record.path for record in records if record.subset in SPLITS}
    assigned: dict[tuple[str, Path], ImageRecord] = {}
    for record in records:
        if record.subset not in SPLITS and record.path in paths_in_splits:
            continue  # as in VOC's `trainval`
        if record.subset not in SPLITS and has_train:
            reason = f"is in the subset `{record.subset}`; only train, val and test are used"
            export.report_skipped(record.path, reason, record.annotation_count)
            continue
        split = record.subset if record.subset in SPLITS else "train"
        first = assigned.setdefault((split, record.path), record)
        if first is record:
            continue
        if record.annotation_count and first.label_file != record.label_file:
            raise InputError(
                f"{first.label_file} and {record.label_file} both label {record.path}; name the one to use"
            )
        reason = f"is listed more than once in the {split} split; only its first entry is used"
        export.report_skipped(record.path, reason, record.annotation_count)
    return assigned


def _load_image(export: DatasetExport, record: ImageRecord) -> LabelledImage | None:
    """Parse the labels of `record`. Report it and return None if its image is damaged or has an unexpected size."""
    try:
        size = read_image_size(record.path)
    except InputError as error:
        export.report_skipped(record.path, str(error), record.annotation_count)
        return None
    width, height = (round(nominal) or actual for nominal, actual in zip(record.nominal_size, size, strict=True))
    if (width, height) != size:
        # It was rotated or resized after labelling, so the labels would be misplaced.
        reason = f"is {size[0]}×{size[1]} when upright, but was labelled at {width}×{height}; label it again"
        export.report_skipped(record.path, reason, record.annotation_count)
        return None
    image = LabelledImage(record.path, size, [])
    if record.label_file is None:
        return image
    export.used_files.add(record.label_file)
    for annotations in group_annotations(record.parse(size)):
        first = annotations[0]
        with report_malformed(record.label_file, first.location):
            label = None if first.skip_reason else make_label(annotations, size)
        if label:
            (image.crowds if first.is_crowd else image.labels).append(label)
            continue
        for annotation in annotations:
            reason = annotation.skip_reason or "has no area inside the image"
            export.report_skipped(record.label_file, f"{annotation.location} {reason}")
    return image


def _list_candidate_files(export: DatasetExport, records: Sequence[ImageRecord]) -> list[Path]:
    """Return the export's files, and those beside an image or a label file that it names elsewhere."""
    paths = {path for record in records for path in (record.path, record.label_file) if path}
    directories = {path.parent for path in paths.difference(export.files)}
    siblings = (directory / name for directory in sorted(directories) for name in export.locator.list_names(directory))
    return list(dict.fromkeys([*export.files, *siblings]))


def _find_unpaired_label_files(export: DatasetExport, records: Sequence[ImageRecord]) -> dict[str, Path]:
    """Return, by stem, the other-format label files of images that would otherwise count as having no objects."""
    stems = {normalize_name(record.path.stem) for record in records if record.label_file is None}
    if not stems:
        return {}
    paired = {record.label_file for record in records} | export.used_files
    return {
        stem: path
        for path in _list_candidate_files(export, records)
        if path not in paired and not is_image(path) and (stem := normalize_name(path.stem)) in stems
        if export.identify_kind(path) and path.stat(follow_symlinks=False).st_size
    }


def _report_unused_files(export: DatasetExport, kind: FileKind, records: Sequence[ImageRecord]) -> None:
    accounted = export.used_files | {record.path for record in records}
    unused = [
        path for path in _list_candidate_files(export, records) if path not in accounted and export.identify_kind(path)
    ]
    if not unused:
        return
    # Through a symlink, one file has several paths.
    accounted_ids = set(map(_get_file_id, accounted))
    recorded = {record.label_file for record in records}
    for path in unused:
        if _get_file_id(path) not in accounted_ids:
            export.report_skipped(
                path, "labels no image that is used" if path in recorded else _explain_unused_file(export, path, kind)
            )


def _get_file_id(path: Path) -> tuple[int, int] | Path:
    """Return the device and inode of `path`, or `path` itself if it does not exist."""
    try:
        status = path.stat()
    except OSError:
        return path
    return status.st_dev, status.st_ino


def _explain_unused_file(export: DatasetExport, path: Path, dataset_kind: FileKind) -> str:
    """Return the reason why the file `path` is unused."""
    kind = export.identify_kind(path) or dataset_kind
    if kind.refusal:
        return kind.refusal
    if kind == IMAGE:
        return f"is in no split of the dataset, or has no {dataset_kind.name} labels"
    if kind == IMAGE_LIST:
        return "lists images, but is not one of the dataset's splits"
    if kind == dataset_kind or not path.stat().st_size:
        return "matches no image in the dataset's splits"
    return f"is {kind.name}, but the dataset is read as {dataset_kind.name}"
