"""The cut stage for photos that each show one part, in a directory for each class."""

from pathlib import Path
from typing import NamedTuple

from ...imaging.image_io import check_image_decodes, filter_valid_files, fit_grey_mapping, read_image
from ...runtime.filesystem import OutputDirectory
from ...runtime.progress import track_progress
from ...runtime.stage_cache import (
    Destination,
    Result,
    Stage,
    check_output_outside_inputs,
    compute_fingerprint,
    run_stage,
)
from ..photos.backgrounds import compute_object_region, extract_distractors, inpaint_background
from ..photos.cutter import PhotoCutter
from ..photos.layout import group_photos_by_class
from ..photos.models import PhotoModels
from ..photos.settings import PhotoSettings
from ..record import RejectedError
from ..writer import CutoutWriter

MAX_DISTRACTOR_PHOTOS = 10  # per class; the search for distractors doubles the time for a photo


class _Photo(NamedTuple):
    class_name: str
    index_in_class: int
    path: Path
    source: str


def cut_photos(photo_directory: Path, output: Destination, settings: PhotoSettings | None = None) -> Stage:
    """Write `<class>/<photo stem>.png`, the backgrounds and distractors in the photos, and a contact sheet.

    Raises `InputError` if the directory layout is ambiguous or a class gives no cut-out.
    """
    settings = settings or PhotoSettings()
    photo_directory = photo_directory.resolve()
    check_output_outside_inputs(output, {"photos": photo_directory})
    paths_by_class, skipped = group_photos_by_class(photo_directory)

    def write_outputs(directory: OutputDirectory) -> Result:
        valid_paths = {
            name: filter_valid_files(paths, check_image_decodes, skipped) for name, paths in paths_by_class.items()
        }
        photos = [
            _Photo(name, index, path, source=path.relative_to(photo_directory).as_posix())
            for name, paths in valid_paths.items()
            for index, path in enumerate(paths)
        ]
        writer = CutoutWriter(directory, list(valid_paths), fit_grey_mapping([photo.path for photo in photos]))
        writer.skipped += skipped
        cutter = PhotoCutter(PhotoModels(settings), valid_paths, writer.grey)
        for photo in track_progress(photos, "cut", len(photos)):
            stem = writer.reserve_stem(photo.class_name, photo.path.stem)
            if not writer.restore_outcome(photo.class_name, stem):
                _cut_photo(cutter, writer, photo, stem)
        return writer.finalize()

    inputs = {"photos": compute_fingerprint(photo_directory), "settings": settings.to_stage_record()}
    return run_stage(output, "cut", inputs, write_outputs)


def _cut_photo(cutter: PhotoCutter, writer: CutoutWriter, photo: _Photo, stem: str) -> None:
    """Write the background, the distractors and the cut-out of `photo`, or its rejection."""
    class_name, index_in_class, path, source = photo
    image = read_image(path, "RGB", writer.grey)
    writer.write_photo(source, image, {(class_name, stem): str(compute_fingerprint(path))})
    try:
        matte, part_like_patches = cutter.cut_photo(class_name, path, image)
    except RejectedError as reason:
        writer.write_rejection(class_name, stem, str(path), str(reason), image)
        return
    if part_like_patches is not None:
        object_region = compute_object_region(image.shape, [matte.patch], part_like_patches)
        writer.write_background(class_name, stem, inpaint_background(image, object_region), source)
        if index_in_class < MAX_DISTRACTOR_PHOTOS:
            distractors = extract_distractors(cutter.models.sam, image, cutter.get_features(path), object_region)
            for number, distractor in enumerate(distractors, start=1):
                writer.write_distractor(class_name, f"{stem}.{number}", distractor, source)
    writer.write_cutout(class_name, stem, matte, source, image.shape)
