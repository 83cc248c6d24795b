"""Where a task writes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..runtime.stage_cache import Result, Stage, StageCache, read_finished_record


@dataclass(frozen=True)
class Workspace:
    """A task's result goes in `directory`, and its intermediate stages in `cache`, which a sweep's jobs share.

    `kept_stages` has the stage paths, relative to `directory`, of the run that the studio is rerunning.
    """

    directory: Path
    cache: StageCache
    kept_stages: Mapping[str, str] = field(default_factory=dict)

    def load_kept_stages(self, *names: str) -> dict[str, Stage]:
        """Those of the stages `names` that a rerun reuses. Empty unless this is a rerun."""
        stages = {}
        for name in names:
            if name in self.kept_stages:
                path = (self.directory / self.kept_stages[name]).resolve()
                record = read_finished_record(path, name)
                stages[name] = Stage(path, record["result"], record["seconds"], reused=True)
        return stages

    def summarize_stages(self, stages: Mapping[str, Stage]) -> Result:
        """The summary's `seconds` and `stages`: each stage's duration, and its path relative to `directory`."""
        return {
            "seconds": {name: stage.seconds for name, stage in stages.items()},
            "stages": {name: os.path.relpath(stage.path, self.directory) for name, stage in stages.items()},
        }


def summarize_stage(name: str, stage: Stage, **fields: object) -> Result:
    """The summary of a command that is a single stage, with `fields` added."""
    return {**stage.result, **fields, "seconds": {name: stage.seconds}}
