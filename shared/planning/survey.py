"""`survey.json`: the planner's scene and candidate poses, stored so that they can be shown without a cell model."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from ..runtime.filesystem import OutputDirectory, check_format_version, read_json
from .candidates import CandidatePoses
from .collision import CollisionScene, PoseStatus, VisibilityConstraint
from .kinematics import KinematicChain
from .model import ConvexSolid

FORMAT = 1
SURVEY_FILE_NAME = "survey.json"
MAX_SURVEY_POSES = 20_000


@dataclass(frozen=True)
class PlanSurvey:
    """A scene and a sample of its candidate poses.

    `object_poses` (N, 2, 3) holds each candidate's position and axis, and `statuses` (arms, N) the `PoseStatus` of its
    best grasp.
    """

    scene: CollisionScene
    object_poses: np.ndarray
    statuses: np.ndarray

    @classmethod
    def from_candidates(cls, scene: CollisionScene, candidates: CandidatePoses, rng: np.random.Generator) -> PlanSurvey:
        """Sample up to `MAX_SURVEY_POSES` of `candidates`."""
        indices = np.sort(rng.permutation(len(candidates.T_base_hand))[:MAX_SURVEY_POSES])
        statuses = np.where(candidates.reachable, PoseStatus.KEPT, candidates.statuses.max(axis=2))
        poses = candidates.T_base_hand[indices, 0]
        return cls(scene, np.stack([poses[:, :3, 3], poses[:, :3, 2]], axis=1).round(4), statuses[:, indices])

    def write(self, output_directory: OutputDirectory) -> None:
        """Write `survey.json`."""
        record = {"format": FORMAT, "scene": asdict(self.scene), "tubes": self.object_poses, "verdicts": self.statuses}
        values = to_jsonable_python(record, fallback=lambda array: array.tolist())
        output_directory.write_json(SURVEY_FILE_NAME, values, indent=None)

    @classmethod
    def load(cls, directory: Path) -> PlanSurvey:
        """Read `survey.json` from the directory of a `plan` stage."""
        record = read_json(directory / SURVEY_FILE_NAME)
        check_format_version(record, FORMAT, directory / SURVEY_FILE_NAME)
        return cls(_parse_scene(record["scene"]), np.array(record["tubes"]), np.array(record["verdicts"]))


def _parse_scene(values: dict[str, Any]) -> CollisionScene:
    return CollisionScene(
        chains=[KinematicChain(**_convert_lists_to_arrays(chain)) for chain in values["chains"]],
        solids=[_parse_solid(solid) for solid in values["solids"]],
        clearance=values["clearance"],
        held=[_parse_solid(solid) for solid in values["held"]],
        sights=[
            VisibilityConstraint(
                _parse_solid(sight["target"]), np.array(sight["viewpoint"]), PoseStatus(sight["verdict"])
            )
            for sight in values["sights"]
        ],
    )


def _parse_solid(values: dict[str, Any]) -> ConvexSolid:
    return ConvexSolid(**_convert_lists_to_arrays(values))


def _convert_lists_to_arrays(values: dict[str, Any]) -> dict[str, Any]:
    return {key: np.array(value) if isinstance(value, list) else value for key, value in values.items()}
