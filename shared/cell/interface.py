"""The protocols of a cell's devices. Each docstring is a contract; a device that cannot meet it raises `CellError`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import numpy as np

from .capture import Calibration, Capture

PickResult = Literal["arrived", "missed", "no part"]


class Robot(Protocol):
    """All arms as one device, since they move synchronously. Joint angles are (arms, joints) radians in chain order."""

    def joints(self) -> np.ndarray:
        """Return the measured joint angles."""
        ...

    def follow(self, path: np.ndarray) -> None:
        """Move along straight lines in joint space through `path` (waypoints, arms, joints), and return once at rest.

        Anything that ends the call early stops the arms, and no part of a path is ever executed twice.
        """
        ...


class Gripper(Protocol):
    """Two fingers, or a suction cup, for which closing turns the vacuum on and `width` has no effect."""

    def open(self, width: float | None = None) -> None:
        """Open until the fingers are `width` metres apart, or fully if it is None."""
        ...

    def close(self) -> None:
        """Close until the fingers meet an object or each other."""
        ...

    def holding(self) -> bool:
        """Return whether the gripper is closed on an object."""
        ...


class Sensor(Protocol):
    """A depth scanner, or a colour camera."""

    def capture(self) -> Capture:
        """Take a new frame, with depth registered to the image."""
        ...


class Lights(Protocol):
    """A regular lamp and a UV lamp."""

    def switch(self, regular: bool, uv: bool) -> None:
        """Switch both lamps, and return once they are steady.

        A real UV lamp must turn itself off soon after the last call.
        """
        ...


class Operator(Protocol):
    """The person at the cell. Each call is made with the robot at rest, and returns once the person stands clear."""

    def approve(self, preview: Callable[[], Path]) -> None:
        """Approve the robot's motion, or raise `CellError`. `preview` writes a page that shows that motion."""
        ...

    def hand_over(self, arm: str, name: str, gripper: Gripper) -> None:
        """Hold an object of class `name`, or the board if it is `BOARD_NAME`, between the fingers, and close them."""
        ...

    def take_back(self, arm: str, gripper: Gripper) -> None:
        """Take hold of the object in `gripper`, open the fingers, and remove it."""
        ...

    def clear_table(self) -> None:
        """Remove everything from the work area."""
        ...


class PickReport(NamedTuple):
    """The observed result of a pick, with the object's class `name` and base-frame `point` where they are known."""

    result: PickResult
    name: str | None = None
    point: np.ndarray | None = None


class BinOperator(Operator, Protocol):
    """An operator who also supplies bins and reports the results of picks."""

    def bring_bin(self) -> None:
        """Place a bin of parts in the work area."""
        ...

    def judge(self, point: np.ndarray) -> PickReport:
        """Report the result for the object that lay at `point`. If it is a part that was missed, remove it."""
        ...

    def left_in_bin(self) -> list[PickReport]:
        """Report the parts that remain in the bin."""
        ...


class PickObserver(Protocol):
    """A simulation's ground truth, for reports. It changes nothing, and no motion may depend on its answers."""

    def track(self, source: np.ndarray, target: np.ndarray | None) -> None:
        """Track the object at `source`, which is to be placed at `target`, or delivered if that is None.

        Both are positions in the base frame.
        """
        ...

    def get_result(self) -> PickReport:
        """Return the result for the object that was tracked last."""
        ...

    def list_untracked_parts(self) -> list[PickReport]:
        """List the parts of the current bin that were never tracked."""
        ...

    def list_touches(self) -> list[str]:
        """List, in order, each object that a hand has touched other than by gripping it."""
        ...


@dataclass(frozen=True)
class Cell:
    """Connected devices. `grippers` is keyed by arm name, in the order of the robot's arms.

    `rendered` marks simulated frames, so that nothing measured on them is reported as real. Only a twin has an
    `observer`.
    """

    robot: Robot
    grippers: Mapping[str, Gripper]
    sensor: Sensor
    operator: Operator
    calibration: Calibration
    rendered: bool
    observer: PickObserver | None = None


@dataclass(frozen=True)
class Booth:
    """The devices that film the invisible marker. `begin_take(index)` returns once that take is set up."""

    lights: Lights
    sensor: Sensor
    begin_take: Callable[[int], None]
