from pathlib import Path

import numpy as np
import pytest
from inhand.shared.errors import InputError
from inhand.shared.meshes.loader import MeshFile
from inhand.shared.meshes.units import assign_units

BRACKET = (80, 40, 30)


def make_mesh_file(name, extents, unit_source="none"):
    """Return the (class name, file) pair of a mesh with these `extents`."""
    return name, MeshFile(Path(name), [], np.array([(0, 0, 0), extents], float), unit_source, set(), [])


def get_lengths_mm(files, default_unit=None, **class_units):
    return [mesh.extents_mm[0] for mesh in assign_units(files, default_unit, class_units)]


@pytest.mark.parametrize(
    "extents",
    [
        (13, 5.5, 5.5),
        (6.35, 5.5, 2.4),
        (7, 7, 0.5),
        (4.62, 4, 1.6),
        (5, 5, 0.3),
        (5, 5, 5),
        (40, 20, 15),
        (900, 20, 20),
    ],
    ids=["M3 screw", "M3 nut", "M3 washer", "M2 nut", "M2 washer", "ball", "half scale", "profile"],
)
def test_assign_units_accepts_small_part_beside_bracket(extents):
    files = [make_mesh_file("part", extents), make_mesh_file("bracket", BRACKET), make_mesh_file("ball", (50, 50, 50))]
    assert get_lengths_mm(files) == pytest.approx([extents[0], 80, 50])


@pytest.mark.parametrize(
    ("extents", "unit"),
    [
        (np.divide(BRACKET, 25.4), "in"),
        (np.divide(BRACKET, 10), "cm"),
        ((2, 1, 1), "in"),
        ((5, 2.5, 1.375), "in"),
        ((6, 4, 0.25), "in"),
        (np.divide((150, 62, 18), 25.4), "in"),
    ],
)
def test_assign_units_refuses_mixed_units_with_remedy(extents, unit):
    with pytest.raises(
        InputError, match=rf"part is {extents[0]:.4g} mm.*bracket is 80 mm.*render\.units\.part={unit} "
    ):
        get_lengths_mm([make_mesh_file("bracket", BRACKET), make_mesh_file("part", extents)])


@pytest.mark.parametrize(("unit", "expected_mm"), [("in", 50.8), ("mm", 2)])
def test_class_unit_overrides_mixed_units_check(unit, expected_mm):
    files = [make_mesh_file("small", (2, 1, 1)), make_mesh_file("large", (50.8, 25.4, 25.4))]
    assert get_lengths_mm(files, small=unit) == pytest.approx([expected_mm, 50.8])


def test_assign_units_refuses_gltf_in_millimetres_beside_stl():
    with pytest.raises(InputError, match=r"render\.units\.nut=mm "):
        get_lengths_mm([make_mesh_file("nut", (19, 17, 8), "convention"), make_mesh_file("bracket", BRACKET)])


def test_default_unit_rescales_only_files_without_one():
    files = [make_mesh_file(source, (0.1, 0.03, 0.02), source) for source in ("file", "convention")]
    assert get_lengths_mm([*files, make_mesh_file("stl", (3, 2, 1))], "in") == pytest.approx([100, 100, 76.2])


def test_default_unit_applies_to_gltf_that_cannot_be_in_metres():
    files = [make_mesh_file("a", BRACKET, "convention"), make_mesh_file("b", (20, 2, 2), "convention")]
    assert get_lengths_mm(files, "mm") == pytest.approx([80, 20])
