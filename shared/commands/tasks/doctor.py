"""`inhand doctor`. The checks import their libraries, so that a broken one is reported like any other failure."""

import shutil
import sys
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import override

from ...errors import CellError, InputError
from ...parallel import get_core_count
from ...planning.settings import PlanSettings
from ...recipes.task import CommandTask
from ...recipes.workcell import Workcell
from ...recipes.workspace import Workspace
from ...runtime.diagnostics import Checks, run_checks
from ...runtime.filesystem import SUMMARY_FILE, OutputDirectory
from ...runtime.settings import MM
from ...runtime.stage_cache import Result
from ...runtime.targets import bind_target

MIN_FREE_GB = 2
REMEDIES_BY_LIBRARY = {
    "cv2": "install the system packages libgl1 and libglib2.0-0",
    "numba": "reinstall inhand",
    "pybullet": "pip install pybullet, which needs a C++ compiler",
    "torch": "reinstall inhand",
    "onnx": "reinstall inhand",
    "transformers": "reinstall inhand",
}


class DoctorTask(CommandTask):
    plan: PlanSettings = PlanSettings()
    """Motion planning, of which `plan.clearance_mm` applies here."""
    workcell: Workcell

    @override
    def execute(self, workspace: Workspace) -> Result:
        messages = run_checks(self._iterate_checks(workspace.directory))
        if messages["failed"]:
            OutputDirectory(workspace.directory).write_json(SUMMARY_FILE, messages)
            raise CellError(f"To fix, as said above: {', '.join(messages['failed'])}")
        return messages

    def _iterate_checks(self, output_directory: Path) -> Checks:
        yield "inhand", lambda: f"{version('inhand')}, on Python {sys.version.split()[0]}"
        for name in REMEDIES_BY_LIBRARY:
            yield name, partial(_check_library, name)
        yield "training", _check_training
        yield "disk", partial(_check_disk, output_directory)
        yield "cell", self._check_home
        if device_checks := self.workcell.cell.checks:
            yield from bind_target(device_checks)(self.workcell.setup)

    def _check_home(self) -> str:
        """The robot's home must be free of collisions, with the scene's objects in the hands."""
        from ...planning.collision import CollisionChecker
        from ...planning.scenes import make_empty_hand_scene, make_holding_scene

        setup = self.workcell.setup
        model = self.workcell.build_model()
        clearance = self.plan.clearance_mm * MM
        if held_object := self.workcell.scene.held_object:
            checker = CollisionChecker(make_holding_scene(model, bind_target(held_object)(setup), clearance))
        else:
            checker = CollisionChecker(make_empty_hand_scene(model, clearance))
        if not checker.is_free(checker.home):
            violation = checker.describe_violation(checker.home)
            raise InputError(f"At the robot's home, {violation}; change robot.arms.*.home_deg")
        return f"{len(model.chains)} arms, {len(setup.obstacles)} obstacles"


def _check_library(name: str) -> str:
    try:
        return getattr(import_module(name), "__version__", "found")
    except (ImportError, OSError) as error:
        raise InputError(f"It does not load ({error}); {REMEDIES_BY_LIBRARY[name]}") from None


def _check_training() -> str:
    from ...learning.backend_registry import load_backend
    from ...learning.devices import select_device

    load_backend(None)
    device = select_device(None)
    hardware = f"{get_core_count()} cores" if device == "cpu" else f"GPU {device}"
    return f"ultralytics {version('ultralytics')}, on {hardware}"


def _check_disk(output_directory: Path) -> str:
    existing_directory = next(path for path in (output_directory, *output_directory.parents) if path.exists())
    free_gb = shutil.disk_usage(existing_directory).free / 1e9
    if free_gb < MIN_FREE_GB:
        raise InputError(f"{free_gb:.1f} GB is free at {output_directory}, and a run needs {MIN_FREE_GB}; free some")
    return f"{free_gb:.0f} GB free"
