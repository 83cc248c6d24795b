"""The renderer's interface, through which all other modules reach OpenGL."""

from functools import cache
from typing import Protocol

import numpy as np

from .scene import Lighting, RenderSurface, RenderView


class SurfaceRenderer(Protocol):
    """Renders one set of surfaces from any view, in any lighting."""

    def set_surfaces(self, surfaces: list[RenderSurface]) -> None:
        """Replace the scene. Listing the nearest surfaces first is faster, since occluded pixels are not shaded."""
        ...

    def render(self, view: RenderView, lighting: Lighting) -> np.ndarray:
        """Return an 8-bit RGB image (H, W, 3), encoded with a gamma of 2."""
        ...


@cache
def get_renderer() -> SurfaceRenderer:
    """Return the process's renderer, which must stay on the thread that first calls this.

    There is only one, since destroying an EGL context would invalidate every other. Raises `InhandError` if OpenGL
    cannot start.
    """
    from .opengl import OpenGLRenderer  # loads OpenGL, which nothing but rendering needs

    return OpenGLRenderer()
