"""The cut stage for a labelled dataset. Objects are cut by their masks, or by SAM from their boxes."""

from pathlib import Path

import numpy as np

from ...datasets.masks import Patch, decode_mask
from ...datasets.reader import compute_dataset_fingerprint, read_dataset, validate_images
from ...datasets.records import Dataset, Label, LabelledImage
from ...errors import InputError
from ...imaging.image_io import read_image
from ...runtime.filesystem import OutputDirectory
from ...runtime.progress import track_progress
from ...runtime.stage_cache import Destination, Result, Stage, compute_digest, compute_fingerprint, run_stage
from ..matting import extract_matte_from_logits, extract_matte_from_mask
from ..photos.backgrounds import compute_object_region, inpaint_background
from ..photos.models import PhotoModels
from ..photos.segmentation import segment_boxes
from ..photos.settings import MAX_PHOTOS, PhotoSettings
from ..record import RejectedError
from ..writer import CutoutWriter

THUMBNAIL_MARGIN_PX = 8


def select_source_split(dataset: Dataset) -> str:
    """Return the split to cut from: train, so that the others remain valid for evaluation, or else val or test."""
    return next(split for split in ("train", "val", "test") if dataset.splits.get(split))


def cut_labelled_images(dataset_path: Path, output: Destination, settings: PhotoSettings | None = None) -> Stage:
    """Write `<class>/<image stem>.png` for each object, the inpainted images as backgrounds, and a contact sheet.

    Raises `InputError` if the dataset has no labelled object, too many images, or an unnamed class.
    """
    settings = settings or PhotoSettings()
    unvalidated_dataset = read_dataset(dataset_path)

    def write_outputs(directory: OutputDirectory) -> Result:
        dataset = validate_images(unvalidated_dataset)
        split = select_source_split(dataset)
        images = [image for image in dataset.splits[split] if image.labels]
        skipped = [*dataset.skipped, *dataset.report_crowds(split)]
        _check_dataset(dataset_path, dataset, images, skipped)
        class_names = sorted({label.name for image in images for label in image.labels})
        writer = CutoutWriter(directory, class_names, dataset.grey)
        writer.skipped += skipped
        writer.skipped += [
            {"file": str(image.path), "reason": "has no labelled object to cut"}
            for image in dataset.splits[split]
            if not image.labels
        ]
        models = PhotoModels(settings)
        for image in track_progress(images, "cut", len(images)):
            _cut_image(models, writer, image)
        result = {**writer.finalize(), "split": split}
        if held_out := {name: len(others) for name, others in dataset.splits.items() if others and name != split}:
            result["held_out_images"] = held_out
        return result

    inputs = {"labelled": compute_dataset_fingerprint(unvalidated_dataset), "settings": settings.to_stage_record()}
    return run_stage(output, "cut", inputs, write_outputs)


def _check_dataset(path: Path, dataset: Dataset, images: list[LabelledImage], skipped: list[dict[str, str]]) -> None:
    if not images and skipped:
        example = "{file}: {reason}".format(**skipped[-1])
        raise InputError(f"{path} has no object to cut; {len(skipped)} entries were skipped, such as {example}")
    if not 0 < len(images) <= MAX_PHOTOS:
        raise InputError(f"{path} has {len(images)} images with labels; give from 1 to {MAX_PHOTOS}")
    if dataset.names == [""]:
        raise InputError(f"{path} does not name its class; name it in classes.txt")


def _cut_image(models: PhotoModels, writer: CutoutWriter, image: LabelledImage) -> None:
    """Write the background of `image`, and those of its objects that an interrupted run has not written."""
    stems = [writer.reserve_stem(label.name, image.path.stem) for label in image.labels]
    pending = [
        (label, stem)
        for label, stem in zip(image.labels, stems, strict=True)
        if not writer.restore_outcome(label.name, stem)
    ]
    if not pending:
        return
    pixels = read_image(image.path, "RGB", writer.grey)
    source = str(image.path)
    fingerprint = compute_fingerprint(image.path)
    origins = {(label.name, stem): compute_digest([fingerprint, label.box]) for label, stem in pending}
    writer.write_photo(source, pixels, origins)
    writer.write_background(image.labels[0].name, stems[0], _extract_background(image, pixels), source)
    unmasked_boxes = np.reshape([label.box for label, _ in pending if not label.mask], (-1, 4))
    predicted_masks = iter(segment_boxes(models.sam, pixels, unmasked_boxes))
    for label, stem in pending:
        try:
            if label.mask:
                matte = extract_matte_from_mask(pixels, decode_mask(label.mask, image.size))
            elif (predicted_mask := next(predicted_masks)) is not None:
                matte = extract_matte_from_logits(pixels, predicted_mask)
            else:
                raise RejectedError("no clear outline fills its box")
            writer.write_cutout(label.name, stem, matte, source, pixels.shape)
        except RejectedError as reason:
            x0, y0, x1, y1 = _round_box(label, image)
            margin = THUMBNAIL_MARGIN_PX
            crop = pixels[max(y0 - margin, 0) : y1 + margin, max(x0 - margin, 0) : x1 + margin]
            writer.write_rejection(label.name, stem, source, str(reason), crop)


def _extract_background(image: LabelledImage, pixels: np.ndarray) -> np.ndarray | None:
    """Inpaint the box of every object and crowd."""
    boxes = [_round_box(label, image) for label in [*image.labels, *image.crowds]]
    patches = [Patch(x0, y0, np.ones((y1 - y0 + 1, x1 - x0 + 1), bool)) for x0, y0, x1, y1 in boxes]
    return inpaint_background(pixels, compute_object_region(pixels.shape, patches))


def _round_box(label: Label, image: LabelledImage) -> list[int]:
    """Return the box (x0, y0, x1, y1) of `label` in whole pixels, clipped to `image`."""
    return np.rint(label.box).astype(int).clip(0, (*image.size, *image.size)).tolist()
