"""The reader of Pascal VOC: an XML file of boxes for each image, `ImageSets` for the splits, and PNG masks.

A mask in `SegmentationObject` numbers the instances, and one in `SegmentationClass` gives their classes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from ...errors import InputError
from ...imaging.image_io import open_image
from ...runtime.settings import read_lines
from ..annotations import (
    MIN_POLYGON_VALUES,
    Annotation,
    Box,
    compute_bounds,
    make_box_annotation,
    make_polygon,
    report_malformed,
)
from ..assembly import assemble_dataset
from ..export import DatasetExport, ImageRecord
from ..file_kinds import VOC, load_xml
from ..masks import Patch, Size, encode_rle
from ..records import Dataset
from ..splits import parse_subset

VOID_INDEX = 255  # of a palette; it marks the borders of objects
MIN_BOX_IOU = 0.5  # between a box and the mask of the same object

type ItemKey = tuple[Path, str]  # the directory that holds `ImageSets`, and the image's id in its lists
type ClassNames = dict[int, str] | dict[tuple[int, ...], str]  # by palette index, or by RGB


class InstanceMasks(NamedTuple):
    """The two mask files of one image, and the class name for each value in `class_file`."""

    instance_file: Path
    class_file: Path
    class_names: ClassNames


def read_voc(export: DatasetExport) -> Dataset:
    """Read the VOC files in `export`. Objects marked `difficult` become crowds, which VOC's evaluation ignores too."""
    xml_files = {_get_item_key(path, "annotations"): path for path in export.select_files(VOC)}
    masks = find_instance_masks(export)
    subsets = _read_image_sets(export)
    records = []
    for key in dict.fromkeys([*xml_files, *masks]):
        record = _read_item(export, xml_files.get(key), masks.get(key))
        if record:
            item_subsets = subsets.get(key, ["unlisted" if subsets else record.subset])
            records += [record._replace(subset=subset) for subset in item_subsets]
    for root, item_id in sorted(subsets.keys() - xml_files.keys() - masks.keys()):
        export.report_skipped(item_id, f"is listed in {root / 'ImageSets'}, but has no annotation file")
    return assemble_dataset(export, VOC, [], records)


def _read_image_sets(export: DatasetExport) -> dict[ItemKey, list[str]]:
    """Return the subsets in which the `ImageSets` files list each item."""
    files = [path for path in export.files if "ImageSets" in path.parts[-3:-1] and path.suffix == ".txt"]
    export.used_files.update(files)
    lists = [path for path in files if path.parent.name in ("Main", "ImageSets")]
    lists = lists or [path for path in files if path.parent.name == "Segmentation"]
    stems = {path.stem for path in lists}
    subsets = defaultdict(list)
    for path in lists:
        # `<class>_<subset>.txt` says which images show that class.
        if not any(path.stem.endswith(f"_{stem}") for stem in stems):
            root = path.parents[1 if path.parent.name == "ImageSets" else 2]
            for _, item_id in read_lines(path):
                subsets[root, item_id].append(parse_subset(path.stem))
    return dict(subsets)


def _read_item(export: DatasetExport, xml_file: Path | None, masks: InstanceMasks | None) -> ImageRecord | None:
    label_file = xml_file or masks.instance_file  # type: ignore
    root = load_xml(xml_file) if xml_file else Element("annotation")
    with report_malformed(label_file):
        width, height = (round(float(_get_text(root, f"size/{side}") or 0)) for side in ("width", "height"))
    annotations = list(_parse_objects(label_file, root))
    image_path = export.locate_paired_image(label_file, _get_text(root, "filename"))
    if image_path is None:
        export.used_files.add(label_file)
        export.report_skipped(label_file, "matches no image; export with the images", len(annotations))
        return None
    subset = export.find_split(label_file.parent) or export.find_split(image_path.parent) or "train"
    return ImageRecord(image_path, subset, label_file, partial(_add_masks, export, annotations, masks), (width, height))


def _add_masks(
    export: DatasetExport, annotations: Sequence[Annotation], masks: InstanceMasks | None, size: Size
) -> Sequence[Annotation]:
    if masks is None:
        return annotations
    export.used_files.update((masks.instance_file, masks.class_file))
    return _merge_masks(annotations, masks, size)


def _get_text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _get_offsets(root: Element) -> tuple[int, int]:
    """Return the pixels to subtract from a box's minima and from its maxima.

    VOC counts pixels from 1, inclusively. Roboflow adds 1 to every edge. The labelling tools add nothing.
    """
    source = f"{_get_text(root, 'source/database')} {_get_text(root, 'source/annotation')}".lower()
    if "roboflow" in source:
        return 1, 1
    return (1, 0) if "voc" in source else (0, 0)


def _parse_objects(path: Path, root: Element) -> Iterator[Annotation]:
    offsets = _get_offsets(root)
    for object_number, element in enumerate(root.iterfind("object"), start=1):
        with report_malformed(path, location := f"object {object_number}"):
            annotation = _parse_object(location, element, offsets)
        yield annotation._replace(is_crowd=_get_text(element, "difficult").lower() in ("1", "true"))
        for part_number, part in enumerate(element.iterfind("part"), start=1):
            reason = f"is a {_get_text(part, 'name')} within that object, not an object"
            yield Annotation(f"part {part_number} of {location}", skip_reason=reason)


