"""Tubes and racks as users describe them: by datasheet dimensions, or by a mesh."""

import re
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from ..datasets.records import normalize_class_name
from ..errors import InputError
from ..imaging.colour_type import Colour
from ..runtime.settings import MM, NonNegative, Settings, UnitInterval, UserPath
from ..runtime.units import METRES_PER_UNIT, LengthUnit

if TYPE_CHECKING:
    import trimesh

MIN_MESH_LENGTH = 0.005
MAX_MESH_LENGTH = 0.5
MIN_LENGTH_DIFFERENCE_MM = 5  # between tube types that share a cap, for their heights to tell them apart
MIN_GRIP_LENGTH_MM = 30
_RIM_TOLERANCE_MM = 0.5  # a mesh's vertices this far below the cap's lower rim still belong to the cap
_CLASS_NAME_PATTERN = re.compile(r"[^._/\\\x00-\x1f][^/\\\x00-\x1f]{0,59}")

# The lower bound catches a length that was typed in metres.
LengthMm = Annotated[float, Field(ge=1, le=500)]


def load_mesh(path: Path, unit: LengthUnit) -> trimesh.Trimesh:
    """Load a mesh in metres, centred on the z axis and standing on z = 0.

    A unit that the file states overrides `unit`. Raises `InputError` unless the mesh is 5 to 500 mm long.
    """
    import trimesh

    from ..meshes.loader import read_mesh_file

    file = read_mesh_file(path)
    if file.unit_source == "convention" and file.extents.max() < MAX_MESH_LENGTH:
        unit = "m"
    scale = file.get_scale(unit)
    length = file.extents.max() * scale
    if not MIN_MESH_LENGTH < length < MAX_MESH_LENGTH:
        remedy = "; it must be 5 to 500 mm" if file.unit_source == "file" else f" if its unit is {unit}; set mesh_unit"
        raise InputError(f"{path} is {length / MM:.4g} mm long{remedy}")
    origin = np.append(file.bounds.mean(axis=0)[:2], file.bounds[0, 2])
    vertices, faces = trimesh.util.append_faces(
        [piece.vertices for piece in file.pieces], [piece.faces for piece in file.pieces]
    )
    return trimesh.Trimesh((vertices - origin) * scale, faces)


def _load_named_mesh(values: Any) -> trimesh.Trimesh | None:
    """Load the `mesh` of unvalidated settings. Returns None if they name none, or an unknown `mesh_unit`."""
    if not isinstance(values, dict) or not values.get("mesh"):
        return None
    unit = values.get("mesh_unit", "mm")
    return load_mesh(Path(str(values["mesh"])).expanduser(), unit) if str(unit) in METRES_PER_UNIT else None


class Inlay(Settings):
    """A ring or disc of another colour on top of a cap."""

    colour: Colour
    """Its colour: a CSS name, a quoted `"#rrggbb"`, or `[red, green, blue]` from 0 to 255."""
    outer_mm: LengthMm
    """Its outer diameter, in millimetres."""
    inner_mm: NonNegative = 0
    """Its inner diameter, in millimetres. 0 makes it a disc."""

    @model_validator(mode="after")
    def _check_diameters(self) -> Self:
        if self.inner_mm >= self.outer_mm:
            raise ValueError(f"inner_mm ({self.inner_mm:g}) must be less than outer_mm ({self.outer_mm:g})")
        return self


class Cap(Settings):
    """A tube's cap, which is the part that is detected."""

    diameter_mm: LengthMm
    """The cap's diameter, in millimetres."""
    height_mm: LengthMm
    """The cap's height, in millimetres. With a mesh, it says how much of the top is the cap."""
    colour: Colour = (235, 235, 230)
    """Its colour: a CSS name, a quoted `"#rrggbb"`, or `[red, green, blue]` from 0 to 255. Tube types with equal caps
    are detected as one class only if it is given."""
    gloss: UnitInterval = 0.3
    """How glossy the twin draws it, from 0 to 1."""
    ribs: Annotated[int, Field(ge=0, le=120)] = 0
    """The number of grooves around its side."""
    recess_diameter_mm: NonNegative = 0
    """The diameter of a round well in its top, in millimetres. 0 means that there is none."""
    recess_depth_mm: NonNegative = 2
    """The depth of that well, in millimetres."""
    ring: Inlay | None = None
    """A ring of another colour on its top."""

    @model_validator(mode="after")
    def _check_details_fit(self) -> Self:
        widest_mm = max(self.recess_diameter_mm, self.ring.outer_mm if self.ring else 0)
        if widest_mm > self.diameter_mm - 1:
            raise ValueError(
                f"a ring or recess ({widest_mm:g} mm) must be at least 1 mm narrower than diameter_mm "
                f"({self.diameter_mm:g})"
            )
        return self


