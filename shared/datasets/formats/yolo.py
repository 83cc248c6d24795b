"""The reader of YOLO datasets.

A description file lists the classes and splits: Ultralytics' YAML or Darknet's `obj.data`. Without one, they are
inferred from class lists and directory names. `datasets.yolo_labels` parses the rows.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...imaging.image_io import GreyMapping
from ...runtime.filesystem import check_format_version
from ...runtime.settings import MAX_YAML_BYTES, parse_settings, read_lines, read_yaml
from ..annotations import report_malformed
from ..assembly import assemble_dataset
from ..export import DatasetExport, ImageRecord, is_image, list_input_files
from ..file_kinds import IMAGE_LIST, YOLO
from ..paths import split_reference
from ..records import Dataset
from ..splits import parse_split, parse_subset
from ..writer import FORMAT_VERSION
from ..yolo_labels import find_label_files, infer_keypoint_values, parse_yolo_rows

# Roboflow writes these for directories that lie beside the file, not above it.
ROBOFLOW_ENTRY = re.compile(r"\.\./(train|valid|test)/images")
DESCRIPTION_SUFFIXES = (".yaml", ".yml", ".data")
DESCRIPTION_NAMES = ("data.yaml", "dataset.yaml", "obj.data")
NON_SUBSET_KEYS = ("path", "names", "download", "labels", "backup", "map")
CONVENTIONAL_DIRECTORIES = ("images", "labels", "*/images", "*/labels", "obj_*_data")


def is_description(path: Path) -> bool:
    """Return whether `path` has a description's usual name or keys. It is not parsed, since it may be any YAML."""
    if path.suffix.lower() not in DESCRIPTION_SUFFIXES or not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        keys = re.findall(r"""(?m)(?:^|[{,] *)["']?(\w{1,20})["']? *[:=]""", file.read(MAX_YAML_BYTES))
    return path.name in DESCRIPTION_NAMES or ("names" in keys and any(map(parse_split, keys)))


def is_class_list(path: Path) -> bool:
    """Return whether `path` has the name of a file that lists one class per line."""
    return path.name.lower() in ("classes.txt", "labels.txt") or path.suffix.lower() in (".names", ".labels")


def read_yolo_with_description(export: DatasetExport, description: Path) -> Dataset:
    """Read the dataset that the YAML or `.data` file `description` defines."""
    content = _read_darknet_data(export, description) if description.suffix == ".data" else read_yaml(description)
    with report_malformed(description):
        names = _parse_names(content)
        keypoint_values = math.prod(map(int, content["kpt_shape"])) if content.get("kpt_shape") else None
        metadata = content.get("inhand") or {}
        check_format_version({"format": int(metadata.get("format", FORMAT_VERSION))}, FORMAT_VERSION, description)
        entries = _list_entries(content)
    root = description.parent
    if metadata or export.path == description:
        # Anything may lie beside a file that the user names, or in an output directory.
        patterns = CONVENTIONAL_DIRECTORIES[:2] if metadata else CONVENTIONAL_DIRECTORIES
        directories = [path for pattern in patterns for path in sorted(root.glob(pattern, case_sensitive=False))]
        export.files = [path for directory in directories for path in list_input_files(directory)]
    images = _list_subset_images(export, description, entries, str(content.get("path") or ""))
    label_files = find_label_files([path for _, path in images], export.locator)
    dataset = _assemble_yolo_dataset(export, images, label_files, lambda _: names, keypoint_values, names)
    return replace(
        dataset,
        grey=parse_settings(GreyMapping, metadata["grey"], str(description)) if metadata.get("grey") else None,
        is_inhand_dataset=bool(metadata),
        task=metadata.get("task", "detect"),
        has_true_scale=metadata.get("true_scale") == "true",
    )


def read_yolo_without_description(export: DatasetExport) -> Dataset:
    """Read a YOLO dataset that has no description file.

    Splits come from list files such as `train.txt`, or from directories. With no class list, `names` is `[""]`.
    """
    class_lists = {path.parent: path for path in reversed(export.files) if is_class_list(path)}
    export.used_files.update(filter(is_class_list, export.files))
    names_by_directory = {
        parent: [line for _, line in read_lines(path)] for parent, path in reversed(class_lists.items())
    }
    all_names = list(names_by_directory.values()) or [[""]]

    @cache
    def get_names(directory: Path) -> list[str]:
        """Return the class list nearest to `directory`. Each split may have its own, with different ids."""
        ancestors = [path for path in (directory, *directory.parents) if path in names_by_directory]
        if not ancestors and any(names != all_names[0] for names in all_names):
            raise InputError(f"{export.root} has class lists that differ, and none in {directory}; put one there")
        return names_by_directory[ancestors[0]] if ancestors else all_names[0]

    images = []
    for list_file in export.select_files(IMAGE_LIST):
        split = parse_split(list_file.stem)
        if split or list_file.stem == "images":  # FiftyOne's name
            subset = split or export.find_split(list_file.parent) or "train"
            images += [(subset, path) for path in _read_image_list(export, list_file, [export.root])]
    listed = {path for _, path in images}
    unlisted = [path for path in export.files if is_image(path) and path not in listed]
    label_files = find_label_files([*(path for _, path in images), *unlisted], export.locator)
    labelled_directories = {path.parent for path in label_files}
    for path in unlisted:
        # Other directories hold masks or previews, which are not images of an empty scene.
        if path.parent in labelled_directories or "images" in map(str.casefold, path.parts[len(export.root.parts) :]):
            images.append((export.find_split(path.parent) or ("unlisted" if listed else "train"), path))
    return _assemble_yolo_dataset(
        export, images, label_files, get_names, None, [name for names in all_names for name in names]
    )


