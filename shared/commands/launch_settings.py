"""The keys that every command has."""

from typing import Annotated

from pydantic import Field

from ..recipes.task import INTERNAL, ClusterAddress, Component
from ..recipes.workspace import Workspace
from ..runtime.settings import UserPath
from ..runtime.stage_cache import StageCache


class LaunchSettings(Component):
    title = "Output, seed and parallelism"

    out: Annotated[UserPath, Field(default="runs", validate_default=True)]
    """The directory to write; runs/COMMAND by default."""
    workers: Annotated[int, Field(ge=1, le=1024)] | None = None
    """How many cores to use; all by default."""
    jobs: Annotated[int, Field(ge=1, le=1024)] = 1
    """How many jobs of a sweep run at once."""
    row: str | None = None
    """Which rows of an experiment's sweep to run; all by default."""
    cluster: ClusterAddress = None
    kept: Annotated[dict[str, str], INTERNAL] = {}
    """The stages that a rerun from the studio reuses."""

    def create_workspace(self, job_name: str = "") -> Workspace:
        """The jobs of a sweep write to subdirectories of `out`, and share its stage cache."""
        return Workspace(self.out / job_name, StageCache(self.out / "stages"), self.kept)
