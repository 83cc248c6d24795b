"""Writers of small CAD and mesh files, each following its format's specification."""

import json
from base64 import b64encode
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import trimesh
from PIL import Image

RED = (200, 30, 30)
GREEN = (20, 140, 60)
BLUE = (10, 60, 220)
BOX = trimesh.creation.box(bounds=[(0, 0, 0), (6, 4, 2)])
STEP_UNITS = {"mm": "SI_UNIT(.MILLI.,.METRE.)", "m": "SI_UNIT($,.METRE.)"}


def encode_texture(rgb, size=(1, 1)):
    Image.new("RGB", size, rgb).save(file := BytesIO(), "png")
    return file.getvalue()


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_obj(path, library="mtllib box.mtl", materials=("paint",)):
    """Write `BOX`, whose 12 faces are divided equally among `materials`."""
    lines = [library, "o box", *(f"v {x} {y} {z}" for x, y, z in BOX.vertices), "vt 0 0", "vt 1 0", "vt 0 1"]
    for name, faces in zip(materials, np.split(BOX.faces + 1, len(materials)), strict=True):
        lines += [f"usemtl {name}", *(f"f {a}/1 {b}/2 {c}/3" for a, b, c in faces)]
    return write_file(path, "\n".join(lines))


def write_gltf(path, material, image_uri=None, **header):
    """Write one triangle, whose UV coordinates are (0, 0), (1, 0) and (0, 1)."""
    data = np.array([0, 0, 0, 0.06, 0, 0, 0, 0.04, 0, 0, 0, 1, 0, 0, 1], "<f4").tobytes()
    primitive = {"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "material": 0}
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        "materials": [{"pbrMetallicRoughness": material}],
        "textures": [{"source": 0}],
        "images": [{"uri": image_uri}] if image_uri else [],
        "buffers": [{"uri": f"data:application/octet-stream;base64,{b64encode(data).decode()}", "byteLength": 60}],
        "bufferViews": [{"buffer": 0, "byteLength": 60}],
        "accessors": [
            {"bufferView": 0, "byteOffset": offset, "componentType": 5126, "count": 3, "type": kind}
            for offset, kind in ((0, "VEC3"), (36, "VEC2"))
        ],
    }
    return write_file(path, json.dumps(document | header))


def write_ply(path, *textures):
    """Write two triangles for each texture, as MeshLab writes them."""
    lines = ["ply", "format ascii 1.0", *(f"comment TextureFile {name}" for name in textures), "element vertex 4"]
    lines += [*(f"property float {axis}" for axis in "xyz"), f"element face {2 * len(textures)}"]
    lines += ["property list uchar int vertex_indices", "property list uchar float texcoord", "property int texnumber"]
    lines += ["end_header", "0 0 0", "6 0 0", "0 4 0", "0 0 2"]
    lines += [f"3 0 1 {2 + index} 6 0 0 1 0 0 1 {index}" for index in range(len(textures))] * 2
    return write_file(path, "\n".join(lines) + "\n")


