"""`inhand render` at 640×480 with masks, against a plain pyrender loop over the same scenes."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import trimesh
from inhand.shared.geometry.transforms import align_z_axis, make_transform_from_rotation
from inhand.shared.synthesis.render_settings import RenderSettings
from inhand.sim.rendering.arrangers import create_arranger
from inhand.sim.rendering.generator import RenderGenerator
from inhand.sim.rendering.opengl import T_CV_GL, pyrender, using_headless_platform
from inhand.sim.rendering.stages import render_dataset
from PIL import Image
from support.parts import write_parts

from bench import Figure, time_call

SEED = 7
BASELINE_IMAGE_COUNT = 60
MIN_SPEEDUP = 2

_baseline_renderers = []  # never released, since destroying one context would invalidate the others


def measure(directory):
    for name, meshes in (("pallets", None), ("four parts", write_parts(directory / "parts"))):
        settings = RenderSettings(meshes=meshes, task="segment", images=300)
        generator = RenderGenerator(create_arranger(settings), settings, SEED)
        scenes = [generator.build_scene("train", index) for index in range(BASELINE_IMAGE_COUNT)]
        views = [generator.sample_labelled_view(scene, np.random.default_rng(0))[0] for scene in scenes]
        baseline_rate = measure_baseline_rate(scenes, views, directory, pyrender.RenderFlags.SHADOWS_DIRECTIONAL)
        shadowless_rate = measure_baseline_rate(scenes, views, directory, pyrender.RenderFlags.NONE)
        yield Figure(f"{name}, plain loop", f"{baseline_rate:.1f} images/s; {shadowless_rate:.1f} without shadows")
        seconds, _ = time_call(partial(render_dataset, directory / name, settings, SEED))
        yield compare_rates(f"{name}, {settings.images} from Python", settings.images / seconds, baseline_rate)
        for image_count in (300, 3000):
            seconds = time_command(meshes, image_count, directory / f"{name}{image_count}")
            yield compare_rates(f"{name}, {image_count}", image_count / seconds, baseline_rate)


def compare_rates(description, rate, baseline_rate):
    speedup = rate / baseline_rate
    return Figure(description, f"{rate:.1f} images/s, {speedup:.1f}×", f"≥ {MIN_SPEEDUP}×", speedup >= MIN_SPEEDUP)


def time_command(meshes, image_count, directory):
    overrides = [f"images={image_count}", "task=segment", f"seed={SEED}", f"out={directory}"]
    if meshes:
        overrides.append(f"meshes={meshes}")
    command = [Path(sys.executable).with_name("inhand"), "render", *overrides]
    return time_call(lambda: subprocess.run(command, check=True, stdout=sys.stderr))[0]


def measure_baseline_rate(scenes, views, directory, flags):
    """Return the images per second of plain pyrender, which is given its scenes and computes no visible fractions."""
    with using_headless_platform():
        renderer = pyrender.OffscreenRenderer(640, 480)
    _baseline_renderers.append(renderer)

    def render_all():
        for index, (scene, view) in enumerate(zip(scenes, views, strict=True)):
            pyrender_scene, instance_ids = convert_scene(scene, view)
            cv2.imwrite(str(directory / f"{index}.jpg"), renderer.render(pyrender_scene, flags)[0][..., ::-1])
            id_image = renderer.render(pyrender_scene, pyrender.RenderFlags.SEG, instance_ids)[0][..., 0]
            (directory / f"{index}.txt").write_text(str(trace_polygons(id_image)))

    with patch.object(np, "infty", np.inf, create=True):  # pyrender uses this alias, which NumPy 2 removed
        return len(scenes) / time_call(render_all)[0]


def convert_scene(scene, view):
    """Return a `pyrender.Scene`, and the instance id of each object's nodes, which is 0 for an unlabelled one."""
    pyrender_scene = pyrender.Scene(ambient_light=(0.3, 0.3, 0.3))
    instance_ids = {}
    for instance_id, scene_object in enumerate(scene.objects, start=1):
        for surface in scene_object.surfaces:
            instance_ids[pyrender_scene.add(convert_surface(surface))] = instance_id if scene_object.name else 0
    for surface in scene.shell:
        pyrender_scene.add(convert_surface(surface))
    camera = view.camera
    intrinsics = pyrender.IntrinsicsCamera(camera.fx, camera.fy, camera.cx, camera.cy)
    pyrender_scene.add(intrinsics, pose=view.T_base_cam @ T_CV_GL)
    T_base_sun = make_transform_from_rotation(align_z_axis((1, 1, 2)))
    pyrender_scene.add(pyrender.DirectionalLight(intensity=2), pose=T_base_sun)
    return pyrender_scene, instance_ids


def convert_surface(surface):
    vertices = surface.corners.reshape(-1, 3)
    visual = trimesh.visual.TextureVisuals(uv=surface.uv.reshape(-1, 2), image=Image.fromarray(surface.texture))
    mesh = trimesh.Trimesh(vertices, np.arange(len(vertices)).reshape(-1, 3), visual=visual, process=False)
    return pyrender.Mesh.from_trimesh(mesh, smooth=False)


def trace_polygons(id_image):
    polygons = []
    for instance_id in np.unique(id_image)[1:]:
        mask = (id_image == instance_id).view(np.uint8)
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        polygons.append([contour.tolist() for contour in contours])
    return polygons
