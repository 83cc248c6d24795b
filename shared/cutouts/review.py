"""The user's decisions about cut-outs: rejections, corrected masks and annotation boxes.

They are stored apart from the cut-outs, so they modify no original and remain valid after another cut.
"""

import hashlib
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from filelock import FileLock
from pydantic import Field

from ..datasets.records import normalize_class_name
from ..errors import InputError
from ..runtime.filesystem import STAGE_RECORD_FILE, OutputDirectory, check_format_version, read_json, write_atomically
from ..runtime.replacement import get_final_path
from ..runtime.settings import Settings, parse_settings
from ..runtime.stage_cache import Destination, StageCache, compute_digest
from .annotation_box import AnnotationBox
from .record import (
    RACKS_DIRECTORY,
    REVIEW_DIRECTORY,
    Cutout,
    read_cutout,
    read_cutouts,
    read_rejected_photos,
    write_cutout,
)

FORMAT_VERSION = 1
DECISIONS_FILE = "review.json"
MASKS_DIRECTORY = "masks"
LOCK_FILE = ".inhand-lock"


class ReviewDecision(Settings):
    """The decision about one cut-out."""

    file: str
    """The cut-out's path, for a person who reads the file."""
    rejected: bool = False
    """Whether later stages ignore the cut-out."""
    with_page: Annotated[bool, Field(exclude_if=operator.not_)] = False
    """Whether it was rejected together with its whole page in the studio."""
    mask: Annotated[str, Field(pattern="^[0-9a-f]{16}$")] | None = None
    """The stem of the corrected image that replaces the cut-out."""


class ReviewDecisions(Settings):
    """The content of `review.json`."""

    format: int = FORMAT_VERSION
    """The version of the file format."""
    cutouts: dict[str, ReviewDecision] = {}
    """The decisions, by `CutoutReview.get_key`."""
    boxes: dict[str, AnnotationBox] = {}
    """The annotation boxes that were saved in the studio, by class."""

    @property
    def identity(self) -> str:
        """A digest of all decisions."""
        return compute_digest(self.model_dump(mode="json"))


_NO_DECISION = ReviewDecision(file="")


def get_review_directory(destination: Destination) -> Path:
    """Return the directory of the decisions about the cut-outs at `destination`. All stages of a run share one."""
    if isinstance(destination, StageCache):
        return destination.root.parent / REVIEW_DIRECTORY
    path = get_final_path(Path(destination).resolve())
    stage_directory = _find_run_stage(path)
    return (stage_directory.parents[1] if stage_directory else path) / REVIEW_DIRECTORY


def list_sibling_stages(directory: Path) -> list[Path]:
    """Return the run's other cut-out directories, oldest first, or none if `directory` is not in a run."""
    if (stage := _find_run_stage(directory)) is None:
        return []
    kind = stage.name.partition("-")[0]
    records = sorted(stage.parent.glob(f"{kind}-*/{STAGE_RECORD_FILE}"), key=lambda path: path.stat().st_mtime_ns)
    return [record.parent / directory.relative_to(stage) for record in records if record.parent != stage]


def _find_run_stage(directory: Path) -> Path | None:
    """Return `directory` or its parent, whichever is a cut or marker stage in a run's stage cache."""
    for stage in (directory, directory.parent):
        if stage.parent.name == "stages" and re.fullmatch("(cut|marker)-[0-9a-f]{12}", stage.name):
            return stage
    return None


def read_decisions(review_directory: Path) -> ReviewDecisions:
    """Read the stored decisions, which are empty if there is no file. Raises `InputError` if it is invalid."""
    path = review_directory / DECISIONS_FILE
    if not path.exists():
        return ReviewDecisions()
    record = read_json(path)
    check_format_version(record, FORMAT_VERSION, path)
    return parse_settings(ReviewDecisions, record, str(path))


