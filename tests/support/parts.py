"""Mesh files of small parts, in the formats that users export."""

import numpy as np
import trimesh
from PIL import Image


def paint_mesh(mesh, rgb):
    """Give `mesh` a non-metallic material of the colour `rgb`, and return it."""
    material = trimesh.visual.material.PBRMaterial(baseColorFactor=[*rgb, 255], metallicFactor=0)
    mesh.visual = trimesh.visual.TextureVisuals(material=material)
    return mesh


def make_bottle(units_per_mm):
    """Return the scene of a 60 mm bottle with a green body and a red cap."""
    body = trimesh.creation.cylinder(12 * units_per_mm, 45 * units_per_mm)
    cap = trimesh.creation.cylinder(8 * units_per_mm, 15 * units_per_mm).apply_translation((0, 0, 30 * units_per_mm))
    return trimesh.Scene({"Body": paint_mesh(body, (0, 200, 0)), "Cap.001": paint_mesh(cap, (220, 0, 0))})


def write_parts(directory):
    """Write a bottle as GLB, a nut and a bracket as STL, and a textured carton as OBJ. Return `directory`."""
    (directory / "carton").mkdir(parents=True)
    make_bottle(0.001).export(directory / "bottle.glb")
    trimesh.creation.annulus(8, 18, 12, sections=6).export(directory / "nut.stl")
    plates = [trimesh.creation.box(bounds=[(0, 0, 0), corner]) for corner in ((60, 30, 4), (4, 30, 35))]
    trimesh.util.concatenate(plates).export(directory / "bracket.STL", file_type="stl")
    stripes = np.zeros((64, 64, 3), np.uint8)
    stripes[:32] = (20, 40, 220)
    stripes[32:] = (250, 220, 20)
    carton = trimesh.creation.box((50, 35, 20))
    carton.visual = trimesh.visual.TextureVisuals(uv=carton.vertices[:, :2] / 50 + 0.5, image=Image.fromarray(stripes))
    carton.export(directory / "carton/v1.obj")
    return directory
