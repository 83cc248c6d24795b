"""The reader of "CVAT for images" XML, which FiftyOne writes too."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ..annotations import (
    Annotation,
    compute_bounds,
    encode_bitmap,
    make_box_annotation,
    make_ellipse,
    make_polygon,
    report_malformed,
    skip_shape,
)
from ..assembly import assemble_dataset
from ..export import DatasetExport, ImageRecord
from ..file_kinds import CVAT, load_xml
from ..masks import Segmentation, Size
from ..records import Dataset
from ..splits import parse_split, parse_subset

MAX_MASK_AREA_RATIO = 4  # of a mask's box to its image; it bounds the memory that decoding takes


def read_cvat(export: DatasetExport) -> Dataset:
    """Read the CVAT files in `export`. Shapes of one class that share a `group_id` are one object."""
    names = []
    records = []
    for path in export.select_files(CVAT):
        root = load_xml(path)
        # Tags and the points of skeletons are declared as labels too.
        labels = (label for label in root.iterfind("meta/*/labels/label") if not label.findtext("parent"))
        names += [label.findtext("name", "") for label in labels if label.findtext("type") != "tag"]
        file_subset = parse_split(path.stem) or export.find_split(path.parent) or "train"
        for image in root.iterfind("image"):
            if record := _read_image_element(export, path, image, image.get("subset") or file_subset):
                records.append(record)
    return assemble_dataset(export, CVAT, names, records)


def _read_image_element(export: DatasetExport, path: Path, image: Element, subset: str) -> ImageRecord | None:
    """Return the record of the element `image` in the file `path`. Report it and return None if its file is missing."""
    with report_malformed(path, f"image {image.get('id')}"):
        reference = image.attrib["name"]
        nominal_size = int(image.get("width") or 0), int(image.get("height") or 0)
    # The frames of a video task have no suffix.
    candidates = [reference] if Path(reference).suffix else [f"{reference}.png", f"{reference}.jpg"]
    for candidate in candidates:
        if image_path := export.locate_image(candidate, path, [subset]):
            parse = partial(_parse_shapes, path, image)
            return ImageRecord(image_path, parse_subset(subset), path, parse, nominal_size, len(image))
    export.report_skipped(reference, f"is listed in {path}, but does not exist; export with the images", len(image))
    return None


def _parse_shapes(path: Path, image: Element, size: Size) -> Iterator[Annotation]:
    for shape_number, shape in enumerate(image, start=1):
        with report_malformed(
            path, location := f"shape {shape_number} of {image.get('name')} (image {image.get('id')})"
        ):
            annotation = _parse_shape(location, shape, size)
        group = shape.get("group_id", "0")
        yield annotation._replace(group=None if group == "0" else group)


def _parse_shape(location: str, shape: Element, size: Size) -> Annotation:
    values = shape.attrib
    rotation_deg = float(values.get("rotation", 0))
    match shape.tag:
        case "box":
            box = compute_bounds([values[key] for key in ("xtl", "ytl", "xbr", "ybr")])
            return make_box_annotation(location, values["label"], box, rotation_deg)
        case "polygon":
            mask = make_polygon(values["points"].replace(";", ",").split(","))
        case "ellipse":
            x, y, x_radius, y_radius = (float(values[key]) for key in ("cx", "cy", "rx", "ry"))
            mask = make_ellipse((x, y), (x_radius, y_radius), rotation_deg)
        case "mask":
            mask = _parse_mask(values, size)
        case _:
            return skip_shape(location, shape.tag)
    return Annotation(location, values["label"], mask=mask)


def _parse_mask(values: dict[str, str], size: Size) -> Segmentation:
    """Decode a `mask` element, whose run lengths go row by row through the mask's box, starting with the background."""
    left, top, width, height = (int(float(values[key])) for key in ("left", "top", "width", "height"))
    runs = [int(run) for run in values["rle"].split(",")]
    if sum(runs) != width * height or sum(runs) > MAX_MASK_AREA_RATIO * size[0] * size[1]:
        raise ValueError(f"rle has {sum(runs)} pixels, for a mask of {width}×{height} in {size[0]}×{size[1]}")
    return encode_bitmap(np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width), left, top, size)