class CutoutReview:
    """Applies and edits the decisions about the cut-out directory `root`. Each edit is written before it returns."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.review_directory = get_review_directory(root)
        self.decisions = read_decisions(self.review_directory)

    @property
    def identity(self) -> str:
        """A digest for the record of a stage that reads the cut-outs. It is empty if there are no decisions."""
        outcomes = {key: (decision.rejected, decision.mask) for key, decision in self.decisions.cutouts.items()}
        return compute_digest(outcomes) if outcomes else ""

    def get_key(self, cutout: Cutout) -> str:
        """Return the key of the decision about `cutout`.

        It is based on content where possible, so it matches a renamed photo, but not a new capture with an old name.
        """
        return f"{cutout.name}/{cutout.origin}" if cutout.origin else self._get_relative_path(cutout)

    def get_decision(self, cutout: Cutout) -> ReviewDecision:
        """Return the decision about `cutout`. By default it is accepted as it is."""
        return self.decisions.cutouts.get(self.get_key(cutout), _NO_DECISION)

    def apply_correction(self, cutout: Cutout) -> Cutout:
        """Return the corrected replacement of `cutout`, or `cutout` itself if it has none."""
        if (mask_stem := self.get_decision(cutout).mask) is None:
            return cutout
        path = self.review_directory / MASKS_DIRECTORY / f"{mask_stem}.png"
        if not path.is_file():
            raise InputError(f"{path}, the fixed mask of {cutout.path}, is missing; restore it, or undo that fix")
        return replace(read_cutout(path, cutout.name), is_corrected=True)

    def filter_accepted(self, cutouts: Iterable[Cutout]) -> list[Cutout]:
        """Return the `cutouts` that are not rejected, with their corrections applied."""
        return [self.apply_correction(cutout) for cutout in cutouts if not self.get_decision(cutout).rejected]

    def filter_accepted_paths(self, paths: Iterable[Path]) -> list[Path]:
        """Apply `filter_accepted` to the `paths` of images below `root`."""
        if not self.decisions.cutouts or not self.root.is_dir():
            return list(paths)
        cutouts = (read_cutout(path, normalize_class_name(path.parts[len(self.root.parts)])) for path in paths)
        return [cutout.path for cutout in self.filter_accepted(cutouts)]

    def read_cutouts(self, frame_subdirectory: str = RACKS_DIRECTORY) -> tuple[list[Cutout], list[Cutout]]:
        """Return the objects and the frames as `record.read_cutouts` does, with the decisions applied."""
        cutouts, frames = read_cutouts(self.root, frame_subdirectory)
        rejected_photos = read_rejected_photos(self.root) if self.identity else []
        return self.select_objects(cutouts, rejected_photos), frames

    def select_objects(self, cutouts: list[Cutout], rejected_photos: list[Cutout]) -> list[Cutout]:
        """Return the accepted `cutouts`, and those `rejected_photos` whose mask the user drew.

        Raises `InputError` if a class has none left.
        """
        corrected_photos = [photo for photo in rejected_photos if self.get_decision(photo).mask]
        objects = self.filter_accepted([*cutouts, *corrected_photos])
        if empty_classes := {cutout.name for cutout in cutouts} - {cutout.name for cutout in objects}:
            raise InputError(
                f"Every cut-out of {min(empty_classes)} is rejected in {self.review_directory}; "
                "restore one in `inhand studio`"
            )
        return objects

    def set_rejected(self, cutouts: Iterable[Cutout], rejected: bool = True) -> None:
        """Reject `cutouts` individually, or restore them."""
        self._update_decisions(cutouts, rejected=rejected, with_page=False)

    def reject_page(self, cutouts: Iterable[Cutout]) -> None:
        """Reject those `cutouts` that are not rejected yet, in a way that `restore_page` undoes."""
        self._update_decisions(cutouts, lambda decision: not decision.rejected, rejected=True, with_page=True)

    def restore_page(self, cutouts: Iterable[Cutout]) -> None:
        """Undo `reject_page` for `cutouts`. Those that were rejected individually stay rejected."""
        self._update_decisions(cutouts, lambda decision: decision.with_page, rejected=False, with_page=False)

    def set_correction(self, cutout: Cutout, rgba: np.ndarray, record: dict[str, Any]) -> None:
        """Replace `cutout` by the image `rgba` with the sidecar `record`, and accept it."""
        mask_stem = hashlib.blake2b(self.get_key(cutout).encode() + rgba.tobytes(), digest_size=8).hexdigest()
        write_cutout(OutputDirectory(self.review_directory), MASKS_DIRECTORY, mask_stem, rgba, record)
        self._update_decisions([cutout], mask=mask_stem, rejected=False, with_page=False)

    def clear_correction(self, cutout: Cutout) -> None:
        """Undo `set_correction`."""
        self._update_decisions([cutout], mask=None)

    def set_box(self, class_name: str, box: AnnotationBox | None) -> None:
        """Save the annotation box of a class. With None, the next cut fits it again."""
        with self._edit_decisions() as decisions:
            decisions.boxes.pop(class_name, None)
            if box is not None:
                decisions.boxes[class_name] = box

    def _get_relative_path(self, cutout: Cutout) -> str:
        return "/".join(cutout.path.parts[len(self.root.parts) :])

    def _update_decisions(
        self, cutouts: Iterable[Cutout], predicate: Callable[[ReviewDecision], bool] = lambda _: True, **changes: Any
    ) -> None:
        """Apply `changes` to each decision that satisfies `predicate`. One that becomes the default is deleted."""
        with self._edit_decisions() as decisions:
            for cutout in cutouts:
                key = self.get_key(cutout)
                if not predicate(decisions.cutouts.get(key, _NO_DECISION)):
                    continue
                previous = decisions.cutouts.pop(key, _NO_DECISION)
                decision = previous.model_copy(update={"file": self._get_relative_path(cutout), **changes})
                if decision.rejected or decision.mask:
                    decisions.cutouts[key] = decision

    @contextmanager
    def _edit_decisions(self) -> Iterator[ReviewDecisions]:
        """Read, yield and write the decisions under a file lock, since another studio may edit them too."""
        self.review_directory.mkdir(exist_ok=True)
        with FileLock(self.review_directory / LOCK_FILE):
            decisions = read_decisions(self.review_directory)
            yield decisions
            with write_atomically(self.review_directory / DECISIONS_FILE) as partial_path:
                partial_path.write_bytes(decisions.model_dump_json(indent=1).encode())
        self.decisions = decisions
