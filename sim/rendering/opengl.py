"""The adapter for pyrender, tuned for a software rasteriser. No other module imports pyrender or PyOpenGL.

It overrides private parts of pyrender, which `tests/sim/rendering/test_opengl.py` pins. Three effects on the process
cannot be avoided: PyOpenGL keeps the platform that it was imported with, it gains one array type, and Triton is
imported if it is installed.
"""

import ctypes
import os
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ...shared.errors import InhandError
from ...shared.geometry.transforms import align_z_axis, make_transform_from_rotation
from ...shared.runtime.environment import using_environment
from ..model.depth_buffer import NEAR_PLANE
from .scene import Lighting, RenderSurface, RenderView

PLATFORM_VARIABLE = "PYOPENGL_PLATFORM"
STARTUP_ERROR = (
    "OpenGL did not start ({}); to render, install libegl1, libgl1-mesa-dri, libglu1-mesa and libfontconfig1"
)
FRAGMENT_SHADER = Path(__file__).with_name("surface.frag")
FAR_PLANE = 500.0
SHADOW_MAP_SIDE_PX = 512
SHADOW_DEPTH_RATIO = 4  # a shadow map's depth range on each side of the target, over the view's shadow radius
T_CV_GL = np.diag([1.0, -1, -1, 1])  # OpenGL's camera looks along -z, with y up


def using_headless_platform() -> AbstractContextManager[None]:
    """Select EGL, which needs no display, within the block, unless the user has selected a platform.

    PyOpenGL reads the variable on import, and pyrender as it creates a context.
    """
    is_unset = sys.platform == "linux" and PLATFORM_VARIABLE not in os.environ
    return using_environment({PLATFORM_VARIABLE: "egl"} if is_unset else {})


with using_headless_platform():
    if find_spec("triton"):  # torch imports it to train, which crashes if Mesa's copy of LLVM was loaded first
        import_module("triton")
    try:
        import pyrender
        from OpenGL import GL
        from OpenGL.arrays.ctypesparameters import CtypesParameterHandler
        from pyrender.shader_program import ShaderProgramCache
    except (ImportError, AttributeError) as error:  # PyOpenGL raises the latter where a library is missing
        raise InhandError(STARTUP_ERROR.format(error)) from None
# pyrender pins a PyOpenGL that knows this type only by the name that it had before Python 3.12.
CtypesParameterHandler().register([type(ctypes.byref(ctypes.c_int()))])


class OpenGLRenderer:
    """A `SurfaceRenderer`. Raises `InhandError` if no OpenGL context can be created."""

    def __init__(self) -> None:
        try:
            with using_headless_platform():
                self._offscreen: Any = pyrender.OffscreenRenderer(1, 1)
        except Exception as error:  # each platform raises its own types
            raise InhandError(STARTUP_ERROR.format(type(error).__name__)) from None
        self._renderer = self._offscreen._renderer = _SingleSampleRenderer()
        self._light_nodes = [pyrender.Node(name, light=pyrender.DirectionalLight()) for name in ("sun", "sky")]
        for node in self._light_nodes:
            node.light._generate_shadow_texture(SHADOW_MAP_SIDE_PX)  # type: ignore
        self._intrinsics = pyrender.IntrinsicsCamera(1, 1, 0, 0, NEAR_PLANE, FAR_PLANE)
        self._camera_node = pyrender.Node(camera=self._intrinsics)
        self._scene = pyrender.Scene([*self._light_nodes, self._camera_node], bg_color=(0.0, 0.0, 0.0))
        self._mesh_node: Any = None

    def set_surfaces(self, surfaces: list[RenderSurface]) -> None:
        """Replace the scene. Surfaces that share a material are merged, since a draw call costs a millisecond."""
        groups = defaultdict(list)
        for surface in surfaces:
            groups[id(surface.texture), surface.fluorescence, surface.is_mirrored, surface.is_one_sided].append(surface)
        if self._mesh_node:
            self._scene.remove_node(self._mesh_node)
        self._mesh_node = self._scene.add(pyrender.Mesh([_build_primitive(group) for group in groups.values()]))

    def render(self, view: RenderView, lighting: Lighting) -> np.ndarray:
        """Return an 8-bit RGB image (H, W, 3), encoded with a gamma of 2."""
        camera = view.camera
        self._intrinsics.fx = camera.fx
        self._intrinsics.fy = camera.fy
        self._intrinsics.cx = camera.cx + 0.5  # OpenGL's pixel centres are at half-integers
        self._intrinsics.cy = camera.cy + 0.5
        self._scene.set_pose(self._camera_node, view.T_base_cam @ T_CV_GL)
        self._renderer.lighting = lighting
        self._renderer.view = view
        radius = view.shadow_radius
        projection = np.diag([1 / radius, 1 / radius, -1 / (SHADOW_DEPTH_RATIO * radius), 1])
        for node, direction in zip(self._light_nodes, (lighting.sun_direction, (0, 0, 1)), strict=True):
            T_base_light = make_transform_from_rotation(align_z_axis(direction), view.target)
            self._renderer.light_matrices[node] = (np.linalg.inv(T_base_light), projection)
        self._offscreen.viewport_width = camera.width
        self._offscreen.viewport_height = camera.height
        return self._offscreen.render(self._scene, pyrender.RenderFlags.SHADOWS_DIRECTIONAL)


