"""The reader of COCO JSON files, one for each subset."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..annotations import MIN_POLYGON_VALUES, Annotation, make_box_annotation, make_polygon, report_malformed
from ..assembly import assemble_dataset
from ..export import DatasetExport, ImageRecord
from ..file_kinds import COCO, load_json
from ..masks import Segmentation, Size, sum_run_lengths
from ..paths import group_by
from ..records import Dataset
from ..splits import SPLITS, parse_split, parse_subset, tokenize_name

type Entry = dict[str, Any]


def read_coco(export: DatasetExport) -> Dataset:
    """Read the COCO files in `export`. Classes are ordered by id, whether ids start at 0 or 1, or have gaps."""
    names = []
    records = []
    for path, subset in _assign_subsets(export).items():
        content = load_json(path)
        with report_malformed(path):
            categories = {_parse_id(category["id"]): category for category in content["categories"]}
            names += _list_class_names(categories)
            records += _list_records(export, path, subset, content, categories)
    return assemble_dataset(export, COCO, names, records)


def _assign_subsets(export: DatasetExport) -> dict[Path, str]:
    """Map each COCO file to its subset. Raises `InputError` if it is ambiguous which one to train on."""
    paths = export.select_files(COCO)
    if export.path in paths:
        return {export.path: "train"}
    # Deeper files belong to another export.
    max_depth = max(min(map(export.get_depth, paths)), 1)
    paths = [path for path in paths if export.get_depth(path) <= max_depth]
    # `parts_train` and `parts_val` differ in nothing but the split.
    common_words = set.intersection(*(tokenize_name(path.stem) for path in paths))
    subsets = {}
    for path in paths:
        split = parse_split(path.stem) or export.find_split(path.parent) or parse_split(path.stem, common_words)
        subsets[path] = split or parse_subset(path.stem)
    custom = [path for path, subset in subsets.items() if subset not in SPLITS]
    is_cvat_project = all(path.stem.startswith("instances_") for path in custom)
    if len(custom) > 1 and "train" not in subsets.values() and not is_cvat_project:
        raise InputError(f"{export.root} holds both {custom[0]} and {custom[1]}; name the one to use")
    return subsets


def _parse_id(value: Any) -> int | str:
    """Normalize an id, so that 1, 1.0 and "1" are equal."""
    text = str(value).strip().removesuffix(".0")
    return int(text) if text.removeprefix("-").isdecimal() else text


def _list_class_names(categories: dict[int | str, Entry]) -> list[str]:
    """Return the names by id, without labelme's background or Roboflow's project title, the parent of all classes."""
    parents = {category.get("supercategory") for category in categories.values()}
    ordered = (categories[key] for key in sorted(categories, key=lambda key: (isinstance(key, str), key)))
    return [
        category["name"]
        for category in ordered
        if category["name"] != "_background_"
        if not (category.get("supercategory") == "none" and category["name"] in parents)
    ]


def _list_records(
    export: DatasetExport, path: Path, subset: str, content: Entry, categories: dict[int | str, Entry]
) -> list[ImageRecord]:
    if not content["images"]:
        export.used_files.add(path)
        export.report_skipped(path, "lists no images", len(content["annotations"]))
        return []
    _check_pixel_units(content["annotations"])
    entries = group_by(enumerate(content["annotations"]), lambda item: _parse_id(item[1]["image_id"]))
    subdirectories = (path.stem.removeprefix("instances_").removeprefix("person_keypoints_"), subset)
    records = []
    references = {}
    for image in content["images"]:
        image_id = _parse_id(image["id"])
        reference = str(image.get("file_name") or image.get("coco_url") or image["file_name"])
        if references.setdefault(image_id, reference) != reference:
            raise ValueError(f"{references[image_id]} and {reference} have the same image id, {image_id}")
        image_entries = entries.pop(image_id, [])
        if image_path := export.locate_image(reference, path, subdirectories):
            nominal_size = round(float(image.get("width") or 0)), round(float(image.get("height") or 0))
            parse = partial(_parse_annotations, path, image_entries, categories)
            records.append(ImageRecord(image_path, subset, path, parse, nominal_size, len(image_entries)))
        else:
            export.report_skipped(reference, f"is listed in {path}, but does not exist", len(image_entries))
    if not records:
        example = next(iter(references.values()))
        raise ValueError(f"none of its images, such as {example}, is beside it or in an images directory; add them")
    for image_id, image_entries in entries.items():
        for index, entry in image_entries:
            export.report_skipped(
                path, f"{_describe_entry(index, entry)} has image_id {image_id}, which is not among the images"
            )
    return records


def _check_pixel_units(entries: Sequence[Entry]) -> None:
    boxes = [entry["bbox"] for entry in entries if entry.get("bbox")]
    if boxes and all(len(box) == 4 and all(0 <= float(value) <= 1 for value in box) for box in boxes):
        raise ValueError(f"bbox must be in pixels, but every one is from 0 to 1, such as {boxes[0]}")


def _describe_entry(index: int, entry: Entry) -> str:
    return f"annotations[{index}]" + (f" (id {entry['id']})" if "id" in entry else "")


def _parse_annotations(
    path: Path, entries: Sequence[tuple[int, Entry]], categories: dict[int | str, Entry], size: Size
) -> Iterator[Annotation]:
    for index, entry in entries:
        with report_malformed(path, location := _describe_entry(index, entry)):
            annotation = _parse_annotation(location, entry, categories, size)
        yield annotation


def _parse_annotation(location: str, entry: Entry, categories: dict[int | str, Entry], size: Size) -> Annotation:
    if "segments_info" in entry:
        raise ValueError("this is COCO panoptic, which inhand does not read; export COCO instances instead")
    category = categories.get(_parse_id(entry["category_id"]))
    if category is None:
        raise ValueError(f"category_id {entry['category_id']} is not among the categories")
    mask = _parse_segmentation(entry.get("segmentation"), size)
    attributes = entry["attributes"] if isinstance(entry.get("attributes"), dict) else {}
    annotation = Annotation(location, category["name"], mask=mask)
    if entry.get("bbox"):
        x, y, width, height = values = [float(value) for value in entry["bbox"]]
        if not all(map(math.isfinite, values)) or min(width, height) < 0:
            raise ValueError(f"the box {entry['bbox']} is not x, y, width, height")
        box = x, y, x + width, y + height
        if mask is None:
            # CVAT stores a rotated box as the unrotated one and an angle.
            annotation = make_box_annotation(location, category["name"], box, float(attributes.get("rotation") or 0))
        elif width and height:
            annotation = annotation._replace(box=box)
    elif mask is None:
        return Annotation(location, skip_reason="has neither a bbox nor a segmentation")
    # COCO ties run lengths to iscrowd=1, so CVAT and supervision set it on every such mask of a single object.
    is_single_mask = isinstance(mask, dict) and (
        "occluded" in attributes or category.get("supercategory") == "common-objects"
    )
    is_flagged = any(str(entry.get(key)).lower() in ("1", "1.0", "true") for key in ("iscrowd", "ignore"))
    return annotation._replace(is_crowd=is_flagged and not is_single_mask)


def _parse_segmentation(segmentation: Any, size: Size) -> Segmentation | None:
    if not segmentation:
        return None
    if isinstance(segmentation, dict):
        counts = segmentation["counts"]
        runs = {"size": [size[1], size[0]], "counts": counts if isinstance(counts, str) else list(map(int, counts))}
        if list(map(int, segmentation["size"])) != runs["size"] or sum_run_lengths(runs) != size[0] * size[1]:
            raise ValueError(f"the run lengths do not cover the image, whose height and width are {runs['size']}")
        return runs
    # Converters also write one ring with no list around it, flat or as [x, y] pairs.
    is_one_ring = all(
        not isinstance(item, list) or (len(item) == 2 and not isinstance(item[0], list)) for item in segmentation
    )
    rings = [ring for values in ([segmentation] if is_one_ring else segmentation) for ring in make_polygon(values)]
    return [ring for ring in rings if len(ring) >= MIN_POLYGON_VALUES] or None  # type: ignore
