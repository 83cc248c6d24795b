from collections import Counter

import numpy as np
import pytest
import trimesh
from inhand.shared.errors import InputError
from inhand.shared.meshes.loader import read_mesh_file
from support.mesh_files import (
    BLUE,
    BOX,
    GREEN,
    RED,
    StepWriter,
    encode_texture,
    format_3mf_model,
    format_3mf_object,
    write_3mf,
    write_collada,
    write_file,
    write_gltf,
    write_obj,
    write_ply,
    write_step,
)
from support.truth import find_real_data

TEXTURED = {"baseColorTexture": {"index": 0}}


def count_colours(file):
    """Count the triangles by the 8-bit sRGB of their first corner, or by None."""
    counts = Counter()
    for piece in file.pieces:
        if piece.colours is None and piece.texture is None:
            counts[None] += len(piece.faces)
            continue
        rgb = (255 if piece.texture is None else piece.texture[0, 0]) * (1 if piece.colours is None else piece.colours)
        counts.update(map(tuple, np.rint(np.broadcast_to(rgb, (len(piece.faces), 3, 3))[:, 0]).astype(int).tolist()))
    return counts


def write_textured_obj(directory, reference):
    write_file(directory / "box.mtl", f"newmtl paint\nKd 0.8 0.8 0.8\nmap_Kd {reference}\n")
    return write_obj(directory / "box.obj")


TEXTURED_WRITERS = {
    "obj": write_textured_obj,
    "gltf": lambda directory, reference: write_gltf(directory / "box.gltf", TEXTURED, reference),
    "ply": lambda directory, reference: write_ply(directory / "box.ply", reference),
    "dae": lambda directory, reference: write_collada(directory / "box.dae", reference),
}


@pytest.mark.parametrize("suffix", TEXTURED_WRITERS)
@pytest.mark.parametrize(
    ("reference", "stored_path"),
    [
        ("red paint.png", "red paint.png"),
        ("red%20paint.png", "red paint.png"),
        (r"skins\red.png", "skins/red.png"),
        (r"C:\Users\Ann Lee\skins\red.png", "skins/red.png"),
        ("file:///C:/models/red.png", "red.png"),
        ("/home/nobody/red.png", "Textures/red.png"),
        ("SKINS/Red.PNG", "skins/red.png"),
        ("../common/red.png", "../common/red.png"),
        ("grün.png", "gru\u0308n.png"),
    ],
)
def test_texture_reference_resolves(tmp_path, suffix, reference, stored_path):
    texture_path = write_file(tmp_path / "part" / stored_path, encode_texture(RED))
    file = read_mesh_file(TEXTURED_WRITERS[suffix](tmp_path / "part", reference))
    assert set(count_colours(file)) == {RED}
    assert file.skipped == []
    assert texture_path.resolve() in file.asset_paths


@pytest.mark.parametrize("suffix", TEXTURED_WRITERS)
@pytest.mark.parametrize(
    ("content", "reason"),
    [(None, "missing"), (encode_texture(RED, (99, 99))[:60], "decoded")],
    ids=["absent", "truncated"],
)
def test_unreadable_texture_is_reported_and_leaves_no_colour(tmp_path, suffix, content, reason):
    write_file(tmp_path / "other class/red.png", encode_texture(BLUE))
    if content:
        write_file(tmp_path / "red.png", content)
    file = read_mesh_file(TEXTURED_WRITERS[suffix](tmp_path, "red.png"))
    (entry,) = file.skipped
    assert entry["file"].endswith("red.png")
    assert reason in entry["reason"]
    assert set(count_colours(file)) == {None}


@pytest.mark.parametrize("options", ["-s 1 1 1", "-bm 0.5 -clamp on", "-o 0 -s 1 1 -mm 0 1", "-blendu off -t 0 0 0"])
def test_obj_texture_options_are_not_part_of_the_name(tmp_path, options):
    write_file(tmp_path / "2 red.png", encode_texture(RED))
    reference = f"{options} ./2 red.png"
    assert count_colours(read_mesh_file(write_textured_obj(tmp_path, reference))) == {RED: 12}


def test_obj_texture_scale_and_offset_apply(tmp_path):
    write_file(tmp_path / "red.png", encode_texture(RED))
    (piece,) = read_mesh_file(write_textured_obj(tmp_path, "-s 2 3 1 -o 0.5 0.25 0 red.png")).pieces
    assert piece.uv[0].tolist() == [[0.5, 0.25], [2.5, 0.25], [0.5, 3.25]]


@pytest.mark.parametrize("library", ["mtllib a.mtl b c.mtl", "# see mtllib\nmtllib A.MTL\r\nmtllib\t.\\b c.mtl"])
def test_obj_object_keeps_materials_from_several_libraries(tmp_path, library):
    write_file(tmp_path / "red.png", encode_texture(RED))
    write_file(tmp_path / "a.mtl", "\ufeffnewmtl red paint\r\n\tmap_Kd red.png\r\nnewmtl grey\r\nKd 0.2")
    write_file(tmp_path / "b c.mtl", "newmtl Blue\nKd 0 0 1")
    file = read_mesh_file(write_obj(tmp_path / "box.obj", library, ("red paint", "grey", "blue", "grey")))
    assert count_colours(file) == {RED: 3, (51, 51, 51): 6, (0, 0, 255): 3}
    assert file.skipped == []