class _SurfaceProgramCache(ShaderProgramCache):
    """Substitutes `FRAGMENT_SHADER` for pyrender's."""

    def get_program(self, vertex_shader: str, fragment_shader: str, *args: Any, **kwargs: Any) -> Any:
        if fragment_shader == "mesh.frag":
            fragment_shader = str(FRAGMENT_SHADER)
        return super().get_program(vertex_shader, fragment_shader, *args, **kwargs)


class _SingleSampleRenderer(pyrender.Renderer):
    """Draws one sample per pixel, as masks have, with small shadow maps around the target, and reads back no depth."""

    lighting: Lighting
    view: RenderView

    def __init__(self) -> None:
        super().__init__(1, 1)
        self._program_cache = _SurfaceProgramCache()
        self.dpscale = 1
        self.light_matrices: dict[Any, tuple[np.ndarray, np.ndarray]] = {}  # the view and projection of each node

    def _compute_max_n_lights(self, flags: int) -> list[int]:
        return [2, 1, 1]  # directional, spot and point lights

    def _get_light_cam_matrices(self, scene: Any, light_node: Any, flags: int) -> tuple[np.ndarray, np.ndarray]:
        return self.light_matrices[light_node]

    def _configure_shadow_mapping_viewport(self, light: Any, flags: int) -> None:
        super()._configure_shadow_mapping_viewport(light, flags)
        GL.glViewport(0, 0, SHADOW_MAP_SIDE_PX, SHADOW_MAP_SIDE_PX)

    def _configure_forward_pass_viewport(self, flags: int) -> None:
        super()._configure_forward_pass_viewport(flags)
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, self._main_fb)  # in place of the multisampled one

    def _bind_lighting(self, scene: Any, program: Any, node: Any, flags: int) -> None:
        # pyrender binds lights in the arbitrary order of a set, whereas the shader must tell the sun from the sky.
        program.set_uniform("shadow_radius", float(self.view.shadow_radius))
        program.set_uniform("target", np.asarray(self.view.target, float))
        for name, value in self.lighting._asdict().items():  # the shader has a uniform for each field
            program.set_uniform(name, np.asarray(value, float) if np.ndim(value) else float(value))
        for light_node, (view_matrix, projection) in self.light_matrices.items():
            self._bind_texture(light_node.light.shadow_texture, f"{light_node.name}_depths", program)
            program.set_uniform(f"{light_node.name}_matrix", projection @ view_matrix)

    def _read_main_framebuffer(self, scene: Any, flags: int) -> Any:
        pixels: Any = GL.glReadPixels(0, 0, self.viewport_width, self.viewport_height, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE)
        rgba = np.frombuffer(pixels, np.uint8).reshape(self.viewport_height, self.viewport_width, 4)
        return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)[::-1].copy()


def _build_primitive(surfaces: list[RenderSurface]) -> Any:
    """Merge `surfaces`, which share a material, into one `pyrender.Primitive`."""

    def build_attribute(get_values: Callable[[RenderSurface], ArrayLike], width: int) -> np.ndarray:
        arrays = [np.broadcast_to(get_values(surface), (len(surface.corners), 3, width)) for surface in surfaces]
        return np.concatenate(arrays, dtype=np.float32).reshape(-1, width)

    primitive = pyrender.Primitive(
        build_attribute(lambda surface: surface.corners, 3),
        build_attribute(lambda surface: surface.normals, 3),
        texcoord_0=build_attribute(lambda surface: surface.uv, 2),
        texcoord_1=build_attribute(lambda surface: (surface.gloss, surface.is_metal), 2),
        color_0=build_attribute(lambda surface: surface.tint, 3),
        material=_build_material(surfaces[0]),
    )
    primitive._is_transparent = False  # or pyrender searches every vertex and texel for each image
    return primitive


def _build_material(surface: RenderSurface) -> Any:
    wrap = pyrender.GLTF.MIRRORED_REPEAT if surface.is_mirrored else pyrender.GLTF.REPEAT
    sampler = pyrender.Sampler(minFilter=pyrender.GLTF.LINEAR_MIPMAP_NEAREST, wrapS=wrap, wrapT=wrap)
    rgba = cv2.cvtColor(surface.texture, cv2.COLOR_RGB2RGBA)  # rows of three-byte texels would need padding
    return pyrender.MetallicRoughnessMaterial(
        baseColorTexture=pyrender.Texture(sampler=sampler, source=rgba, source_channels="RGBA"),
        emissiveFactor=np.array(surface.fluorescence, float),
        doubleSided=not surface.is_one_sided,
    )