def write_collada(path, texture, metres_per_unit=0.0254):
    """Write one textured triangle that is 6 units long."""

    def format_source(name, values, axes):
        parameters = "".join(f'<param name="{axis}" type="float"/>' for axis in axes)
        return f"""<source id="{name}"><float_array id="{name}-array" count="{3 * len(axes)}">{values}</float_array>
        <technique_common><accessor source="#{name}-array" count="3" stride="{len(axes)}">{parameters}</accessor>
        </technique_common></source>"""

    document = f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
    <asset><unit meter="{metres_per_unit}" name="unit"/></asset>
    <library_images><image id="image"><init_from>{texture}</init_from></image></library_images>
    <library_effects><effect id="effect"><profile_COMMON>
    <newparam sid="surface"><surface type="2D"><init_from>image</init_from></surface></newparam>
    <newparam sid="sampler"><sampler2D><source>surface</source></sampler2D></newparam>
    <technique sid="common"><lambert><diffuse><texture texture="sampler" texcoord="UV"/></diffuse></lambert></technique>
    </profile_COMMON></effect></library_effects>
    <library_materials><material id="paint"><instance_effect url="#effect"/></material></library_materials>
    <library_geometries><geometry id="part"><mesh>
    {format_source("points", "0 0 0 6 0 0 0 4 2", "XYZ")}{format_source("uv", "0 0 1 0 0 1", "ST")}
    <vertices id="vertices"><input semantic="POSITION" source="#points"/></vertices>
    <polylist count="1" material="slot"><input semantic="VERTEX" source="#vertices" offset="0"/>
    <input semantic="TEXCOORD" source="#uv" offset="0"/><vcount>3</vcount><p>0 1 2</p></polylist>
    </mesh></geometry></library_geometries>
    <library_visual_scenes><visual_scene id="scene"><node id="node"><instance_geometry url="#part"><bind_material>
    <technique_common><instance_material symbol="slot" target="#paint"/></technique_common></bind_material>
    </instance_geometry></node></visual_scene></library_visual_scenes>
    <scene><instance_visual_scene url="#scene"/></scene></COLLADA>"""
    return write_file(path, document)


def format_3mf_object(attributes, triangle_attributes=(), mesh=BOX):
    """`triangle_attributes` go to the first triangles."""
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in mesh.vertices)
    extras = [*triangle_attributes, *[""] * len(mesh.faces)]
    triangles = "".join(
        f'<triangle v1="{a}" v2="{b}" v3="{c}" {extras[index]}/>' for index, (a, b, c) in enumerate(mesh.faces)
    )
    return (
        f"<object {attributes}><mesh><vertices>{vertices}</vertices><triangles>{triangles}</triangles></mesh></object>"
    )


def format_3mf_model(resources, items='<item objectid="1"/>', unit="millimeter"):
    schemas = "http://schemas.microsoft.com/3dmanufacturing"
    return f"""<model unit="{unit}" xmlns="{schemas}/core/2015/02" xmlns:m="{schemas}/material/2015/02"
    xmlns:p="{schemas}/production/2015/06"><resources>{resources}</resources><build>{items}</build></model>"""


def write_3mf(path, model, other_parts=None):
    relationships = """<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">
    <Relationship Target="/3D/Root.model" Id="root" Type="http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"/>
    </Relationships>"""
    with ZipFile(path, "w") as archive:
        for name, content in ({"_rels/.rels": relationships, "3D/root.model": model} | (other_parts or {})).items():
            archive.writestr(name, content)
    return path


class StepWriter:
    """An AP214 file of faceted solids, in mm, in or m."""

    def __init__(self, unit):
        self.entities = []
        length = self.add_entity(f"(LENGTH_UNIT()NAMED_UNIT(*){STEP_UNITS.get(unit, STEP_UNITS['mm'])})")
        if unit == "in":
            measure = self.add_entity(f"LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE(25.4),{length})")
            exponents = self.add_entity("DIMENSIONAL_EXPONENTS(1.,0.,0.,0.,0.,0.,0.)")
            length = self.add_entity(f"(CONVERSION_BASED_UNIT('INCH',{measure})LENGTH_UNIT()NAMED_UNIT({exponents}))")
        angle = self.add_entity("(NAMED_UNIT(*)PLANE_ANGLE_UNIT()SI_UNIT($,.RADIAN.))")
        self.context = self.add_entity(
            f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({length},{angle}))"
            "REPRESENTATION_CONTEXT('',''))"
        )
        self.application = self.add_entity("APPLICATION_CONTEXT('automotive design')")
        self.origin = self.add_placement((0, 0, 0))
        self.styles = []

    def add_entity(self, entity):
        self.entities.append(entity)
        return f"#{len(self.entities)}"

    def add_vector(self, kind, values):
        return self.add_entity(f"{kind}('',({','.join(f'{value:.6f}' for value in values)}))")

    def add_placement(self, point, z_axis=(0, 0, 1)):
        location = self.add_vector("CARTESIAN_POINT", point)
        return self.add_entity(f"AXIS2_PLACEMENT_3D('',{location},{self.add_vector('DIRECTION', z_axis)},$)")

    def add_style(self, item, rgb):
        entity = self.add_entity(f"COLOUR_RGB('',{','.join(f'{channel / 255:.6f}' for channel in rgb)})")
        for template in (
            "FILL_AREA_STYLE_COLOUR('',{})",
            "FILL_AREA_STYLE('',({}))",
            "SURFACE_STYLE_FILL_AREA({})",
            "SURFACE_SIDE_STYLE('',({}))",
            "SURFACE_STYLE_USAGE(.BOTH.,{})",
            "PRESENTATION_STYLE_ASSIGNMENT(({}))",
        ):
            entity = self.add_entity(template.format(entity))
        self.styles.append(self.add_entity(f"STYLED_ITEM('',({entity}),{item})"))

    def add_product(self, name, representation):
        context = self.add_entity(f"PRODUCT_CONTEXT('',{self.application},'mechanical')")
        product = self.add_entity(f"PRODUCT('{name}','{name}','',({context}))")
        formation = self.add_entity(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
        context = self.add_entity(f"PRODUCT_DEFINITION_CONTEXT('part definition',{self.application},'design')")
        definition = self.add_entity(f"PRODUCT_DEFINITION('','',{formation},{context})")
        shape = self.add_entity(f"PRODUCT_DEFINITION_SHAPE('','',{definition})")
        self.add_entity(f"SHAPE_DEFINITION_REPRESENTATION({shape},{representation})")
        return definition, representation

    def add_part(self, name, mesh=BOX, solid_colour=None, first_face_colour=None):
        points = [self.add_vector("CARTESIAN_POINT", vertex) for vertex in mesh.vertices]
        faces = []
        for face, normal in zip(mesh.faces, mesh.face_normals, strict=True):
            loop = self.add_entity(f"POLY_LOOP('',({','.join(points[index] for index in face)}))")
            bound = self.add_entity(f"FACE_OUTER_BOUND('',{loop},.T.)")
            plane = self.add_entity(f"PLANE('',{self.add_placement(mesh.vertices[face[0]], normal)})")
            faces.append(self.add_entity(f"FACE_SURFACE('',({bound}),{plane},.T.)"))
        shell = self.add_entity(f"CLOSED_SHELL('',({','.join(faces)}))")
        solid = self.add_entity(f"FACETED_BREP('',{shell})")
        for item, rgb in ((solid, solid_colour), (faces[0], first_face_colour)):
            if rgb:
                self.add_style(item, rgb)
        representation = self.add_entity(
            f"FACETED_BREP_SHAPE_REPRESENTATION('',({solid},{self.origin}),{self.context})"
        )
        return self.add_product(name, representation)

    def add_assembly(self, *instances):
        """Each instance is a name, a part and a position."""
        placements = [self.add_placement(position) for _, _, position in instances]
        representation = self.add_entity(
            f"SHAPE_REPRESENTATION('',({self.origin},{','.join(placements)}),{self.context})"
        )
        assembly, _ = self.add_product("assembly", representation)
        for (name, (part, part_representation), _), placement in zip(instances, placements, strict=True):
            usage = self.add_entity(f"NEXT_ASSEMBLY_USAGE_OCCURRENCE('','{name}','',{assembly},{part},$)")
            transform = self.add_entity(f"ITEM_DEFINED_TRANSFORMATION('','',{self.origin},{placement})")
            relationship = self.add_entity(
                f"(REPRESENTATION_RELATIONSHIP('','',{part_representation},{representation})"
                f"REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION({transform})SHAPE_REPRESENTATION_RELATIONSHIP())"
            )
            shape = self.add_entity(f"PRODUCT_DEFINITION_SHAPE('','',{usage})")
            self.add_entity(f"CONTEXT_DEPENDENT_SHAPE_REPRESENTATION({relationship},{shape})")

    def write_file(self, path):
        if self.styles:
            styles = ",".join(self.styles)
            self.add_entity(f"MECHANICAL_DESIGN_GEOMETRIC_PRESENTATION_REPRESENTATION('',({styles}),{self.context})")
        lines = ["ISO-10303-21", "HEADER", "FILE_DESCRIPTION((''),'2;1')", "FILE_NAME('','',(''),(''),'','','')"]
        lines += ["FILE_SCHEMA(('AUTOMOTIVE_DESIGN'))", "ENDSEC", "DATA"]
        lines += [f"#{number}={entity}" for number, entity in enumerate(self.entities, start=1)]
        return write_file(path, ";\n".join([*lines, "ENDSEC", "END-ISO-10303-21;\n"]))


def write_step(path, unit="mm", **options):
    writer = StepWriter(unit)
    writer.add_part("box", **options)
    return writer.write_file(path)