def test_renamed_obj_finds_its_renamed_library(tmp_path):
    write_file(tmp_path / "box.mtl", "newmtl paint\nKd 1 0 0")
    assert count_colours(read_mesh_file(write_obj(tmp_path / "box.obj", "mtllib untitled.mtl"))) == {(255, 0, 0): 12}


@pytest.mark.parametrize(
    ("library", "expected"), [(None, "box.mtl"), ("newmtl other", "`paint`"), ("newmtl paint\nKd spectral a", "Kd")]
)
def test_obj_material_error_is_reported(tmp_path, library, expected):
    if library:
        write_file(tmp_path / "box.mtl", library)
    (entry,) = read_mesh_file(write_obj(tmp_path / "box.obj")).skipped
    assert expected in str(entry)


def test_ply_selects_a_texture_for_each_face(tmp_path):
    write_file(tmp_path / "a.png", encode_texture(RED))
    write_file(tmp_path / "b.png", encode_texture(BLUE))
    assert count_colours(read_mesh_file(write_ply(tmp_path / "box.ply", "a.png", "b.png"))) == {RED: 2, BLUE: 2}


@pytest.mark.parametrize("suffix", ["ply", "obj"])
def test_vertex_colours_are_kept(tmp_path, suffix):
    trimesh.Trimesh(BOX.vertices, BOX.faces, vertex_colors=GREEN).export(path := tmp_path / f"box.{suffix}")
    assert count_colours(read_mesh_file(path)) == {GREEN: 12}


def test_gltf_colour_is_converted_from_linear(tmp_path):
    path = write_gltf(tmp_path / "a.gltf", {"baseColorFactor": [0.2158605, 0.0030353, 1, 1]})
    assert count_colours(read_mesh_file(path)) == {(128, 10, 255): 1}


def test_gltf_texture_transform_applies(tmp_path):
    write_file(tmp_path / "red.png", encode_texture(RED))
    extensions = {"KHR_texture_transform": {"offset": [0.5, 0.25], "scale": [0.5, 0.5]}}
    path = write_gltf(tmp_path / "a.gltf", {"baseColorTexture": {"index": 0, "extensions": extensions}}, "red.png")
    assert read_mesh_file(path).pieces[0].uv[0].tolist() == [[0.5, 0.75], [1, 0.75], [0.5, 0.25]]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"buffers": [{"uri": "a.bin"}]}, "a.bin is missing"),
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "opt"),
    ],
)
def test_gltf_without_readable_geometry_names_the_cause(tmp_path, header, message):
    with pytest.raises(InputError, match=message):
        read_mesh_file(write_gltf(tmp_path / "a.gltf", {}, **header))


def test_draco_is_decoded(tmp_path):
    content = trimesh.exchange.gltf.export_glb(BOX.scene(), extension_draco=True)
    assert b"KHR_draco_mesh_compression" in content
    assert read_mesh_file(write_file(tmp_path / "a.glb", content)).extents == pytest.approx((6, 4, 2), abs=0.001)


def test_collada_unit_applies(tmp_path):
    assert read_mesh_file(write_collada(tmp_path / "a.DAE", "a.png")).extents.max() == pytest.approx(6 * 0.0254)


@pytest.mark.parametrize(
    ("name", "unit", "metres"), [("a.step", "mm", 1e-3), ("a.STP", "in", 0.0254), ("a.Step", "m", 1)]
)
def test_step_unit_applies(tmp_path, name, unit, metres):
    file = read_mesh_file(write_step(tmp_path / name, unit))
    assert file.extents * file.get_scale("cm") == pytest.approx(BOX.extents * metres)


@pytest.mark.parametrize(
    ("solid", "face", "expected"),
    [
        (None, None, {None: 12}),
        (RED, None, {RED: 12}),
        (RED, BLUE, {RED: 11, BLUE: 1}),
        (None, BLUE, {None: 11, BLUE: 1}),
    ],
)
def test_step_colours_are_those_in_the_file(tmp_path, solid, face, expected):
    path = write_step(tmp_path / "a.step", solid_colour=solid, first_face_colour=face)
    assert count_colours(read_mesh_file(path)) == expected


def test_step_assembly_positions_names_and_colours_its_parts(tmp_path):
    writer = StepWriter("in")
    body = writer.add_part("body", solid_colour=GREEN)
    cap = writer.add_part("cap", solid_colour=RED)
    writer.add_assembly(("body:1", body, (0, 0, 0)), ("cap:1", cap, (0, 0, 2)), ("cap:2", cap, (10, 0, 0)))
    file = read_mesh_file(writer.write_file(tmp_path / "a.step"))
    assert file.extents / 0.0254 == pytest.approx((16, 4, 4))
    assert count_colours(file) == {GREEN: 12, RED: 24}
    assert {piece.names[1] for piece in file.pieces} == {"body:1", "cap:1", "cap:2"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("END-ISO-10303-21;", "", "not a complete STEP"), ("DATA;", "DATA;#999=DOCUMENT_FILE('cap.stp');", "cap.stp")],
)
def test_incomplete_step_names_the_cause(tmp_path, old, new, message):
    path = write_step(tmp_path / "a.step")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_mesh_file(path)


