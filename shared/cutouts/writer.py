"""Writes the output directory of a cut stage: cut-outs, rejections, backgrounds, distractors and the contact sheet."""

from collections import Counter
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..imaging.image_io import GreyMapping, downscale_image, encode_jpeg
from ..runtime.filesystem import OutputDirectory, read_json
from ..runtime.stage_cache import Result
from .contact_sheet import write_contact_sheet
from .manual_edits import apply_manual_edits, describe_deleted_files
from .matting import Matte
from .record import (
    BACKGROUNDS_DIRECTORY,
    CANDIDATES_DIRECTORY,
    DISTRACTORS_DIRECTORY,
    FORMAT_VERSION,
    REJECTED_DIRECTORY,
    get_photo_file_name,
    read_rejected_photos,
    write_cutout,
)
from .review import CutoutReview

THUMBNAIL_PX = 320
MAX_STEM_BYTES = 150  # leaves space in a file name for a number and the suffix of a partial file


def make_cutout_record(
    matte: Matte, source: str, source_shape: tuple[int, ...] | None, grey: GreyMapping | None
) -> dict[str, Any]:
    """Return the sidecar record of `matte`. `source_shape` is None if the object's size in its source is arbitrary."""
    height, width = matte.rgba.shape[:2]
    record = {"source": source, "box_xywh": [matte.x, matte.y, width, height]}
    if source_shape:
        record["span"] = round(max(height, width) / max(source_shape[:2]), 3)
    return record | _make_grey_record(matte.rgba, grey)


def _make_grey_record(image: np.ndarray, grey: GreyMapping | None) -> dict[str, Any]:
    """Empty for a colour image, since a directory may mix colour and monochrome photos."""
    return {"grey": grey.model_dump()} if grey and np.array_equal(image[..., 0], image[..., 2]) else {}


def _check_class_name(name: str) -> None:
    if not name.strip() or name[0] in "._" or {"/", "\\", "\n"} & set(name):
        raise InputError(
            f"A class cannot be called `{name}`, since its directory's name must not be blank, start with . or _, "
            "or contain a slash; rename it"
        )