def _assemble_yolo_dataset(
    export: DatasetExport,
    images: Sequence[tuple[str, Path]],
    label_files: dict[Path, Path],
    get_names: Callable[[Path], list[str]],
    keypoint_values: int | None,
    all_names: list[str],
) -> Dataset:
    if keypoint_values is None:
        keypoint_values = infer_keypoint_values(label_files.values())
    records = []
    for subset, path in images:
        label_file = label_files.get(path)
        if label_file is None:
            records.append(ImageRecord(path, subset, None, lambda _: ()))
        elif label_file.exists():
            parse_file = partial(parse_yolo_rows, label_file, get_names(label_file.parent), keypoint_values)
            records.append(ImageRecord(path, subset, label_file, parse_file))
        else:
            raise InputError(f"{label_file} is a link to a file that does not exist")
    return assemble_dataset(export, YOLO, all_names, records)


def _read_darknet_data(export: DatasetExport, description: Path) -> dict[str, Any]:
    """Parse Darknet's `obj.data` into the keys of the equivalent YAML file."""
    pairs = (line.partition("=") for _, line in read_lines(description) if line[0] not in "#;")
    content: dict[str, Any] = {key.strip(): value.strip() for key, _, value in pairs}
    class_list = export.locator.locate_path(content.get("names", ""), [description.parent])
    if class_list is None or not class_list.is_file():
        raise InputError(f"{description}: names = {content.get('names', '')} is not a file; check the path")
    export.used_files.add(class_list)
    return content | {"names": [line for _, line in read_lines(class_list)], "nc": content.get("classes")}


def _parse_names(content: dict[str, Any]) -> list[str]:
    names = content.get("names")
    if isinstance(names, dict):
        missing = [class_id for class_id in range(len(names)) if str(class_id) not in names]
        if missing:
            raise ValueError(f"names has no class {missing[0]}; number the classes from 0")
        names = [names[str(class_id)] for class_id in range(len(names))]
    if not isinstance(names, list) or not names:
        raise ValueError("it must list its classes under names")
    if content.get("nc") and float(content["nc"]) != len(names):
        raise ValueError(f"it states {content['nc']} classes, but names has {len(names)}")
    return names


def _list_entries(content: dict[str, Any]) -> list[tuple[str, str]]:
    """Return each subset's key and path. CVAT and FiftyOne write any subset name as a key."""
    entries = []
    for key, value in content.items():
        for entry in value if isinstance(value, list) else [value]:
            is_path = isinstance(entry, str) and (entry.endswith(".txt") or "images" in split_reference(entry))
            if entry and key not in NON_SUBSET_KEYS and (is_path or parse_split(str(key))):
                entries.append((str(key), str(entry)))
    return entries


def _list_subset_images(
    export: DatasetExport, description: Path, entries: list[tuple[str, str]], base: str
) -> list[tuple[str, Path]]:
    """Return the subset and path of each image. An entry without images is reported, or refused if mistyped."""
    root = description.parent
    # An absolute `path` is often that of the original, of which this is a copy.
    base_directory = export.locator.locate_path(base, [root]) or root
    search_directories = [root, base_directory] if base.startswith("/") else [base_directory, root]
    is_roboflow = any(ROBOFLOW_ENTRY.fullmatch(entry) and (root / entry[3:]).is_dir() for _, entry in entries)
    images = []
    empty_entries = []
    for key, entry in entries:
        if is_roboflow and ROBOFLOW_ENTRY.fullmatch(entry):
            path = root / entry[3:]
        else:
            path = export.locator.locate_path(entry, search_directories, keep_split=True)
        if path and path.is_file():
            paths = [path] if is_image(path) else _read_image_list(export, path, search_directories)
        else:
            paths = list(filter(is_image, list_input_files(path))) if path else []
        images += [(parse_subset(key), image_path) for image_path in paths]
        if not paths:
            empty_entries.append(f"`{key}: {entry}` {'has no images' if path and path.exists() else 'does not exist'}")
    if empty_entries:
        _check_nothing_unlisted(export, description, empty_entries[0], {path for _, path in images})
    if not images:
        cause = empty_entries[0] if empty_entries else "it has no train, val or test"
        raise InputError(f"{description} names no images: {cause}; check the paths, and export with the images")
    for reason in empty_entries:
        export.report_skipped(description, reason)
    return images


def _check_nothing_unlisted(export: DatasetExport, description: Path, empty_entry: str, listed: set[Path]) -> None:
    """Raise `InputError` if labelled images are in no split, which suggests that `empty_entry` is mistyped."""
    nested_exports = {path.parent for path in export.files if is_description(path)} - {description.parent}
    images = (path for path in export.files if is_image(path) and path not in listed)
    unlisted = find_label_files([path for path in images if nested_exports.isdisjoint(path.parents)], export.locator)
    if unlisted:
        raise InputError(
            f"{description}: {empty_entry}, and no split has the labelled images in {next(iter(unlisted)).parent}; "
            "correct the path"
        )


def _read_image_list(export: DatasetExport, list_file: Path, search_directories: list[Path]) -> list[Path]:
    export.used_files.add(list_file)
    paths = []
    for line_number, line in read_lines(list_file):
        if path := export.locator.locate_path(line, [list_file.parent, *search_directories]):
            paths.append(path)
        else:
            export.report_skipped(line, f"is on line {line_number} of {list_file}, but does not exist")
    return paths