class Tube(Settings):
    """One type of tube."""

    diameter_mm: LengthMm
    """The diameter of the body, in millimetres."""
    length_mm: LengthMm
    """The length including the cap, in millimetres. At least 30 mm must remain below the cap for the fingers."""
    cap: Cap
    """The cap."""
    clear: bool = True
    """Whether the body is transparent."""
    max_covered: UnitInterval | None = None
    """The fraction of this cap that others may cover with `synth=rack`; 0.15 if unset. Raise it for short tubes."""
    mesh: UserPath | None = None
    """A mesh file that supplies the diameters and the length. It must stand along z, with the cap on top."""
    mesh_unit: LengthUnit = "mm"
    """The unit of `mesh`, if its file states none."""

    @model_validator(mode="before")
    @classmethod
    def _fill_sizes_from_mesh(cls, values: Any) -> Any:
        if (mesh := _load_named_mesh(values)) is None:
            return values
        cap = values.get("cap")
        if not isinstance(cap, dict) or not cap.get("height_mm"):
            raise ValueError("with a mesh, cap.height_mm must say how much of its top is the cap")
        if mesh.extents.argmax() != 2:
            raise ValueError(f"{values['mesh']} lies on its side; export it standing along z, cap up")
        radii_mm = np.hypot(*mesh.vertices[:, :2].T) * 1000
        heights_mm = mesh.vertices[:, 2] * 1000
        is_cap = heights_mm >= heights_mm.max() - float(cap["height_mm"]) - _RIM_TOLERANCE_MM
        return {
            **values,
            "diameter_mm": round(2 * radii_mm[~is_cap].max(initial=0.5), 2),
            "length_mm": round(heights_mm.max(), 2),
            "cap": {**cap, "diameter_mm": round(2 * radii_mm[is_cap].max(), 2)},
        }

    @model_validator(mode="after")
    def _check_grip_length(self) -> Self:
        if self.length_mm - self.cap.height_mm < MIN_GRIP_LENGTH_MM:
            raise ValueError(
                f"length_mm ({self.length_mm:g}) must leave at least {MIN_GRIP_LENGTH_MM} mm below the cap for the "
                "fingers"
            )
        return self


class Rack(Settings):
    """The rack: a grid of holes, or a mesh."""

    size_mm: tuple[LengthMm, LengthMm, LengthMm] = (191, 97, 58)
    """Its length, width and height, in millimetres. It must be at least 25 mm tall for the fingers to push it."""
    columns: Annotated[int, Field(ge=1, le=30)] = 10
    """The number of holes along its length."""
    rows: Annotated[int, Field(ge=1, le=30)] = 5
    """The number of holes along its width."""
    pitch_mm: tuple[LengthMm, LengthMm] = (18.5, 18)
    """The distance between the centres of holes, along its length and its width, in millimetres."""
    opening_mm: tuple[LengthMm, LengthMm] = (16.5, 17)
    """The size of each hole, along its length and its width, in millimetres."""
    floor_mm: Annotated[float, Field(ge=0.5)] = 3
    """How far above the table its tubes stand, in millimetres."""
    colour: Colour = (70, 70, 75)
    """The colour in which the twin draws it."""
    mesh: UserPath | None = None
    """A mesh file that supplies the size and the holes. It must stand along z, with the holes on top."""
    mesh_unit: LengthUnit = "mm"
    """The unit of `mesh`, if its file states none."""

    @model_validator(mode="before")
    @classmethod
    def _fill_size_from_mesh(cls, values: Any) -> Any:
        mesh = _load_named_mesh(values)
        return values if mesh is None else {**values, "size_mm": np.round(mesh.extents * 1000, 2).tolist()}

    @model_validator(mode="after")
    def _check_holes_fit(self) -> Self:
        if self.floor_mm >= self.size_mm[2]:
            raise ValueError(f"floor_mm ({self.floor_mm:g}) must be less than the rack's height ({self.size_mm[2]:g})")
        if self.mesh:
            return self
        for axis, count in enumerate((self.columns, self.rows)):
            pitch = self.pitch_mm[axis]
            opening = self.opening_mm[axis]
            if opening >= pitch:
                raise ValueError(f"opening_mm ({opening:g}) must be less than pitch_mm ({pitch:g})")
            if (count - 1) * pitch + opening >= self.size_mm[axis]:
                raise ValueError(f"{count} holes at {pitch:g} mm do not fit in size_mm ({self.size_mm[axis]:g})")
        return self

    @property
    def hole_centres(self) -> list[tuple[float, float]] | None:
        """The (x, y) of each hole in metres from the rack's centre, or None if a mesh defines the holes."""
        if self.mesh:
            return None
        x, y = (
            (np.arange(count) - (count - 1) / 2) * pitch * MM
            for count, pitch in zip((self.columns, self.rows), self.pitch_mm, strict=True)
        )
        return list(product(x.tolist(), y.tolist()))


class Labware(Settings):
    """The content of an objects file: the tube types and their rack."""

    tubes: Annotated[dict[str, Tube], Field(min_length=1, max_length=100)]
    """Up to 100 tube types, by class name. A name has up to 60 characters, no slash, and no leading `.` or `_`."""
    rack: Rack = Rack()
    """The rack."""

    @property
    def shared_cap_classes(self) -> dict[str, str]:
        """For each tube type that shares its cap with others, the name of the class in which they are all detected.

        Types share a cap if their `cap` settings are equal, with `colour` given, and their lengths differ enough.
        """
        coloured = {name: tube for name, tube in self.tubes.items() if "colour" in tube.cap.model_fields_set}
        classes = {}
        for name, tube in coloured.items():
            group = [other for other in coloured if coloured[other].cap == tube.cap]
            length_steps = np.diff(sorted(coloured[member].length_mm for member in group))
            if len(group) > 1 and length_steps.min() >= MIN_LENGTH_DIFFERENCE_MM:
                classes[name] = " or ".join(group)
        return classes

    @field_validator("tubes")
    @classmethod
    def _normalize_class_names(cls, tubes: dict[str, Tube]) -> dict[str, Tube]:
        for name in tubes:
            if not _CLASS_NAME_PATTERN.fullmatch(name):
                raise ValueError(f"{name!r} names a directory: use up to 60 characters, no slash, and no . or _ first")
        return dict(sorted((normalize_class_name(name), tube) for name, tube in tubes.items()))
