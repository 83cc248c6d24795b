"""The Dataset tab: a dataset's images, with the labels that its files hold."""

from functools import cache
from pathlib import Path

from ...datasets.preview import make_label_overlays
from ...datasets.yolo_labels import read_labelled_image
from ...html.images import EmbeddedImage, embed_image
from ...imaging.image_io import read_image
from ...parallel import map_in_threads
from ...reports.report import DATASET_TITLES
from ..context import StudioContext
from ..run_directory import RunDirectory
from .base import PagedTab

IMAGE_MAX_SIDE_PX = 800


class DatasetTab(PagedTab):
    """Pages through one split of any dataset in the run."""

    TITLE = "Dataset"
    PAGE_SIZE = 6

    @staticmethod
    def is_available(run: RunDirectory) -> bool:
        return bool(_find_splits(run))

    def __init__(self, context: StudioContext) -> None:
        super().__init__(context)
        self._splits = _find_splits(context.run)
        self._list_images = cache(_list_images)
        self.add_help_text("Every object should have a label that fits it. Hover over a label to see its class.")
        self._split_dropdown = self.gui.add_dropdown("Split", list(self._splits))
        self._labels_checkbox = self.gui.add_checkbox("Labels", True)
        self._close_up_checkbox = self.gui.add_checkbox("Close-up", context.run.has_small_objects)
        self.viewer.bind_control(self._split_dropdown, self.show_first_page)
        self.viewer.bind_control(self._labels_checkbox, self.show)
        self.viewer.bind_control(self._close_up_checkbox, self.show)

    def show(self) -> None:
        stage_name, image_directory = self._splits[self._split_dropdown.value]
        label_counts = self.context.run.get_result(stage_name)["labels"]
        class_names = list(label_counts)
        styles = self.context.get_class_styles(class_names)
        paths = self._list_images(image_directory)
        pagination, page_paths = self.paginate_items(paths)
        self.viewer.show_sheet(
            "dataset_sheet",
            images=list(map_in_threads(lambda path: self._embed_sample(path, class_names, styles), page_paths)),
            pagination=pagination,
            image_count=len(paths),
            label_counts=label_counts,
            styles=styles,
        )

    def _embed_sample(self, path: Path, class_names: list[str], styles: dict[str, str]) -> EmbeddedImage:
        sample = read_labelled_image(self.context.run.require_file(path), class_names)
        return embed_image(
            read_image(path),
            make_label_overlays(sample.labels, styles, sample.size) if self._labels_checkbox.value else [],
            f"{path.name}: {len(sample.labels)} labelled",
            crop_to=[label.box for label in sample.labels] if self._close_up_checkbox.value else [],
            max_side=IMAGE_MAX_SIDE_PX,
        )


def _find_splits(run: RunDirectory) -> dict[str, tuple[str, Path]]:
    """Return each split's stage name and image directory, by title, with training data first."""
    stage_names = [name for name in run.stages if "labels" in run.get_result(name)]
    splits = {}
    for stage_name in sorted(stage_names, key=lambda name: name not in DATASET_TITLES):
        title = DATASET_TITLES.get(stage_name, stage_name.replace("scenes", "Test scenes"))
        for split in ("train", "val", "test"):
            if (directory := run.stages[stage_name] / "images" / split).is_dir():
                splits[f"{title}: {split}"] = stage_name, directory
    return splits


def _list_images(directory: Path) -> list[Path]:
    return sorted(directory.glob("[!.]*.jpg"))
