import hashlib
import inspect
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from inhand.sim.rendering import opengl
from inhand.sim.rendering.scene import list_surfaces
from support.rendering import UNIFORM_LIGHTING, make_block, render_surfaces

pyrender = opengl.pyrender

# The files whose private names, call order or shader interface the adapter relies on.
UPSTREAM_DIGESTS = {
    "renderer.py": "364c16c98487",
    "offscreen.py": "dab44974b08e",
    "shader_program.py": "1f6969813351",
    "primitive.py": "c8037fb40905",
    "light.py": "9216321483bd",
    "shaders/mesh.vert": "0aca30981e27",
}


@pytest.mark.parametrize(("name", "expected_digest"), UPSTREAM_DIGESTS.items())
def test_pyrender_internals_are_unchanged(name, expected_digest):
    digest = hashlib.sha256((Path(pyrender.__file__).parent / name).read_bytes()).hexdigest()[:12]
    assert digest == expected_digest, f"Check sim/rendering/opengl.py against the new {name}, then update its digest"


def test_renderer_overrides_match_upstream_signatures():
    overrides = {
        name: method
        for name, method in vars(opengl._SingleSampleRenderer).items()
        if inspect.isfunction(method) and not name.startswith("__")
    }
    assert overrides
    for name, method in overrides.items():
        upstream = getattr(pyrender.Renderer, name)
        assert list(inspect.signature(method).parameters) == list(inspect.signature(upstream).parameters)


def test_renderer_leaves_environment_unchanged():
    script = (
        "import os\n"
        "from inhand.sim.rendering.renderer import get_renderer\n"
        "import cv2\n"  # its loader sets variables of its own
        "before = dict(os.environ)\n"
        "get_renderer()\n"
        "assert dict(os.environ) == before, os.environ.items() ^ before.items()\n"
    )
    environment = {name: value for name, value in os.environ.items() if name != opengl.PLATFORM_VARIABLE}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_using_headless_platform_keeps_user_choice(monkeypatch):
    monkeypatch.setenv(opengl.PLATFORM_VARIABLE, "osmesa")
    with opengl.using_headless_platform():
        assert os.environ[opengl.PLATFORM_VARIABLE] == "osmesa"


def test_render_casts_sun_shadow_at_geometric_position():
    plate = make_block((0, 0, 1), (0.4, 0.4, 0.01))
    floor = make_block((0, 0, -0.5), (9, 9, 1))
    lighting = UNIFORM_LIGHTING._replace(
        sun_direction=np.array([1, 0, 1]) / 2**0.5, sun_colour=np.ones(3), sky_colour=np.zeros(3)
    )
    image = render_surfaces(list_surfaces([plate, floor]), lighting=lighting)
    assert np.argwhere(image[..., 0] < 60).mean(axis=0) == pytest.approx((74.5, 49.5), abs=1.5)
