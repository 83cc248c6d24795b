"""The state of each hole of a rack, and the merging of two scans' states."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from ...geometry.transforms import transform_points

HIDDEN_REASON = "it cannot be seen"


class HoleState(NamedTuple):
    """What one hole holds."""

    state: Literal["tube", "empty", "unknown"]
    name: str | None = None
    """The tube's type."""
    top: np.ndarray | None = None
    """The centre (3,) of the cap's top in the rack frame, in metres, if a cap was found."""
    score: float | None = None
    reason: str = ""
    """Why the hole is unknown, or why its cap is not verified."""
    hidden_placements: frozenset[int] = frozenset()
    """For a hidden hole, an index for each pair of a type and a position at which a tube could stand unseen."""
    is_mismatch: bool = False
    """Whether the cap differs conclusively from the taught one. No other scan overrules that."""

    @classmethod
    def from_hidden_placements(cls, placements: frozenset[int]) -> HoleState:
        """Return the state of a hole in which no cap was found: empty, unless a tube could stand there unseen."""
        return cls("unknown", reason=HIDDEN_REASON, hidden_placements=placements) if placements else cls("empty")


@dataclass(frozen=True)
class RackState:
    """A rack's pose and contents. `holes` and their well-plate `labels` are in the order of the rack's layout."""

    T_base_rack: np.ndarray
    labels: list[str]
    holes: list[HoleState]

    def get_top_position(self, hole_index: int) -> np.ndarray | None:
        """Return the centre of a hole's cap top in the base frame, in metres, or None if no cap was found."""
        top = self.holes[hole_index].top
        return None if top is None else transform_points(self.T_base_rack, top)

    def merge_earlier(self, earlier: RackState, *, height_tolerance: float) -> RackState:
        """Fill the holes that are hidden now from `earlier`. A hole on which the two states disagree is unknown.

        Two caps are taken to be the same if their heights differ by less than `height_tolerance`, in metres.
        """
        pairs = zip(self.holes, earlier.holes, strict=True)
        return replace(self, holes=[_merge_holes(*pair, height_tolerance) for pair in pairs])


def _merge_holes(current: HoleState, earlier: HoleState, height_tolerance: float) -> HoleState:
    if current.is_mismatch:
        return current
    if earlier.is_mismatch:
        return earlier
    if current.hidden_placements and earlier.hidden_placements:
        return HoleState.from_hidden_placements(current.hidden_placements & earlier.hidden_placements)
    if earlier.state == "unknown":
        has_cap_vanished = current.state == "empty" and earlier.top is not None
        return earlier if current.reason == HIDDEN_REASON or has_cap_vanished else current
    if current.state == "unknown":
        if current.top is None:
            return earlier
        is_same_cap = earlier.top is not None and abs(earlier.top[2] - current.top[2]) < height_tolerance
        return earlier._replace(top=current.top) if is_same_cap else current
    if (current.state, current.name) == (earlier.state, earlier.name):
        return current
    return HoleState("unknown", top=current.top, reason="two scans disagree")