@pytest.mark.parametrize(("unit", "metres"), [("micron", 1e-6), ("centimeter", 0.01), ("inch", 0.0254), ("meter", 1)])
def test_3mf_unit_applies(tmp_path, unit, metres):
    file = read_mesh_file(write_3mf(tmp_path / "a.3MF", format_3mf_model(format_3mf_object('id="1"'), unit=unit)))
    assert file.extents * file.get_scale("in") == pytest.approx(BOX.extents * metres)


def test_3mf_triangle_properties_override_the_object(tmp_path):
    resources = """<basematerials id="2"><base name="a" displaycolor="#000000"/>
    <base name="b" displaycolor="#C81E1E00"/>
    </basematerials><m:colorgroup id="3"><m:color color="#ffffff"/><m:color color="#148c3cff"/></m:colorgroup>
    <m:texture2d id="4" path="/3D/Textures/a.png"/><m:texture2dgroup id="5" texid="4"><m:tex2coord u="0" v="0"/>
    </m:texture2dgroup><m:multiproperties id="6" pids="2 3"><m:multi pindices="1"/></m:multiproperties>"""
    overrides = ['p1="0"', 'pid="3" p1="1" p2="0" p3="0"', 'pid="3" p1="1"', 'pid="5" p1="0"', 'pid="6" p1="0"']
    model = format_3mf_model(resources + format_3mf_object('id="1" pid="2" pindex="1"', overrides))
    file = read_mesh_file(write_3mf(tmp_path / "a.3mf", model, {"3D/Textures/a.png": encode_texture(BLUE)}))
    assert count_colours(file) == {RED: 7, (0, 0, 0): 1, GREEN: 2, BLUE: 1, (255, 255, 255): 1}


def test_3mf_transforms_compose_across_model_parts(tmp_path):
    """The component rotates the box by 90° about z and moves it along x; the item then doubles x and raises it."""
    component = '<component p:path="/3D/Objects/a.model" objectid="1" transform="0 1 0 -1 0 0 0 0 1 10 0 0"/>'
    item = '<item objectid="1" transform="2 0 0 0 1 0 0 0 1 0 0 5"/>'
    model = format_3mf_model(f'<object id="1"><components>{component}</components></object>', item)
    parts = {"3D/Objects/a.model": format_3mf_model(format_3mf_object('id="1"') + format_3mf_object('id="2"'), "")}
    file = read_mesh_file(write_3mf(tmp_path / "a.3mf", model, parts))
    assert 1000 * file.bounds == pytest.approx(np.array([(12, 0, 5), (20, 6, 7)]))
    assert count_colours(file) == {None: 12}


def test_3mf_support_object_is_reported_and_left_out(tmp_path):
    resources = format_3mf_object('id="1"') + format_3mf_object('id="2" type="other" name="blocker"')
    file = read_mesh_file(
        write_3mf(tmp_path / "a.3mf", format_3mf_model(resources, '<item objectid="1"/><item objectid="2"/>'))
    )
    assert count_colours(file) == {None: 12}
    assert "blocker" in file.skipped[0]["reason"]


def test_3mf_modifier_volume_is_left_out(tmp_path):
    volumes = "".join(
        f'<volume firstid="{first}" lastid="{first + 11}"><metadata key="volume_type" value="{kind}"/></volume>'
        for first, kind in ((0, "ModelPart"), (12, "ParameterModifier"))
    )
    parts = {"Metadata/Slic3r_PE_model.config": f'<config><object id="1">{volumes}</object></config>'}
    model = format_3mf_model(format_3mf_object('id="1"', mesh=BOX + trimesh.creation.box((50, 50, 50))))
    assert 1000 * read_mesh_file(write_3mf(tmp_path / "a.3mf", model, parts)).extents == pytest.approx((6, 4, 2))


@pytest.mark.parametrize(
    ("component", "message"),
    [('objectid="1"', "30 levels"), ('objectid="7"', "no object 7"), ('p:path="/a" objectid="1"', "a is missing")],
)
def test_3mf_with_a_bad_component_names_the_cause(tmp_path, component, message):
    model = format_3mf_model(f'<object id="1"><components><component {component}/></components></object>')
    with pytest.raises(InputError, match=message):
        read_mesh_file(write_3mf(tmp_path / "a.3mf", model))


@pytest.mark.skipif(not find_real_data("cad"), reason="INHAND_TEST_DATA is not set")
@pytest.mark.parametrize("name", ["featuretype.STEP", "featuretype.3MF"])
def test_real_part_has_its_size_and_colour_in_both_formats(name):
    file = read_mesh_file(find_real_data(f"cad/{name}"))
    assert file.extents / 0.0254 == pytest.approx((5, 2.5, 1.375), abs=0.001)
    assert set(count_colours(file)) == {(0xCA, 0xD1, 0xEE)}
