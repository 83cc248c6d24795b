"""The twin's gripper in a cell with tubes."""

from ...shared.runtime.settings import MM
from ..physics.contacts import ContactSimulation
from ..physics.gripper import TwinGripper
from .world import PlacedTube, TubeWorld


class TubeGripper(TwinGripper):
    """A `TwinGripper` whose next `close` also takes `offered_tube`, which then stays rigidly attached to the hand."""

    def __init__(self, world: TubeWorld, arm: int, contacts: ContactSimulation) -> None:
        super().__init__(world, arm, contacts)
        self._held_tubes = world.held_tubes
        self.offered_tube: PlacedTube | None = None

    def open(self, width: float | None = None) -> None:
        """Open to `width` metres, or else fully. A tube that was handed over leaves the cell."""
        super().open(width)
        self._held_tubes.pop(self._arm, None)

    def holding(self) -> bool:
        """Return whether the fingers are closed on a tube or the board."""
        return self._arm in self._held_tubes or super().holding()

    def _grip_offered_object(self) -> float:
        board_width = super()._grip_offered_object()
        if self.offered_tube:
            self._held_tubes[self._arm] = self.offered_tube
            self.offered_tube = None
        tube = self._held_tubes.get(self._arm)
        return tube.shape.nominal.diameter_mm * MM if tube else board_width
