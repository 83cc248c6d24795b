"""The log of a picking job: each attempt, an image of each failure, and the report."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, Literal, get_args

import numpy as np

from ..cell.interface import PickObserver, PickReport
from ..html.images import BoxOverlay, BoxXYXY, EmbeddedImage, embed_image
from ..html.templates import render_page
from ..runtime.filesystem import OutputDirectory
from ..runtime.stage_cache import Result

PickOutcome = Literal["picked", "not seen", "no grasp", "no path", "slipped", "unconfirmed", "wrong object"]
OUTCOMES = get_args(PickOutcome)
MAX_FAILURE_IMAGES = 200
FAILURE_CROP_MARGINS_PX = (-70, -70, 70, 70)
FAILURE_IMAGE_SIDE_PX = 320


class AttemptLog:
    """Records up to `max_attempts` attempts, or any number if that is None.

    An entry's `robot_outcome` is what the robot concluded from its own sensors. Its `outcome` is corrected by the
    `observer` or the operator, if there is one. The observer's answers reach only the files, never the robot.
    `stray_count` counts the objects that were carried off and were not parts.
    """

    def __init__(
        self, output_directory: OutputDirectory, max_attempts: int | None, observer: PickObserver | None = None
    ) -> None:
        self._output_directory = output_directory
        self._max_attempts = max_attempts
        self._observer = observer
        self._entries: list[dict[str, Any]] = []
        self._failure_images: list[tuple[PickOutcome, EmbeddedImage]] = []
        self._is_tracking = False
        self._has_target = False
        self._recorded_touch_count = 0
        self.stray_count = 0

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def is_complete(self) -> bool:
        """Whether `max_attempts` are recorded. Further attempts are ignored."""
        return self._max_attempts is not None and len(self._entries) >= self._max_attempts

    def begin_attempt(self, source: np.ndarray, target: np.ndarray | None = None) -> None:
        """Tell the observer of the next attempt, before anything moves. See `PickObserver.track` for the arguments."""
        if self._observer:
            self._observer.track(source, target)
            self._is_tracking = True
            self._has_target = target is not None

    def add_attempt(
        self,
        outcome: PickOutcome,
        type_name: str | None,
        description: str,
        image: np.ndarray,
        box: BoxXYXY,
        report: PickReport | None = None,
    ) -> None:
        """Record the robot's `outcome`, and the operator's `report` if any. `box` locates the object in `image`."""
        if self._observer and self._is_tracking:
            report = self._observer.get_result()
            self._is_tracking = False
        entry = {"type": type_name, "outcome": outcome, "what": description, "robot_outcome": outcome}
        if report:
            entry |= self._correct_entry(report, outcome, type_name, description)
        self._append_entry(entry, image, box)

    def add_missed_part(self, type_name: str | None, image: np.ndarray, box: BoxXYXY) -> None:
        """Record a part that was left behind without the robot knowing of it."""
        entry = {"type": type_name, "outcome": "not seen", "what": "the model did not find it", "robot_outcome": None}
        self._append_entry(entry, image, box)

    def write_report(self, rendered: bool) -> Result:
        """Write `attempts.json` and `report.html`, and return the summary. `rendered` is True in the twin."""
        summary = self._summarize_entries(rendered)
        counts_by_type = defaultdict(Counter)
        for entry in self._entries:
            counts_by_type[entry["type"] or "unknown"][entry["outcome"]] += 1
        failure_images = {outcome: [] for outcome in OUTCOMES}
        for outcome, image in self._failure_images:
            failure_images[outcome].append(image)
        self._output_directory.write_json("attempts.json", self._entries)
        page = render_page(
            "picks.html.j2", result=summary, by_type=dict(sorted(counts_by_type.items())), failures=failure_images
        )
        return {**summary, "report": str(self._output_directory.write_file("report.html", page))}

    def _correct_entry(
        self, report: PickReport, outcome: PickOutcome, type_name: str | None, description: str
    ) -> dict[str, Any]:
        """Return the fields of an entry that `report` changes."""
        if report.result == "no part":
            if outcome != "picked":
                return {}
            self.stray_count += 1
            return {"outcome": "wrong object", "what": f"{description}; it is no part"}
        changes = {"type": report.name or type_name}
        if report.result == "missed":
            if outcome not in ("picked", "unconfirmed"):
                return changes
            return changes | {"outcome": "slipped", "what": f"{description}; it did not arrive"}
        # A target was chosen for the type that the robot read, so another type is a failure.
        if self._has_target and report.name != type_name:
            return changes | {"outcome": "wrong object", "what": f"{description}; it was read as {type_name}"}
        if outcome == "picked":
            return changes
        return changes | {"outcome": "picked", "what": f"{description}; but it arrived"}

    def _append_entry(self, entry: dict[str, Any], image: np.ndarray, box: BoxXYXY) -> None:
        if self.is_complete:
            return
        if self._observer:
            entry["touches"] = self._observer.list_touches()[self._recorded_touch_count :]
            self._recorded_touch_count += len(entry["touches"])
        self._entries.append(entry)
        outcome = entry["outcome"]
        if outcome != "picked" and len(self._failure_images) < MAX_FAILURE_IMAGES:
            failure_image = embed_image(
                image,
                [BoxOverlay(box, "wrong", outcome)],
                f"{len(self._entries)}. {entry['type'] or 'Unknown'}: {entry['what']}",
                crop_to=[np.add(box, FAILURE_CROP_MARGINS_PX).tolist()],
                max_side=FAILURE_IMAGE_SIDE_PX,
            )
            self._failure_images.append((outcome, failure_image))

    def _summarize_entries(self, rendered: bool) -> Result:
        entries = self._entries
        summary = _summarize_outcomes(entry["outcome"] for entry in entries)
        summary["robot"] = _summarize_outcomes(entry["robot_outcome"] for entry in entries if entry["robot_outcome"])
        summary["false_successes"] = sum(
            entry["robot_outcome"] == "picked" and entry["outcome"] != "picked" for entry in entries
        )
        if self._observer:
            summary["touches"] = dict(Counter(self._observer.list_touches()))
        if self.stray_count:
            summary["strays"] = self.stray_count
        summary["scored_on"] = self._describe_evidence(rendered)
        return summary

    def _describe_evidence(self, rendered: bool) -> str:
        if not rendered:
            return "a real cell, as its sensors or its operator told"
        return f"the twin, not a real cell, by {'its ground truth' if self._observer else 'its sensors'}"


def _summarize_outcomes(outcomes: Iterable[str]) -> Result:
    counts = Counter(outcomes)
    return {
        "trials": counts.total(),
        "success_rate": round(counts["picked"] / counts.total(), 4) if counts else None,
        "success_rate_with_a_grasp": round(counts["picked"] / max(counts.total() - counts["no grasp"], 1), 4),
        "outcomes": {outcome: counts[outcome] for outcome in OUTCOMES},
    }
