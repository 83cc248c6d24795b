"""The ground truth of each pick from a bin."""

import numpy as np

from ...shared.cell.interface import PickReport
from .contacts import BinContacts
from .filling import BinItem

MAX_MATCH_DISTANCE = 0.008  # metres from a point to the footprint of the item that it refers to

Footprints = list[tuple[BinItem, np.ndarray]]


class BinObserver:
    """A `PickObserver`. `untracked` holds the parts of the current bin that no pick has aimed at."""

    def __init__(self, contacts: BinContacts) -> None:
        self._contacts = contacts
        self._item: BinItem | None = None
        self.untracked: list[BinItem] = []

    def track(self, source: np.ndarray, target: np.ndarray | None) -> None:
        """Track the item at `source` (3,), in the base frame. `target` is not used."""
        self._item = find_item(compute_footprints(self._contacts), source)
        self.untracked = [item for item in self.untracked if item is not self._item]

    def get_result(self) -> PickReport:
        """Return whether the tracked item was delivered, or `no part` for a distractor or an empty position."""
        if self._item is None or not self._item.part.name:
            return PickReport("no part")
        return report_delivery(self._item, self._contacts)

    def list_untracked_parts(self) -> list[PickReport]:
        """Return each of `untracked` as `missed`."""
        return report_missed(self.untracked)

    def list_touches(self) -> list[str]:
        """Return each body that the hand has touched other than by gripping it, in order."""
        return list(self._contacts.touched)


def compute_footprints(contacts: BinContacts) -> Footprints:
    """Return each item in the current bin, with its footprint."""
    return [(item, item.compute_footprint()) for item in contacts.bin.items] if contacts.bin else []


def find_item(footprints: Footprints, point: np.ndarray) -> BinItem | None:
    """Return the item whose footprint is nearest to `point` in x and y, if it is within `MAX_MATCH_DISTANCE`."""
    distances = [float(np.linalg.norm(footprint[:, :2] - point[:2], axis=1).min()) for _, footprint in footprints]
    if min(distances, default=np.inf) >= MAX_MATCH_DISTANCE:
        return None
    return footprints[int(np.argmin(distances))][0]


def report_delivery(item: BinItem, contacts: BinContacts) -> PickReport:
    """Return `arrived` if `item` was released outside the work area, and `missed` if not, as when it was dropped."""
    return PickReport("arrived" if item in contacts.delivered else "missed", item.part.name)


def report_missed(items: list[BinItem]) -> list[PickReport]:
    """Return each of `items` as `missed`, with its class and its centroid."""
    return [PickReport("missed", item.part.name, item.points.mean(axis=0)) for item in items]
