"""Recognising the files of an export by their content, and parsing them within limits."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from ..errors import InputError
from ..imaging.image_io import IMAGE_FILE_SUFFIXES
from ..runtime.filesystem import read_json

MAX_FILE_BYTES = 1_000_000_000
HEAD_BYTES = 4096
IMAGE_SUFFIXES = (*sorted(IMAGE_FILE_SUFFIXES), ".gif", ".jp2", ".mpo", ".pgm", ".ppm")


class FileKind(NamedTuple):
    """A type of file. If inhand cannot read it, `refusal` is the error message that follows the file's path."""

    name: str
    refusal: str | None = None


def make_unsupported_kind(name: str, remedy: str = "export as COCO or YOLO instead") -> FileKind:
    """Return the kind of a format that is recognised only to refuse it, with the `remedy` to tell the user."""
    return FileKind(name, f"is {name}, which inhand does not read; {remedy}")


IMAGE = FileKind("image")
IMAGE_LIST = FileKind("image list")
EMPTY_TEXT = FileKind("empty text")
YOLO = FileKind("YOLO text")
COCO = FileKind("COCO JSON")
LABELME = FileKind("labelme JSON")
LABEL_STUDIO = FileKind("Label Studio JSON")
VOC = FileKind("Pascal VOC XML")
CVAT = FileKind("CVAT XML")

KINDS_BY_SUFFIX = {
    **dict.fromkeys(IMAGE_SUFFIXES, IMAGE),
    **dict.fromkeys(
        (".dng", ".cr2", ".cr3", ".nef", ".arw"), make_unsupported_kind("a raw photo", "convert it to JPEG")
    ),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z", ".rar"), make_unsupported_kind("an archive", "extract it first")),
    **dict.fromkeys((".tfrecord", ".record"), make_unsupported_kind("TFRecord")),
}
# By the keys of the top-level object, or of the first item of a top-level array.
JSON_OBJECT_KINDS = {
    ("images", "annotations"): COCO,
    ("shapes", "imagePath"): LABELME,
    ("data", "annotations"): LABEL_STUDIO,
    ("items", "categories"): make_unsupported_kind("Datumaro JSON"),
    ("samples",): make_unsupported_kind("a FiftyOneDataset"),
    ("classes", "labels"): make_unsupported_kind("FiftyOne's own JSON"),
    ("_via_img_metadata",): make_unsupported_kind("a VIA project"),
    ("objects", "size"): make_unsupported_kind("Supervisely JSON"),
}
JSON_ARRAY_KINDS = {
    ("data", "annotations"): LABEL_STUDIO,
    ("annotation_id", "annotator"): make_unsupported_kind("Label Studio JSON-MIN", "export as JSON or COCO instead"),
    ("image", "annotations"): make_unsupported_kind("CreateML JSON"),
    ("image_id", "category_id"): make_unsupported_kind("a COCO results file", "give the ground truth"),
}
# By the first line.
TEXT_KINDS = {
    (".txt", r"(\S+ ){8}[^\d\s]\S* [012]$"): make_unsupported_kind("DOTA (YOLOv5 OBB) text"),
    (".txt", r".+\.\w+( \d+(,\d+){4})+$"): make_unsupported_kind("YOLO Keras or PyTorch text"),
    (".txt", r"[^\d\s]\S*( -?[\d.]+){14,15}$"): make_unsupported_kind("KITTI text"),
    (".txt", r"\d[\d.]*([\s,;]+[-\d.e]+){4}"): YOLO,
    (".txt", rf"(?i).+({'|'.join(map(re.escape, IMAGE_SUFFIXES))})$"): IMAGE_LIST,
    (".txt", "$"): EMPTY_TEXT,
    (".csv", r"(?i).*\b(xmin|annotation_id|region_shape_attributes)\b|[^,]+\.\w+(,\d+){4},"): make_unsupported_kind(
        "a CSV table of annotations"
    ),
}


class _NoDoctypeTreeBuilder(ElementTree.TreeBuilder):
    def doctype(self, *_: str) -> None:
        raise ValueError("a DOCTYPE is not accepted, because it can define entities")


def load_xml(path: Path) -> ElementTree.Element:
    """Return the root element of `path`. Raises `InputError` if it is malformed or has a DOCTYPE."""
    _check_size(path)
    try:
        return ElementTree.fromstring(path.read_bytes(), ElementTree.XMLParser(target=_NoDoctypeTreeBuilder()))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not valid XML: {error}") from None


def load_json(path: Path) -> Any:
    """Parse `path`. Raises `InputError` if it is malformed or larger than `MAX_FILE_BYTES`."""
    _check_size(path)
    return read_json(path)


def _check_size(path: Path) -> None:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB; export the dataset in smaller parts")


def identify_file(path: Path) -> FileKind | None:
    """Return the kind of `path`, or None if it holds neither an image nor labels.

    Raises `InputError` for a damaged COCO or CVAT file.
    """
    suffix = path.suffix.lower()
    if suffix not in (".json", ".xml", ".txt", ".csv"):
        return KINDS_BY_SUFFIX.get(suffix)
    if not path.is_file():
        return FileKind("broken link", "is a link to a file that does not exist")
    if suffix in (".txt", ".csv"):
        line = next(iter(_read_head(path).strip().splitlines()), "").strip()
        return next((kind for key, kind in TEXT_KINDS.items() if key[0] == suffix and re.match(key[1], line)), None)
    try:
        return _identify_json(load_json(path)) if suffix == ".json" else _identify_xml(load_xml(path))
    except InputError as error:
        # Skipping a COCO or CVAT file would drop a whole split.
        if re.search(r'"(images|annotations|categories|licenses)"|<annotations>', _read_head(path)):
            raise
        return FileKind("damaged file", str(error).removeprefix(f"{path} "))


def count_images(path: Path, kind: FileKind) -> int:
    """Return the number of images that the label file `path` covers."""
    if kind == CVAT:
        return len(load_xml(path).findall("image"))
    if kind not in (COCO, LABEL_STUDIO):
        return 1
    images = load_json(path)["images"] if kind == COCO else load_json(path)
    return len(images) if isinstance(images, list) else 1


def _read_head(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return file.read(HEAD_BYTES).decode("utf-8-sig", errors="replace")
    raise InputError(f"{path} cannot be read; check its permissions")


def _identify_json(content: Any) -> FileKind | None:
    kinds = JSON_OBJECT_KINDS
    if isinstance(content, list) and content:
        content = content[0]
        kinds = JSON_ARRAY_KINDS
    if not isinstance(content, dict):
        return None
    return next((kind for keys, kind in kinds.items() if content.keys() >= set(keys)), None)


def _identify_xml(root: ElementTree.Element) -> FileKind | None:
    if root.tag == "annotations":
        is_video = root.find("track") is not None
        return make_unsupported_kind("CVAT for video XML", "export as CVAT for images instead") if is_video else CVAT
    if root.tag == "annotation":
        is_labelme_3 = root.find("imagesize") is not None or root.find("object/polygon/pt") is not None
        return make_unsupported_kind("LabelMe 3.0 XML") if is_labelme_3 else VOC
    return None
