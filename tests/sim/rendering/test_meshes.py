import re

import numpy as np
import pytest
import trimesh
from inhand.shared.commands.launch import configure, execute
from inhand.shared.errors import InputError
from inhand.shared.synthesis.render_settings import RenderSettings
from inhand.sim.rendering.labels import compute_labels
from inhand.sim.rendering.meshes import read_models
from support.mesh_files import RED, encode_texture, write_file, write_obj
from support.parts import make_bottle
from support.rendering import TOP_VIEW, decode_full_mask, render_surfaces

BLUE_CHANNEL = 2


def read_object(source, class_name, **settings):
    """Return the one model of `class_name` in `source`."""
    (model,) = read_models(source, RenderSettings(**settings)).models[class_name]
    return model.scene_object


@pytest.mark.parametrize(("suffix", "scale", "unit"), [("glb", 0.001, None), ("obj", 1, None), ("obj", 0.1, "cm")])
def test_read_models_labels_named_part_where_its_colour_shows(tmp_path, suffix, scale, unit):
    path = tmp_path / f"bottle.{suffix}"
    make_bottle(scale).export(path)
    bottle = read_object(path, "bottle", unit=unit, parts=["cap"], up="x")
    red, green, _ = np.moveaxis(render_surfaces(bottle.surfaces).astype(int), 2, 0)
    bottle_label, cap_label = compute_labels([bottle], TOP_VIEW, masks=True)
    assert (bottle_label.name, cap_label.name) == ("bottle", "bottle_cap")
    assert (decode_full_mask(cap_label) ^ (red > green + 50)).sum() <= 2
    assert (decode_full_mask(bottle_label) ^ (red + green > 50)).sum() <= 2


def test_read_models_keeps_texture_orientation(parts_directory):
    image = render_surfaces(read_object(parts_directory / "carton", "v1").surfaces)
    assert image[65, 100].argmax() == BLUE_CHANNEL
    assert image[85, 100].argmin() == BLUE_CHANNEL  # yellow


def test_read_models_smooths_normals_except_across_creases(tmp_path):
    trimesh.creation.annulus(2, 30, 1, sections=64).export(tmp_path / "disc.stl")
    (surface,) = read_object(tmp_path, "disc").surfaces
    is_flat = np.ptp(surface.corners[..., 2], axis=1) < 1e-9
    assert np.abs(surface.normals[is_flat, :, 2]) == pytest.approx(1)
    radial = surface.corners[~is_flat] * (1, 1, 0)
    projections = np.abs((surface.normals[~is_flat] * radial).sum(axis=2))
    assert projections == pytest.approx(np.linalg.norm(radial, axis=2), rel=2e-4)


def test_read_models_decimates_without_changing_outline(tmp_path):
    trimesh.creation.icosphere(6, 20).export(tmp_path / "ball.stl")
    outline = read_object(tmp_path, "ball").outline
    assert len(outline) < 45_000
    assert np.abs(np.linalg.norm(outline, axis=2) - 0.5).max() <= 0.002


def test_read_models_lists_each_unused_file(tmp_path):
    write_obj(tmp_path / "box.obj")
    write_file(tmp_path / "box.mtl", "newmtl paint\nmap_Kd red.png")
    unused_names = ("notes.txt", "nut/nut.SLDPRT", "unused.png")
    for name in ("red.png", *unused_names):
        write_file(tmp_path / name, encode_texture(RED))
    skipped = read_models(tmp_path, RenderSettings()).skipped
    assert [entry["file"] for entry in skipped] == [str(tmp_path / name) for name in unused_names]


@pytest.mark.parametrize("content", [b"", b"solid a\nendsolid a\n", bytes(range(256))])
def test_read_models_names_file_without_triangles(tmp_path, content):
    (tmp_path / "a.stl").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.stl has no triangles"):
        read_models(tmp_path, RenderSettings())


@pytest.mark.parametrize("class_name", ["block", "608 Grün v1.2"])
def test_mixed_units_error_suggests_override_that_corrects_class(tmp_path, class_name):
    directory = tmp_path / "cad"
    directory.mkdir()
    trimesh.creation.box((2, 1, 1)).export(directory / f"{class_name}.stl")
    trimesh.creation.box((50.8, 25.4, 25.4)).export(directory / "metric.stl")
    overrides = [f"meshes={directory}", f"out={tmp_path / 'out'}"]
    with pytest.raises(InputError, match="different units") as error:
        execute("render", overrides)
    suggested_override = re.search(r"render\.units\.\S+=in", str(error.value))[0]
    settings = configure("render", [*overrides, suggested_override]).rendering.render
    models = read_models(directory, settings).models
    assert models[class_name][0].length == pytest.approx(models["metric"][0].length)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("unit=m", r"bracket\.STL is 6e\+04 mm long if its unit is m"),
        ("render.parts=[lid]", "no mesh has an object, group or material called lid"),
        ("render.units.nuts=in", "did you mean nut"),
        ("render.colours.nuts=red", "did you mean nut"),
    ],
)
def test_render_names_invalid_override(parts_directory, tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        execute("render", [f"meshes={parts_directory}", override, f"out={tmp_path}"])
