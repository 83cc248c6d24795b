"""The UV booth on hardware: a camera and the trigger box's lamps, with no robot."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..shared.cell import Booth, Setup
from ..shared.runtime.settings import parse_settings
from .cell import SensorConnector
from .connection import Connection
from .terminal_operator import ask_in_terminal
from .trigger import driver


@contextmanager
def connect(
    setup: Setup,
    seed: int,
    *,
    sensor: SensorConnector,
    connection: Mapping[str, Any],
    ask: Callable[[str], str] = ask_in_terminal,
) -> Iterator[Booth]:
    """Connect to the trigger box and the camera. `ask` prompts the operator before each take, and `seed` is unused."""
    settings = parse_settings(Connection, connection, "cell")

    def begin_take(take_index: int) -> None:
        ask(
            f"Take {take_index + 1}: lay the painted object on a new background. Everyone here must wear UV glasses. "
            "Press Enter to start the lamp, and then move the object slowly."
        )

    with driver.connect(settings.lights) as lights, sensor(setup, settings, None) as camera:
        yield Booth(lights, camera, begin_take)
