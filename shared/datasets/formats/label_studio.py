"""The reader of Label Studio's JSON export: a list of tasks, with coordinates in percent of the image."""

import io
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..annotations import (
    Annotation,
    compute_bounds,
    encode_bitmap,
    make_box_annotation,
    make_ellipse,
    make_polygon,
    parse_points,
    report_malformed,
    skip_shape,
)
from ..assembly import assemble_dataset
from ..export import DatasetExport, ImageRecord
from ..file_kinds import IMAGE_SUFFIXES, LABEL_STUDIO, load_json
from ..masks import Size
from ..paths import group_by, split_reference
from ..records import Dataset
from ..splits import parse_split

type Entry = dict[str, Any]


def read_label_studio(export: DatasetExport) -> Dataset:
    """Read the tasks in `export`, using each one's ground truth annotation, or else its latest."""
    records = []
    for path in export.select_files(LABEL_STUDIO):
        content = load_json(path)
        export.used_files.add(path)
        for index, task in enumerate(content if isinstance(content, list) else [content]):
            with report_malformed(path, f"task at index {index}"):
                record = _read_task(export, path, task)
            if record:
                records.append(record)
    return assemble_dataset(export, LABEL_STUDIO, [], records)


def _read_task(export: DatasetExport, path: Path, task: Entry) -> ImageRecord | None:
    """Return the record of `task`. Report it and return None if it has no submitted annotation or no image file."""
    location = f"task {task.get('id')}"
    references = [value for value in task["data"].values() if isinstance(value, str) and _is_image_reference(value)]
    if len(references) != 1:
        raise ValueError(f"data must name one image, but names {len(references)}")
    submissions = [entry for entry in task["annotations"] if not entry.get("was_cancelled")]
    if not submissions:
        export.report_skipped(path, f"{location}, for {references[0]}, has no submitted annotation")
        return None
    *superseded, chosen = sorted(submissions, key=_get_submission_priority)
    for entry in superseded:
        export.report_skipped(
            path, f"annotation {entry.get('id')} of {location} is replaced by annotation {chosen.get('id')}"
        )
    results = chosen["result"] or []
    # With separate <Labels> and <Rectangle> tags, a region's class and shape are two results with one id.
    regions = list(group_by(results, lambda result: result.get("id") or id(result)).values())
    image_path = export.locate_image(references[0], path)
    if image_path is None:
        reason = f"is listed in {path}, but does not exist; copy the images beside that file"
        export.report_skipped(references[0], reason, len(regions))
        return None
    sized_results = (result for result in results if result.get("original_width"))
    sizes = ((int(result["original_width"]), int(result["original_height"])) for result in sized_results)
    subset = parse_split(path.stem) or export.find_split(path.parent) or export.find_split(image_path.parent) or "train"
    parse = partial(_parse_regions, path, location, regions)
    return ImageRecord(image_path, subset, path, parse, next(sizes, (0, 0)), len(regions))


def _get_submission_priority(submission: Entry) -> tuple[bool, str]:
    return bool(submission.get("ground_truth")), str(submission.get("updated_at") or "")


def _is_image_reference(value: str) -> bool:
    return "".join(split_reference(value)[-1:]).lower().endswith(IMAGE_SUFFIXES)


def _parse_regions(path: Path, task: str, regions: Sequence[list[Entry]], size: Size) -> Iterator[Annotation]:
    for region_number, results in enumerate(regions, start=1):
        with report_malformed(path, location := f"region {region_number} of {task}"):
            annotation = _parse_region(location, results, size)
        yield annotation


def _parse_region(location: str, results: list[Entry], size: Size) -> Annotation:
    value = {key: item for result in results for key, item in result.get("value", {}).items()}
    types = [result["type"].removesuffix("labels") for result in results]
    shape_type = next((name for name in types if name in ("rectangle", "polygon", "ellipse", "brush")), None)
    if shape_type is None:
        return skip_shape(location, results[0]["type"])
    names = [name for key, item in value.items() if key.endswith("labels") for name in item]
    if not names:
        return Annotation(location, skip_reason="has no label")
    scale = np.divide(size, 100)
    rotation_deg = float(value.get("rotation") or 0)
    match shape_type:
        case "rectangle":
            corner, extent = parse_points([value[key] for key in ("x", "y", "width", "height")]) * scale
            return make_box_annotation(
                location, names[0], compute_bounds([corner, corner + extent]), rotation_deg, corner
            )
        case "ellipse":
            centre, radii = parse_points([value[key] for key in ("x", "y", "radiusX", "radiusY")]) * scale
            mask = make_ellipse(centre, radii, rotation_deg)
        case "polygon":
            mask = make_polygon(parse_points(value["points"]) * scale)
        case _:
            mask = encode_bitmap(_decode_brush(value["rle"], size), 0, 0, size)
    return Annotation(location, names[0], mask=mask)


def _decode_brush(rle: list[int], size: Size) -> np.ndarray:
    """Decode the mask (H, W) from a brush region's bit stream, an RGBA image in the format of @thi.ng/rle-pack."""
    stream = io.StringIO("".join(f"{byte:08b}" for byte in bytes(iter(rle))))

    def read_bits(count: int) -> int:
        if len(bits := stream.read(count)) < count:
            raise ValueError("rle ends early")
        return int(bits, 2)

    if (value_count := read_bits(32)) != 4 * size[0] * size[1]:
        raise ValueError(f"rle has {value_count // 4} pixels, but the image is {size[0]}×{size[1]}")
    value_bits = read_bits(5) + 1
    length_bits = [read_bits(4) + 1 for _ in range(4)]
    values = np.zeros(value_count, np.uint8)
    start = 0
    while start < value_count:
        is_repeat = read_bits(1)
        length = read_bits(length_bits[read_bits(2)]) + 1
        values[start : start + length] = [read_bits(value_bits) for _ in range(1 if is_repeat else length)]
        start += length
    # Strokes are antialiased, and drawn with any opacity.
    alpha = values[3::4].reshape(size[::-1])
    return alpha > alpha.max() // 2