class CutoutWriter:
    """Writes cut-outs to `directory`, counts them by class, and collects the `skipped` entries.

    An interrupted stage resumes through `restore_outcome`, so write a cut-out after all other files from its photo.
    With `as_candidates`, the images go to the candidates directory, from which the user selects them.
    """

    def __init__(
        self,
        directory: OutputDirectory,
        class_names: list[str],
        grey: GreyMapping | None = None,
        *,
        as_candidates: bool = False,
    ) -> None:
        for name in class_names:
            _check_class_name(name)
        self.directory = directory
        self.grey = grey
        self.skipped: list[dict[str, str]] = []
        self._image_prefix = f"{CANDIDATES_DIRECTORY}/" if as_candidates else ""
        self._last_rejections: dict[str, dict[str, str]] = {}
        self._origin_records: dict[tuple[str, str], dict[str, Any]] = {}
        self._counts = Counter(dict.fromkeys(class_names, 0))
        self._reserved_stems: set[tuple[str, str]] = set()

    def reserve_stem(self, class_name: str, preferred_stem: str) -> str:
        """Return `preferred_stem`, with a number appended if the class already has it in any letter case."""
        base = preferred_stem.encode(errors="replace")[:MAX_STEM_BYTES].decode(errors="ignore").replace("\n", " ")
        candidates = (f"{base}-{number}" if number > 1 else base for number in count(1))
        stem = next(stem for stem in candidates if (class_name, stem.casefold()) not in self._reserved_stems)
        self._reserved_stems.add((class_name, stem.casefold()))
        return stem

    def restore_outcome(self, class_name: str, stem: str) -> bool:
        """Count the cut-out or the rejection that an interrupted run wrote for `stem`. Return whether there is one."""
        rejection_path = self.directory.path / REJECTED_DIRECTORY / class_name / f"{stem}.json"
        if rejection_path.exists():
            entry = read_json(rejection_path)
            self.skipped.append({key: entry[key] for key in ("file", "reason", "picture") if key in entry})
            return True
        is_written = (self.directory.path / f"{self._image_prefix}{class_name}/{stem}.png").exists()
        self._counts[class_name] += is_written
        return is_written

    def write_photo(self, source: str, image: np.ndarray, origins: dict[tuple[str, str], str]) -> None:
        """Store a copy of a photo. Call it before writing the photo's cut-outs or rejections.

        `origins` maps the (class name, stem) of each object in the photo to its `Cutout.origin`.
        """
        self.directory.write_file(get_photo_file_name(source), encode_jpeg(image))
        grey_record = _make_grey_record(image, self.grey)
        for key, origin in origins.items():
            self._origin_records[key] = {"source": source, "origin": origin, **grey_record}

    def write_cutout(
        self, class_name: str, stem: str, matte: Matte, source: str, source_shape: tuple[int, ...] | None
    ) -> None:
        """Write and count an accepted cut-out. See `make_cutout_record` for `source_shape`."""
        record = self._origin_records.pop((class_name, stem), {})
        record |= make_cutout_record(matte, source, source_shape, self.grey)
        write_cutout(self.directory, class_name, stem, matte.rgba, record, image_prefix=self._image_prefix)
        self._counts[class_name] += 1

    def remove_cutout(self, class_name: str, stem: str) -> None:
        """Delete a written cut-out, unless it is the last one of its class."""
        if self._counts[class_name] > 1:
            self._counts[class_name] -= 1
            for suffix in ("png", "json"):
                (self.directory.path / class_name / f"{stem}.{suffix}").unlink()

    def write_rejection(
        self, class_name: str, stem: str, source: str, reason: str, image: np.ndarray | None = None
    ) -> None:
        """Record why `source` gave no cut-out, with a thumbnail of `image` for the contact sheet."""
        file_stem = f"{REJECTED_DIRECTORY}/{class_name}/{stem}"
        entry = {"file": source, "reason": reason}
        if image is not None:
            entry["picture"] = f"{file_stem}.jpg"
            self.directory.write_file(entry["picture"], encode_jpeg(downscale_image(image, THUMBNAIL_PX)))
        self.directory.write_json(f"{file_stem}.json", entry | self._origin_records.pop((class_name, stem), {}))
        self.skipped.append(entry)
        self._last_rejections[class_name] = entry

    def write_background(self, class_name: str, stem: str, image: np.ndarray | None, source: str) -> None:
        """Write the background that was extracted from the photo `source`, unless `image` is None."""
        if image is not None:
            file_stem = f"{BACKGROUNDS_DIRECTORY}/{class_name}/{stem}"
            self.directory.write_json(f"{file_stem}.json", {"format": FORMAT_VERSION, "source": source})
            self.directory.write_file(f"{file_stem}.jpg", encode_jpeg(image))

    def write_distractor(self, class_name: str, stem: str, matte: Matte, source: str) -> None:
        """Write the cut-out of an unlabelled object in the photo `source`."""
        write_cutout(self.directory, f"{DISTRACTORS_DIRECTORY}/{class_name}", stem, matte.rgba, {"source": source})

    def finalize(self) -> Result:
        """Apply the user's earlier file edits, write the contact sheet, and return the stage's result.

        Raises `InputError`, after writing the sheet, if a class has no cut-out.
        """
        deleted_files = apply_manual_edits(self.directory)
        self.skipped += describe_deleted_files(self.directory, deleted_files)
        sheet_path = write_contact_sheet(self.directory, self.skipped)
        self._check_no_empty_class(sheet_path)
        deleted_classes = (name.removeprefix(self._image_prefix).partition("/")[0] for name in deleted_files)
        self._counts.subtract(name for name in deleted_classes if name in self._counts)
        result = {
            "images": self._counts.total(),
            "cutouts": dict(self._counts),
            "skipped": self.skipped,
            "sheet": sheet_path,
        }
        if self._image_prefix:
            result["next"] = f"move the images that you want from {CANDIDATES_DIRECTORY}/<class>/ to <class>/"
        return result

    def _check_no_empty_class(self, sheet_path: Path) -> None:
        """A rejected photo counts as a cut-out if the user drew its mask."""
        review = CutoutReview(self.directory.path)
        corrected = {photo.name for photo in read_rejected_photos(review.root) if review.get_decision(photo).mask}
        for name, cutout_count in self._counts.items():
            if not cutout_count and name not in corrected:
                entry = self._last_rejections.get(name) or next(reversed(self.skipped), None)
                example = f" For example, {entry['file']}: {entry['reason']}." if entry else ""
                raise InputError(f"Class {name} gave no cut-out; {sheet_path} shows why.{example}")
