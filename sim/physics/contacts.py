"""The interface between the twin's arms and a scene's simulation of grasping."""

from typing import Protocol


class ContactSimulation(Protocol):
    """The physics of the hands among a scene's objects."""

    touched: list[str]
    """The name of each object that a hand has touched other than by gripping it, in order."""

    def move_hands(self) -> None:
        """Simulate the hands' motion to the world's current joints."""
        ...

    def set_opening(self, arm: int, opening: float) -> bool:
        """Drive the fingers of `arm` to `opening` metres. Return False, and do nothing, if no object is near it."""
        ...
