"""The entry point of `inhand emulate`: the controller emulator on the tube twin, with the operator's rack actions."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

import numpy as np

from ...shared.cell.board import BOARD_NAME
from ...shared.tubes.operator import get_rack_operator
from ...shared.tubes.pattern import RackPattern
from ...shared.tubes.setup import TubeSetup
from ..emulator.controller import EmulatedController
from ..emulator.server import EmulatorServer, check_robot_is_yumi, serve_emulator
from ..emulator.services import BAD_ARGUMENT, RwsError
from ..emulator.twin_service import TwinService
from .twin import TubeTwin


class TubeTwinService(TwinService):
    """Adds the actions of a `RackOperator`, and rejects tubes that are not in `class_names`."""

    def __init__(self, controller: EmulatedController, class_names: Collection[str]) -> None:
        super().__init__(controller)
        self._class_names = class_names

    def _run_operator_action(self, action: str, arguments: dict[str, Any]) -> None:
        requested_names = {arguments.get("name"), *arguments.get("names", [])}
        if unknown_names := requested_names - {None, BOARD_NAME, *self._class_names}:
            message = f"The emulator has no tube {min(map(str, unknown_names))}; start it with the same objects="
            raise RwsError(HTTPStatus.BAD_REQUEST, BAD_ARGUMENT, message)
        operator = get_rack_operator(self.controller.twin.cell)
        match action:
            case "place_rack":
                operator.place_rack()
            case "fill_rack":
                operator.fill_rack(_parse_pattern(arguments), Path())
            case "bring_rack":
                operator.bring_rack(_parse_pattern(arguments))
            case _:
                super()._run_operator_action(action, arguments)


def _parse_pattern(arguments: dict[str, Any]) -> RackPattern:
    return RackPattern(np.array(arguments["holes"]), arguments["names"])


@contextmanager
def serve_tube_emulator(
    setup: TubeSetup, seed: int, port: int = 0, pace: float = 1, *, flaws: Mapping[str, Any] | None = None
) -> Iterator[EmulatorServer]:
    """Serve an emulated YuMi and scanner for the block. Motion and scans run `pace` times as fast as real ones.

    `flaws` holds the keys of `Perturbations`. Raises `InputError` if the robot is not a YuMi, or `port` is in use.
    """
    check_robot_is_yumi(setup)
    controller = EmulatedController(TubeTwin(setup, seed, flaws), pace)
    with serve_emulator(TubeTwinService(controller, setup.objects.tubes), port) as server:
        yield server
