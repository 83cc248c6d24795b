"""An HTML preview of a dataset's first images, with the labels as read back from its files."""

from collections.abc import Iterable
from pathlib import Path

from ..html.images import BoxOverlay, EmbeddedImage, embed_image
from ..html.templates import render_page
from ..imaging.image_io import read_image
from ..runtime.filesystem import OutputDirectory
from .masks import Segmentation, Size, decode_mask, trace_polygon
from .records import Label
from .writer import SampleBatch
from .yolo_labels import read_labelled_image

PREVIEW_FILE = "preview.html"
PREVIEW_IMAGE_COUNT = 8
CLASS_STYLE_COUNT = 8  # the style sheet defines the CSS classes c0 to c7


def assign_class_styles(names: Iterable[str]) -> dict[str, str]:
    """Map each class name to the CSS class that gives its colour."""
    return {name: f"c{index % CLASS_STYLE_COUNT}" for index, name in enumerate(dict.fromkeys(names))}


def format_svg_outline(mask: Segmentation | None, size: Size) -> str:
    """Return the `points` of an SVG polygon that outlines `mask`, or an empty string if it is None or empty."""
    if not mask:
        return ""
    patch = decode_mask(mask, size)
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in trace_polygon(patch)) if patch.mask.size else ""


def make_label_overlays(labels: Iterable[Label], styles: dict[str, str], size: Size) -> list[BoxOverlay]:
    """Return an overlay with the box and outline of each label, in its class's style, for an image of `size`."""
    return [
        BoxOverlay(label.box, styles[label.name], label.name, format_svg_outline(label.mask, size)) for label in labels
    ]


def make_sample_thumbnails(
    dataset_directory: Path, names: list[str], styles: dict[str, str], count: int
) -> list[EmbeddedImage]:
    """Return the first `count` training images of a dataset that inhand wrote, with their labels as overlays."""
    batch = SampleBatch("train", range(count))
    paths = (dataset_directory / batch.get_file_names(index)[0] for index in batch.indices)
    thumbnails = []
    for path in filter(Path.exists, paths):
        image = read_labelled_image(path, names)
        overlays = make_label_overlays(image.labels, styles, image.size)
        thumbnails.append(embed_image(read_image(path), overlays, crop_to=[label.box for label in image.labels]))
    return thumbnails


def write_preview(output_directory: OutputDirectory, label_counts: dict[str, int]) -> None:
    """Write `preview.html` for the dataset in `output_directory`, which has `label_counts` objects of each class."""
    styles = assign_class_styles(label_counts)
    thumbnails = make_sample_thumbnails(output_directory.path, list(label_counts), styles, PREVIEW_IMAGE_COUNT)
    page = render_page("preview.html.j2", label_counts=label_counts, styles=styles, thumbnails=thumbnails)
    output_directory.write_file(PREVIEW_FILE, page)
