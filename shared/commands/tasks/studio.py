"""`inhand studio`. It gives the page what only the command line knows: the presets, and how to rerun."""

import json
import sys
from contextlib import suppress
from typing import Annotated, Any, override

from pydantic import Field

from ...parallel import get_core_count
from ...recipes.model_keys import DeviceKey
from ...recipes.task import CommandTask
from ...recipes.workspace import Workspace
from ...runtime.settings import UserPath, parse_settings
from ...runtime.stage_cache import Result
from ...studio.app import Studio
from ...studio.context import StudioServices
from ...synthesis.settings import SynthSettings
from ..presets import open_presets


class StudioTask(CommandTask):
    has_output = False

    run: UserPath
    """What a command wrote, or a directory of cut-outs."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8080
    """The port to listen on, on loopback alone."""
    device: DeviceKey = None

    @override
    def execute(self, workspace: Workspace) -> Result:
        with open_presets() as library:
            preset_names = library.list_presets("synth")
        options = {"workers": get_core_count(), "device": self.device}

        def build_rerun_command(synth: dict[str, Any]) -> list[str]:
            module = "inhand.shared.commands.rerun"
            return [sys.executable, "-P", "-m", module, str(self.run), json.dumps(options | {"synth": synth})]

        services = StudioServices(preset_names, _load_synth_preset, build_rerun_command, self.device)
        with Studio(self.run, self.port, services) as studio, suppress(KeyboardInterrupt):
            print(f"Open {studio.address} in a browser on this computer. Ctrl-C ends the studio.", flush=True)
            studio.serve()
        return {}


def _load_synth_preset(name: str) -> SynthSettings:
    with open_presets() as library:
        return parse_settings(SynthSettings, library.compose({"synth": name})["synth"], "synth")
