"""Choosing the units of a set of mesh files, and detecting that they were exported in different ones."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..runtime.settings import MM
from ..runtime.units import METRES_PER_UNIT, LengthUnit
from .loader import MeshFile

MIN_LENGTH = 0.5 * MM
MAX_LENGTH = 30.0
MAX_CONVENTIONAL_LENGTH = 3.0  # metres; a longer glTF or COLLADA model is taken to be in the default unit, if given
SAME_SHAPE_TOLERANCE = 0.005
MIN_PART_MM = 4  # an M2 nut is larger
MIN_SHEET_MM = 0.25
INCH_MM = 25.4


@dataclass(frozen=True, eq=False)
class SizedMesh:
    """A mesh file with its length unit.

    `unit` is None if the file declares its own. It `is_assumed` unless the file or `render.units` gives it.
    """

    class_name: str
    file: MeshFile
    unit: LengthUnit | None
    is_assumed: bool

    @property
    def scale(self) -> float:
        """The metres per stored value."""
        return METRES_PER_UNIT[self.unit] if self.unit else 1.0

    @property
    def extents_mm(self) -> np.ndarray:
        """The sides of the bounding box, in descending order."""
        return np.sort(self.file.extents)[::-1] * self.scale / MM

    @property
    def unit_key(self) -> str:
        """The config key that sets the unit of this class."""
        return f"render.units.{format_class_key(self.class_name)}"

    def describe_length(self) -> str:
        """Return a clause about the longest side, for an error message."""
        condition = f" if its unit is {self.unit}" if self.unit else ""
        return f"{self.file.path} is {self.extents_mm[0]:.4g} mm long{condition}"


def format_class_key(name: str) -> str:
    """Return the class `name` as it is written in a key on the command line: `M3_screw` for "M3 screw"."""
    key = re.sub(r"[^\w-]", "_", name).encode("ascii", "backslashreplace").decode().replace("\\", "")
    return key if key[:1].isalpha() else f"_{key}"


def assign_units(
    files: Sequence[tuple[str, MeshFile]], default_unit: LengthUnit | None, class_units: dict[str, LengthUnit]
) -> list[SizedMesh]:
    """Choose a unit for each (class name, file) pair: the file's own, that in `class_units`, or `default_unit`.

    Raises `InputError` if a length is implausible or the units seem mixed.
    """
    conventional_lengths = [file.extents.max() for _, file in files if file.unit_source == "convention"]
    is_metres = max(conventional_lengths, default=0) <= MAX_CONVENTIONAL_LENGTH
    defaults: dict[str, LengthUnit] = {
        "none": default_unit or "mm",
        "convention": "m" if is_metres else default_unit or "m",
    }
    meshes = [
        SizedMesh(name, file, None, is_assumed=False)
        if file.unit_source == "file"
        else SizedMesh(name, file, class_units.get(name, defaults[file.unit_source]), name not in class_units)
        for name, file in files
    ]
    for mesh in meshes:
        if not MIN_LENGTH < mesh.extents_mm[0] * MM < MAX_LENGTH:
            remedy = f"set render.unit, or {mesh.unit_key}" if mesh.unit else "export it at true size"
            raise InputError(f"{mesh.describe_length()}, outside {MIN_LENGTH / MM:g} mm to {MAX_LENGTH:g} m; {remedy}")
    _check_mixed_units(meshes)
    return meshes


def _check_mixed_units(meshes: list[SizedMesh]) -> None:
    extents = np.array([mesh.extents_mm for mesh in meshes])
    longest = meshes[extents[:, 0].argmax()]
    # The shortest comes first: of two copies of a shape, it is more often the one in the wrong unit.
    for mesh in sorted((mesh for mesh in meshes if mesh.is_assumed), key=lambda mesh: mesh.extents_mm[0]):
        if match := _find_rescaled_copy(mesh, extents):
            raise _make_mixed_units_error(mesh, meshes[match[0]], match[1])
        if mesh.unit == "mm" and _is_probably_inches(mesh.extents_mm, longest.extents_mm[0]):
            raise _make_mixed_units_error(mesh, longest, "in")
        if mesh.unit != "mm" and _is_probably_millimetres(mesh, np.delete(extents[:, 0], meshes.index(mesh))):
            raise _make_mixed_units_error(mesh, meshes[extents[:, 0].argmin()], "mm")


def _find_rescaled_copy(mesh: SizedMesh, extents_mm: np.ndarray) -> tuple[int, LengthUnit] | None:
    """Return the row of `extents_mm` that `mesh` would match on all three axes in another unit, and that unit."""
    is_isotropic = np.allclose(mesh.extents_mm, mesh.extents_mm[0], rtol=0.05)
    for unit, metres in METRES_PER_UNIT.items():
        factor = metres / mesh.scale
        # Balls and cubes are made in sizes such as 5 and 50 mm, or 10 mm and 1 inch.
        if unit == mesh.unit or (is_isotropic and 1 / 11 < factor < 11):
            continue
        if (matches := np.isclose(extents_mm, mesh.extents_mm * factor, rtol=SAME_SHAPE_TOLERANCE).all(axis=1)).any():
            return int(matches.argmax()), unit
    return None


def _is_probably_inches(extents_mm: np.ndarray, longest_mm: float) -> bool:
    """Whether inches would bring a part nearer to the longest, and its sizes are unlikely in millimetres."""
    ratio = longest_mm / extents_mm[0]
    is_round_in_mm = _are_multiples(extents_mm, 0.05)
    # Sizes such as 1.375, or such as 2.3622, which is 60 mm.
    is_round_in_inches = _are_multiples(extents_mm, 1 / 16) or _are_multiples(extents_mm * INCH_MM, 1)
    is_tiny = extents_mm[0] < MIN_PART_MM or 0 < extents_mm[2] <= MIN_SHEET_MM
    return (ratio > INCH_MM**0.5 and is_round_in_inches and not is_round_in_mm) or (ratio > INCH_MM / 2 and is_tiny)


def _is_probably_millimetres(mesh: SizedMesh, other_lengths_mm: np.ndarray) -> bool:
    """Whether a part is over a metre long, and so much longer than all others that the factor may be the unit's."""
    length_mm = mesh.extents_mm[0]
    return len(other_lengths_mm) > 0 and length_mm > max(1000, other_lengths_mm.max() * (mesh.scale / MM) ** 0.75)


def _are_multiples(values: np.ndarray, step: float) -> bool:
    return bool(np.allclose(values / step, np.rint(values / step), rtol=0, atol=0.01))


def _make_mixed_units_error(suspect: SizedMesh, other: SizedMesh, likely_unit: LengthUnit) -> InputError:
    key = suspect.unit_key
    length_mm = suspect.file.extents.max() * METRES_PER_UNIT[likely_unit] / MM
    remedy = (
        "Export all files of a class in one unit"
        if suspect.class_name == other.class_name and other.unit
        else f"Set {key}={likely_unit} to make it {length_mm:.4g} mm long"
    )
    return InputError(
        f"The meshes seem to be in different units: {suspect.describe_length()}, and {other.describe_length()}. "
        f"{remedy}, or set {key}={suspect.unit} to confirm its size"
    )
