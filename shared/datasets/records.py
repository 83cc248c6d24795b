"""The in-memory records of a labelled dataset, independent of its file format."""

import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from ..imaging.image_io import GreyMapping
from .masks import Segmentation

MIN_VISIBLE_FRACTION = 0.15  # a synthesized object that is more occluded gets no label
Task = Literal["detect", "segment", "semantic"]


def normalize_class_name(text: object) -> str:
    """Return `text` in Unicode NFC with single spaces, so that names that look equal compare equal.

    macOS stores an accented letter as two code points, and editors insert non-breaking spaces.
    """
    return " ".join(unicodedata.normalize("NFC", "" if text is None else str(text)).replace("\0", "").split())


class Label(NamedTuple):
    """One object of the class `name`.

    `box` is (x0, y0, x1, y1) of its visible part, in pixels from the image's top left corner. `visible_fraction` is
    the fraction of the object that is visible.
    """

    name: str
    box: tuple[float, float, float, float]
    visible_fraction: float = 1.0
    mask: Segmentation | None = None

    @property
    def longer_side(self) -> float:
        """The larger of the box's width and height, in pixels."""
        x0, y0, x1, y1 = self.box
        return max(x1 - x0, y1 - y0)


@dataclass(frozen=True)
class LabelledImage:
    """An image file with its upright `size` (width, height) and a label for every object.

    `crowds` are COCO's `iscrowd` regions, which count as neither objects nor background.
    """

    path: Path
    size: tuple[int, int]
    labels: list[Label]
    crowds: list[Label] = field(default_factory=list)


@dataclass(frozen=True)
class Dataset:
    """Labelled images, grouped by split."""

    names: list[str]
    """The class names, in the order of their ids."""
    splits: dict[str, list[LabelledImage]] = field(default_factory=dict)
    grey: GreyMapping | None = None
    """The mapping from a sensor's raw counts to the images' 8 bits, if there is one."""
    is_inhand_dataset: bool = False
    task: Task = "detect"
    """The task that inhand wrote the dataset for."""
    has_true_scale: bool = False
    """Whether objects have the size in pixels at which the camera will see them, whatever the image's size."""
    skipped: list[dict[str, str]] = field(default_factory=list)
    """The `file` and `reason` of each image, label file and annotation that is not used."""

    @property
    def evaluation_split(self) -> str:
        """The first of test and val that has images, or else train."""
        return next((split for split in ("test", "val") if self.splits.get(split)), "train")

    def get_evaluation_images(self) -> list[LabelledImage]:
        """Return the images of `evaluation_split`."""
        return self.splits.get(self.evaluation_split, [])

    def rename_classes(self, new_names: dict[str, str]) -> Dataset:
        """Return a copy in which each key of `new_names` is renamed to its value. Classes with one name are merged."""
        if not new_names:
            return self

        def rename_labels(labels: list[Label]) -> list[Label]:
            return [label._replace(name=new_names.get(label.name, label.name)) for label in labels]

        def rename_image_labels(image: LabelledImage) -> LabelledImage:
            return replace(image, labels=rename_labels(image.labels), crowds=rename_labels(image.crowds))

        names = list(dict.fromkeys(new_names.get(name, name) for name in self.names))
        splits = {split: list(map(rename_image_labels, images)) for split, images in self.splits.items()}
        return replace(self, names=names, splits=splits)

    def report_crowds(self, *splits: str) -> list[dict[str, str]]:
        """Return a `skipped` entry for each crowd in `splits`, for a stage that cannot use crowds."""
        return [
            {
                "file": str(image.path),
                "reason": f"the {crowd.name} at {list(map(round, crowd.box))} is marked iscrowd or difficult",
            }
            for split in splits
            for image in self.splits.get(split, [])
            for crowd in image.crowds
        ]
