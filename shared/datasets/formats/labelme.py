"""The reader of labelme's JSON files, one for each image. AnyLabeling writes them too."""

import base64
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..annotations import (
    Annotation,
    compute_bounds,
    encode_bitmap,
    make_ellipse,
    make_polygon,
    parse_points,
    report_malformed,
    skip_shape,
)
from ..assembly import assemble_dataset
from ..export import DatasetExport, ImageRecord
from ..file_kinds import LABELME, load_json
from ..masks import Size
from ..records import Dataset, normalize_class_name


def read_labelme(export: DatasetExport) -> Dataset:
    """Read the labelme files in `export`. Shapes of one class that share a `group_id` are one object."""
    records = []
    for path in export.select_files(LABELME):
        content = load_json(path)
        with report_malformed(path):
            nominal_size = int(content.get("imageWidth") or 0), int(content.get("imageHeight") or 0)
            shapes = list(content["shapes"])
        if image_path := export.locate_paired_image(path, str(content["imagePath"])):
            subset = export.find_split(path.parent) or export.find_split(image_path.parent) or "train"
            records.append(ImageRecord(image_path, subset, path, partial(_parse_shapes, path, shapes), nominal_size))
        else:
            export.used_files.add(path)
            export.report_skipped(path, f"matches no image; put {content['imagePath']} beside it", len(shapes))
    return assemble_dataset(export, LABELME, [], records)


def _parse_shapes(path: Path, shapes: list[dict[str, Any]], size: Size) -> Iterator[Annotation]:
    for index, shape in enumerate(shapes):
        with report_malformed(path, location := f"shapes[{index}]"):
            group = shape.get("group_id")
            annotation = _parse_shape(location, shape, size)._replace(group=None if group is None else str(group))
        yield annotation


def _parse_shape(location: str, shape: dict[str, Any], size: Size) -> Annotation:
    name = normalize_class_name(shape["label"])
    if name in ("__ignore__", "_background_"):
        return Annotation(location, skip_reason=f"has the label {name}, which is not a class")
    points = parse_points(shape["points"])
    match shape.get("shape_type") or "polygon":
        case "rectangle":
            return Annotation(location, name, compute_bounds(points))
        case "polygon" | "oriented_rectangle" | "rotation":
            mask = make_polygon(points)
        case "circle":
            mask = make_ellipse(points[0], math.dist(points[0], points[1]))
        case "mask":  # a PNG file of the box
            encoded = base64.b64decode(shape["mask"])
            bitmap = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_GRAYSCALE) if encoded else None
            if bitmap is None:
                raise ValueError("mask is not a PNG file in base64")
            left, top, _, _ = compute_bounds(points)
            mask = encode_bitmap(bitmap > 0, int(left), int(top), size)
        case shape_type:
            return skip_shape(location, shape_type)
    return Annotation(location, name, mask=mask)
