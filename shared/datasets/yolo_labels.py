"""YOLO label files: pairing them with images, and parsing their rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from ..imaging.image_io import read_image_size
from ..runtime.settings import read_lines
from .annotations import Annotation, make_label, report_malformed
from .masks import Size
from .paths import FileLocator, group_by, mirror_directory, pair_stems
from .records import LabelledImage

# An oriented box's corners may lie outside the image. Values beyond this range are pixels.
COORDINATE_RANGE = (-1.0, 2.0)
KEYPOINT_SAMPLE_ROWS = 200


def read_labelled_image(path: Path, names: list[str]) -> LabelledImage:
    """Read the labels of the image `path` in a dataset that inhand wrote. Class ids are indices in `names`."""
    size = read_image_size(path)
    label_file = mirror_directory(path.parent, ["images"], ["labels"])[0] / f"{path.stem}.txt"
    labels = (make_label([row], size) for row in parse_yolo_rows(label_file, names, 0, size) if not row.skip_reason)
    return LabelledImage(path, size, list(filter(None, labels)))


def find_label_files(images: Iterable[Path], locator: FileLocator) -> dict[Path, Path]:
    """Map each image to its label file, if it has one: in the parallel `labels` directory, or else beside it."""
    label_files = {}
    for directory, paths in group_by(images, lambda path: path.parent).items():
        # Labels are normally beside a symlinked directory, but may be beside its target.
        for image_directory in dict.fromkeys((directory, directory.resolve())):
            mirrors = mirror_directory(image_directory, ("images", "jpegimages", "data"), ("labels", "annotations"))
            candidates = (*mirrors, image_directory, image_directory / "labels")
            for label_directory in filter(None, map(locator.resolve_directory, candidates)):
                names = {name[:-4]: name for name in locator.list_names(label_directory) if name[-4:].lower() == ".txt"}
                pairs = pair_stems({path.stem for path in paths}, names)
                for path in paths:
                    if path.stem in pairs and path not in label_files:
                        label_files[path] = label_directory / names[pairs[path.stem]]
    return label_files


def infer_keypoint_values(label_files: Iterable[Path]) -> int:
    """Return the number of values after the box if they are x, y, visibility triples, as Label Studio's are, or 0."""
    lines = (line for path in label_files if path.is_file() for _, line in read_lines(path))
    rows = [line.split()[5:] for line in islice(lines, KEYPOINT_SAMPLE_ROWS)]
    lengths = {len(row) for row in rows if row}
    visibilities = {re.sub(r"\.0*$", "", value) for row in rows for value in row[2::3]}
    has_keypoints = len(lengths) == 1 and min(lengths) % 3 == 0 and {"2"} <= visibilities <= {"0", "1", "2"}
    return min(lengths) if has_keypoints else 0


def parse_yolo_rows(label_file: Path, names: Sequence[str], keypoint_values: int, size: Size) -> Iterator[Annotation]:
    """Yield an annotation for each row of `label_file`, for an image of `size`.

    `keypoint_values` numbers after a box are ignored. Raises `InputError` for a malformed row.
    """
    first_line_numbers: dict[tuple[float, ...], int] = {}
    with report_malformed(label_file):
        lines = read_lines(label_file)
    for line_number, line in lines:
        location = f"line {line_number}"
        with report_malformed(label_file, location):
            row = tuple(map(float, line.split()))
            first_line_number = first_line_numbers.setdefault(row, line_number)
            if first_line_number != line_number:
                annotation = Annotation(location, skip_reason=f"repeats line {first_line_number}")
            else:
                name = _get_class_name(row[0], names)
                annotation = _make_annotation(location, name, _select_coordinates(row[1:], keypoint_values), size)
        yield annotation


def _get_class_name(class_id: float, names: Sequence[str]) -> str:
    if class_id.is_integer() and 0 <= class_id < len(names):
        return names[int(class_id)]
    if not any(names):
        raise ValueError("there are several classes, with no names; list them in classes.txt")
    raise ValueError(f"class {class_id:g} is not one of the {len(names)} that the dataset names")


def _select_coordinates(values: Sequence[float], keypoint_values: int) -> Sequence[float]:
    """Drop the keypoints, and the track id (CVAT) or confidence (FiftyOne) that may end a row."""
    if keypoint_values:
        if len(values) - 4 not in (0, keypoint_values, keypoint_values + 1):
            raise ValueError(f"expected a box and {keypoint_values} keypoint values, but got {len(values)} values")
        values = values[:4]
    elif len(values) % 2 and (values[-1].is_integer() or (len(values) == 5 and 0 < values[-1] < 1)):
        values = values[:-1]
    is_normalized = all(COORDINATE_RANGE[0] <= value <= COORDINATE_RANGE[1] for value in values)
    if len(values) < 4 or len(values) % 2 or not is_normalized:
        raise ValueError("expected a class, then a box or a polygon in fractions of the image, from 0 to 1")
    return values


def _make_annotation(location: str, name: str, values: Sequence[float], size: Size) -> Annotation:
    if len(values) > 4:
        return Annotation(location, name, mask=[(np.reshape(values, (-1, 2)) * size).ravel().tolist()])
    x, y, width, height = values
    box = (x - width / 2) * size[0], (y - height / 2) * size[1], (x + width / 2) * size[0], (y + height / 2) * size[1]
    return Annotation(location, name, box)