def _parse_object(location: str, element: Element, offsets: tuple[int, int]) -> Annotation:
    name = _get_text(element, "name")
    if not name:
        raise ValueError("name is missing")
    vertices = {child.tag: child.text for child in element.iterfind("polygon/*")}
    if len(vertices) >= MIN_POLYGON_VALUES:  # Roboflow's extension
        points = [vertices[f"{axis}{index}"] for index in range(1, len(vertices) // 2 + 1) for axis in "xy"]
        return Annotation(location, name, mask=make_polygon(points))
    edges = {child.tag: child.text for child in element.iterfind("bndbox/*")}
    if not edges:
        raise ValueError("bndbox is missing; export as COCO or YOLO instead")
    x0, y0, x1, y1 = compute_bounds([edges[key] for key in ("xmin", "ymin", "xmax", "ymax")])
    box = x0 - offsets[0], y0 - offsets[0], x1 - offsets[1], y1 - offsets[1]
    rotation_deg = float(_get_text(element, "attributes/attribute[name='rotation']/value") or 0)  # CVAT's extension
    return make_box_annotation(location, name, box, rotation_deg)


def _get_item_key(path: Path, directory_name: str) -> ItemKey:
    """Split `path` at its ancestor `directory_name` (lower case) into the export's root and the item's id."""
    ancestor = next((parent for parent in path.parents if parent.name.lower() == directory_name), None)
    if ancestor is None:
        return path.parent, path.stem
    return ancestor.parent, path.relative_to(ancestor).with_suffix("").as_posix()


def is_class_mask(path: Path) -> bool:
    """Return whether `path` is a PNG file below `SegmentationClass`."""
    return path.suffix.lower() == ".png" and "SegmentationClass" in path.parts[:-1]


def find_instance_masks(export: DatasetExport) -> dict[ItemKey, InstanceMasks]:
    """Return the masks of the items that have both mask files and a list of classes."""
    read_class_names = cache(_read_class_names)
    masks = {}
    for class_file in filter(is_class_mask, export.files):
        root, item_id = _get_item_key(class_file, "segmentationclass")
        instance_file = root / "SegmentationObject" / f"{item_id}{class_file.suffix}"
        if instance_file.is_file() and (class_names := read_class_names(root)):
            masks[root, item_id] = InstanceMasks(instance_file, class_file, class_names)
    return masks


def _read_class_names(root: Path) -> ClassNames:
    """Read the class names from CVAT's `labelmap.txt` or labelme's `class_names.txt`."""
    if (path := root / "labelmap.txt").is_file():
        rows = [line.rsplit(":", 3) for _, line in read_lines(path) if not line.startswith("#")]
        with report_malformed(path):
            return {tuple(map(int, row[1].split(","))): row[0] for row in rows if row[1]}
    if (path := root / "class_names.txt").is_file():
        return dict(enumerate(line for _, line in read_lines(path)))
    return {}


def _merge_masks(annotations: Sequence[Annotation], masks: InstanceMasks, size: Size) -> list[Annotation]:
    """Add the instances in `masks` to `annotations`. Each joins the box of its class that it overlaps most, if any."""
    merged = list(annotations)
    for instance in _read_instances(masks, size):
        overlaps = [
            _compute_iou(other.box, instance.box) if other.name == instance.name and not other.mask else 0
            for other in merged
        ]
        if max(overlaps, default=0) >= MIN_BOX_IOU:
            index = int(np.argmax(overlaps))
            merged[index] = merged[index]._replace(mask=instance.mask)
        else:
            merged.append(instance)
    return merged


def _compute_iou(first: Box | None, second: Box | None) -> float:
    if not first or not second:
        return 0
    boxes = np.array([first, second])
    intersection = (boxes[:, 2:].min(axis=0) - boxes[:, :2].max(axis=0)).clip(0).prod()
    return float(intersection / ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1).sum() - intersection))


def _read_instances(masks: InstanceMasks, size: Size) -> list[Annotation]:
    from scipy.ndimage import find_objects

    is_keyed_by_index = 0 in masks.class_names
    classes = _read_mask_values(masks.class_file, size, as_rgb=not is_keyed_by_index)
    instances = _read_mask_values(masks.instance_file, size, as_rgb=False)
    if instances.ndim == 3:  # one colour for each instance, on black
        packed = instances.astype(np.int32) @ np.array([65536, 256, 1], np.int32)
        instances = np.searchsorted(np.union1d(packed, [0]), packed)
    else:
        instances = np.where(instances == VOID_INDEX, 0, instances)
    annotations = []
    for instance_id, slices in enumerate(find_objects(instances), start=1):
        if slices is None:
            continue
        patch = Patch(slices[1].start, slices[0].start, instances[slices] == instance_id)
        value = classes[slices][patch.mask][0].tolist()
        name = masks.class_names.get(tuple(value) if isinstance(value, list) else value)  # type: ignore
        if name is None:
            raise InputError(f"{masks.class_file} has the value {value}, which is not in the list of classes")
        skip_reason = "has the background class" if name.strip("_") == "background" else None
        mask = encode_rle(patch, size)
        annotations.append(Annotation(f"instance {instance_id}", name, patch.box, mask, skip_reason=skip_reason))
    return annotations


def _read_mask_values(path: Path, size: Size, *, as_rgb: bool) -> np.ndarray:
    with open_image(path) as image:
        if image.size != size:
            raise ValueError(f"it is {image.width}×{image.height}, but its image is {size[0]}×{size[1]}")
        return np.asarray(image.convert("RGB") if as_rgb or image.mode == "RGBA" else image)
