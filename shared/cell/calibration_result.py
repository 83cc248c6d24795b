"""The result of `inhand calibrate`, and its file."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from ..errors import InputError
from ..runtime.filesystem import check_format_version, read_json
from ..runtime.settings import NonNegative, Settings, parse_settings

FORMAT = 1
CALIBRATION_FILE_NAME = "calibration.json"
_ORTHONORMALITY_TOLERANCE = 2e-3  # admits a matrix that was rounded to three decimals


def validate_rigid_transform(rows: list[list[float]]) -> list[list[float]]:
    """Return the 4×4 `rows` unchanged, or raise `ValueError` if they are not a rigid transform."""
    T = np.array(rows)
    rotation = T[:3, :3]
    is_orthonormal = np.allclose(rotation @ rotation.T, np.eye(3), atol=_ORTHONORMALITY_TOLERANCE)
    if not (is_orthonormal and np.linalg.det(rotation) > 0 and np.allclose(T[3], (0, 0, 0, 1))):
        raise ValueError("it is no pose: expected a rotation matrix and a translation, above the row 0 0 0 1")
    return rows


MatrixRow = Annotated[list[float], Field(min_length=4, max_length=4)]
TransformMatrix = Annotated[
    list[MatrixRow], Field(min_length=4, max_length=4), AfterValidator(validate_rigid_transform)
]


class CalibrationResult(Settings):
    """The content of `calibration.json`."""

    format: int = FORMAT
    """The version of the file's format."""
    T_base_cam: TransformMatrix
    """The camera's pose in the robot's base frame, in metres."""
    mounts: dict[str, TransformMatrix] = {}
    """For each arm, the transform from its pose in the URDF to its measured pose, in the base frame."""
    held_out_mm: NonNegative
    """The error on views that the fit did not use, in millimetres."""
    rendered: bool = False
    """Whether it was measured on a twin's frames."""

    @classmethod
    def load(cls, path: Path) -> CalibrationResult:
        """Read the directory that `calibrate` wrote, or the file in it. Raises `InputError` if there is none."""
        file = path / CALIBRATION_FILE_NAME if path.is_dir() else path
        if not file.is_file():
            raise InputError(f"{path} holds no calibration; give the directory that `inhand calibrate` wrote")
        record = read_json(file)
        check_format_version(record, FORMAT, file)
        return parse_settings(cls, record, str(file))
