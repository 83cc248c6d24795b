"""`inhand emulate`."""

import threading
from contextlib import suppress
from typing import Annotated, override

from pydantic import Field

from ...errors import InputError
from ...recipes.task import CommandTask
from ...recipes.workcell import Workcell
from ...recipes.workspace import Workspace
from ...runtime.progress import console
from ...runtime.stage_cache import Result
from ...runtime.targets import bind_target


class EmulateTask(CommandTask):
    is_server = True

    port: Annotated[int, Field(ge=0, le=65535)] = 8080
    """The port to listen on, on loopback alone."""
    pace: Annotated[float, Field(ge=0.1, le=1000)] = 1
    """How many times faster than real time it runs."""
    workcell: Workcell

    @override
    def execute(self, workspace: Workspace) -> Result:
        workcell = self.workcell
        if workcell.cell.emulator is None:
            raise InputError("The emulator is the twin of scene=tubes; leave out scene=, and cell= if it is real")
        with bind_target(workcell.cell.emulator)(workcell.setup, workcell.seed, self.port, self.pace) as emulator:
            console.print(f"A YuMi's controller and a scanner are emulated at {emulator.address}, until Ctrl-C.")
            arguments = f"cell=real sensor=emulated address={emulator.address}"
            with suppress(KeyboardInterrupt):
                print(
                    "In another terminal:\n"
                    "  export INHAND_ROBOT_PASSWORD=robotics   # or the same as here, if it is set\n"
                    f"  inhand calibrate {arguments}\n  inhand run {arguments} calibration=runs/calibrate",
                    flush=True,
                )
                threading.Event().wait()
            return {"moves": len(emulator.controller.moves), "busy_seconds": round(emulator.controller.busy_s, 1)}
