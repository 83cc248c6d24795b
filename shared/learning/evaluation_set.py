"""The held-out images of one dataset, labelled in the classes of the model that is scored on them."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ..datasets.masks import encode_rle
from ..datasets.provenance import find_leaked_images
from ..datasets.records import Dataset, Label, LabelledImage
from ..datasets.semantic_masks import draw_class_map, extract_class_regions
from ..errors import InputError
from .class_matching import match_classes
from .detector import Detector


@dataclass(frozen=True)
class EvaluationSet:
    """`names` are the model's classes that the dataset lists, and `images` have labels of only those.

    `respellings` maps the dataset's names to the model's where they differ. `unlearned_counts` counts the objects of
    the other classes. `leaked_count` is the number of `images` that contributed to the model's training.
    """

    path: Path
    split: str
    names: list[str]
    images: list[LabelledImage]
    respellings: dict[str, str]
    unlearned_counts: Counter[str]
    leaked_count: int
    skipped: list[dict[str, str]]

    @classmethod
    def build(cls, path: Path, dataset: Dataset, detector: Detector) -> Self:
        """Translate `dataset` to the classes of `detector`. Raises `InputError` if it cannot be evaluated on them."""
        merge = detector.metadata.merge
        matches = match_classes(dataset, [*detector.names, *merge], path)
        model_names = {name: merge.get(match, match) for name, match in matches.items()}
        names = list(dict.fromkeys(model_names[name] for name in dataset.names if name in model_names))
        held_out = dataset.get_evaluation_images()

        def translate_labels(labels: list[Label]) -> list[Label]:
            return [label._replace(name=model_names[label.name]) for label in labels if label.name in model_names]

        images = [
            replace(image, labels=translate_labels(image.labels), crowds=translate_labels(image.crowds))
            for image in held_out
        ]
        if detector.task == "semantic":
            if not _have_masks(images):
                raise InputError(f"{path} has labels with only a box, and a semantic model is scored on masks")
            images = [_merge_instances(image, names) for image in images]
        return cls(
            path,
            dataset.evaluation_split,
            names,
            images,
            {name: match for name, match in matches.items() if name != match},
            Counter(label.name for image in held_out for label in image.labels if label.name not in matches),
            len(find_leaked_images(held_out, detector.metadata.seen)),
            dataset.skipped,
        )

    @property
    def has_masks(self) -> bool:
        return _have_masks(self.images)

    def format_description(self) -> str:
        """Return the text for `scored_on`."""
        split = f"the {self.split} split of " if self.split != "train" else ""
        text = f"{len(self.images)} images in {split}{self.path}"
        if self.unlearned_counts:
            text += f", leaving out the classes that the model never learned ({', '.join(self.unlearned_counts)})"
        return text + (f", of which the model was trained on {self.leaked_count}" if self.leaked_count else "")


def _have_masks(images: list[LabelledImage]) -> bool:
    return all(label.mask for image in images for label in image.labels)


def _merge_instances(image: LabelledImage, names: list[str]) -> LabelledImage:
    """Return `image` with one label for all the pixels of each class."""
    class_regions = extract_class_regions(draw_class_map(image.labels, names, image.size), names)
    labels = [Label(name, patch.box, mask=encode_rle(patch, image.size)) for name, patch in class_regions]
    return LabelledImage(image.path, image.size, labels)
