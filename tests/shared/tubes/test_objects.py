import pytest
import trimesh
from inhand.shared.errors import InputError
from support.mesh_files import write_step
from support.truth import load_setup

VALID_YAML = """tubes:
  grün 5 ml:
    diameter_mm: 13
    length_mm: 75
    cap: {diameter_mm: 15.5, height_mm: 14, colour: green}
"""


def load_objects(directory, content):
    path = directory / "tubes.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_setup(f"objects={path}").objects


@pytest.mark.parametrize(
    "content",
    [
        VALID_YAML,
        VALID_YAML.encode("utf-8-sig"),
        VALID_YAML.encode("utf-16"),
        VALID_YAML.replace("\n", "\r\n"),
        "---\n" + VALID_YAML.replace("13", "013").replace("75", "'75'"),
        VALID_YAML.replace("green", "'#008000'").replace("75", "7.5e1"),
        VALID_YAML.replace("green", "[0, 128, 0]").replace("diameter_mm: 13", "<<: {diameter_mm: 13}"),
    ],
)
def test_objects_file_parses_equally_in_any_encoding_and_notation(tmp_path, content):
    ((name, tube),) = load_objects(tmp_path, content).tubes.items()
    assert (name, tube.diameter_mm, tube.length_mm) == ("grün 5 ml", 13, 75)
    assert (tube.cap.diameter_mm, tube.cap.colour) == (15.5, (0, 128, 0))


@pytest.mark.parametrize("name", ["no", "1.10", "007", "${oc.env:HOME}", "<b>"])
def test_objects_file_keeps_class_names_verbatim(tmp_path, name):
    assert list(load_objects(tmp_path, VALID_YAML.replace("grün 5 ml", name)).tubes) == [name]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VALID_YAML.replace("length_mm", "lenght_mm"), "did you mean length_mm"),
        (VALID_YAML.replace("13", "0.013"), "diameter_mm: Input should be greater"),
        (VALID_YAML.replace("75", "75,5"), "length_mm: .* but got '75,5'"),
        (VALID_YAML.replace("15.5", "15,5"), "decimal comma"),
        (VALID_YAML.replace("    length_mm: 75\n", ""), "length_mm: this key is required"),
        (VALID_YAML + VALID_YAML.removeprefix("tubes:\n"), "line 6 repeats the key grün 5 ml"),
        (VALID_YAML.replace("grün 5 ml", "../up"), "names a directory"),
        (VALID_YAML.replace("    ", "\t"), "no tabs"),
        (VALID_YAML.replace("_mm: ", "_mm:\xa0", 1), "non-breaking"),
        (VALID_YAML.replace("green}", "#008000\n    }"), "in quotes"),
        (VALID_YAML.encode("cp1252"), "UTF-8"),
        (VALID_YAML + "rack: {columns: 12}", "12 holes at 18.5 mm do not fit"),
        ("", "must hold"),
        pytest.param("a: " + "[" * 5000, "not valid YAML", id="deep-nesting"),
        ("a: &a [*a]", "levels"),
    ],
)
def test_objects_file_error_names_the_fault(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load_objects(tmp_path, content)


def test_tube_mesh_in_the_wrong_unit_is_rejected(tmp_path):
    trimesh.creation.cylinder(0.006, 0.08).export(tmp_path / "tube.stl")
    with pytest.raises(InputError, match="set mesh_unit"):
        load_objects(tmp_path, "tubes: {a: {mesh: tube.stl, cap: {height_mm: 10}}}")


@pytest.mark.parametrize(
    "write_mesh",
    [
        lambda directory, mesh: write_step(directory / "tube.STEP", "in", mesh=mesh.apply_scale(1 / 25.4)),
        lambda directory, mesh: mesh.export(directory / "tube.3mf"),
        lambda directory, mesh: mesh.apply_scale(0.001).export(directory / "tube.glb"),
    ],
    ids=["step", "3mf", "glb"],
)
def test_tube_mesh_is_measured_in_the_unit_of_its_file(tmp_path, write_mesh):
    write_mesh(tmp_path, trimesh.creation.cylinder(6, 80, sections=8))
    (path,) = tmp_path.iterdir()
    objects = load_objects(tmp_path, f"tubes: {{a: {{mesh: {path.name}, mesh_unit: cm, cap: {{height_mm: 10}}}}}}")
    assert (objects.tubes["a"].diameter_mm, objects.tubes["a"].length_mm) == (12, 80)
