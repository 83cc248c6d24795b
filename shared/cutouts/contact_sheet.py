"""The contact sheet: an HTML page with the accepted cut-outs, and the rejected inputs with their reasons."""

from pathlib import Path
from typing import Any

from ..html.images import EmbeddedImage, embed_image
from ..html.templates import render_page
from ..imaging.image_io import read_image
from ..parallel import map_in_threads
from ..runtime.filesystem import OutputDirectory, list_visible_files
from .record import BACKGROUNDS_DIRECTORY, CANDIDATES_DIRECTORY, DISTRACTORS_DIRECTORY
from .review import CutoutReview

SHEET_FILE = "sheet.html"
THUMBNAIL_PX = 200
AUXILIARY_SECTIONS = {
    "Candidates to select from": CANDIDATES_DIRECTORY,
    "Backgrounds, with the parts inpainted": BACKGROUNDS_DIRECTORY,
    "Distractors, which are pasted with no label": DISTRACTORS_DIRECTORY,
}


def make_thumbnail(path: Path) -> EmbeddedImage:
    """Read the image at `path` as a thumbnail whose caption is its file name."""
    image = read_image(path, "RGBA" if path.suffix == ".png" else "RGB", min_side_px=THUMBNAIL_PX)
    return embed_image(image, caption=path.name, max_side=THUMBNAIL_PX)


def build_sheet_context(root: Path, skipped: list[dict[str, str]], max_images: int | None = None) -> dict[str, Any]:
    """Return the argument of the `contact_sheet` macro for the cut-outs in `root`, with `max_images` per section."""
    review = CutoutReview(root)

    def make_thumbnails(directory: Path) -> list[EmbeddedImage]:
        paths = review.filter_accepted_paths(path for path in list_visible_files(directory) if path.suffix != ".json")
        return list(map_in_threads(make_thumbnail, paths[:max_images]))

    class_directories = sorted(path for path in root.glob("[!._]*") if path.is_dir())
    rejections = [entry for entry in skipped if "picture" in entry][:max_images]
    return {
        "kept": {directory.name: make_thumbnails(directory) for directory in class_directories},
        "extras": {title: make_thumbnails(root / name) for title, name in AUXILIARY_SECTIONS.items()},
        "rejected": [
            embed_image(read_image(root / entry["picture"]), caption=f"{Path(entry['file']).name}: {entry['reason']}")
            for entry in rejections
        ],
        "skipped": skipped,
    }


def write_contact_sheet(directory: OutputDirectory, skipped: list[dict[str, str]]) -> Path:
    """Write the self-contained contact sheet of the cut-outs in `directory`, and return its path."""
    page = render_page("sheet.html.j2", sheet=build_sheet_context(directory.path, skipped))
    return directory.write_file(SHEET_FILE, page)
