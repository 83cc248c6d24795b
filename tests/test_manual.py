"""The manual's commands and Python, and `examples/`, run as they are printed, at a small size."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from inhand.shared.api import invocation
from inhand.shared.commands import launch
from inhand.shared.commands.configuration import build_config, compose_with_schema
from inhand.shared.commands.help import load_help
from inhand.shared.commands.overrides import parse_overrides
from inhand.shared.commands.presets import open_presets
from inhand.shared.errors import InputError
from PIL import Image
from support.marker import MarkerScene
from support.parts import write_parts
from support.photos import draw_part_photo
from support.truth import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# What needs hardware, a cluster, the web or a browser is only parsed here; each has tests of its own.
NOT_RUN = re.compile(r"cell=real|cluster=|launcher=|query=|urls=|^inhand (doctor|studio|emulate)| -m ")
SMALL = "plan.captures=2 collect.racks=1 images=6 epochs=1 model.windows=4 test_frames=2 trials=1 film.takes=2"
SMALL += " film.pairs=2 calibrate.views=8 model.batch=4 model.window=96"
SMALL_PHOTOS = "size=[192,144] model.frame=96"
SMALL_BIN = "scene.photos.count=1 scene.filling.parts=[cable]"


def read_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def read_commands(page):
    lines = (line.strip() for block in read_blocks(page, "sh") for line in block.replace("\\\n", "").splitlines())
    return [line for line in lines if re.match(r"inhand [a-z]", line)]


def run_small(command, overrides, run_command=launch.run_command):
    """Run `command` with those of the small sizes that it has keys for."""
    with open_presets() as library:
        config, _, schema = compose_with_schema(library, command, overrides)
    recipe = config["presets"]["recipe"]
    sizes = (
        SMALL.split() + SMALL_BIN.split() * (recipe == "bin") + SMALL_PHOTOS.split() * (recipe not in (None, "tubes"))
    )
    return run_command(
        command, [*overrides, *(size for size in parse_overrides(sizes, "") if size.top_level_key in schema.keys)]
    )


@pytest.fixture(scope="module")
def lab_directory(tmp_path_factory):
    """The files that the manual assumes."""
    root = tmp_path_factory.mktemp("lab")
    (root / "tubes.yaml").write_text(read_blocks(ROOT / "docs/objects.md", "yaml")[0])
    (root / "lab.yaml").write_text(read_blocks(ROOT / "docs/cell.md", "yaml")[0])
    (root / "addresses.txt").write_text("https://example.com/parcel.jpg")
    for name in ("parts/plate", "new-photos"):
        (root / name).mkdir(parents=True)
    for seed in range(2):
        Image.fromarray(np.dstack(draw_part_photo(seed))).save(root / f"parts/plate/{seed}.png")
        Image.fromarray(draw_part_photo(seed + 2)[0]).save(root / f"new-photos/{seed}.jpg")
    for seed in range(3):
        MarkerScene(seed).write_pair(root / "pairs", f"take{seed}")
    write_parts(root / "cad")
    return root


@pytest.fixture
def lab(lab_directory, monkeypatch):
    monkeypatch.chdir(lab_directory)
    for module in (launch, invocation):
        monkeypatch.setattr(module, "run_command", run_small)


def run_page(page, **symlinks):
    """`symlinks` has what earlier examples made, by the name that this page gives it."""
    for name, target in symlinks.items():
        Path(name).unlink(missing_ok=True)
        Path(name).symlink_to(Path(target).resolve())
    lines = [line for line in read_commands(ROOT / page) if not NOT_RUN.search(line)]
    assert lines
    for _, command, *arguments in (shlex.split(line, comments=True) for line in lines):
        summary = launch.execute(command, arguments)
        out = next((argument[4:] for argument in arguments if argument.startswith("out=")), f"runs/{command}")
        assert Path(out, "summary.json").exists()
        assert all(Path(summary[key]).exists() for key in ("weights", "report", "preview") if key in summary)


def test_every_command_shown_has_valid_keys(lab):
    lines = [line for page in PAGES for line in read_commands(page)]
    lines += [span for page in PAGES for span in re.findall(r"`(inhand [a-z]+ [^`]*=[^`]*)`", page.read_text())]
    lines += [
        f"inhand {name} {text}" for name, command in load_help()["commands"].items() for text in command["examples"]
    ]
    errors = {}
    with open_presets() as library:
        for line in {line for line in lines if not re.search("…|[A-Z]{3}|=( |$)", line)}:
            _, command, *arguments = shlex.split(line, comments=True)
            single_values = [argument for argument in arguments if not re.search("^-m$|^hydra|,", argument)]
            try:
                build_config(library, command, parse_overrides(single_values, ""))
            except InputError as error:
                errors[line] = str(error)
    # Prose may quote a command without its required keys.
    assert {line: error for line, error in errors.items() if "` needs " not in error} == {}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_a_target(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles}, name


def test_python_reference_lists_every_public_name():
    import inhand

    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in inhand.__all__ if not re.search(rf"`{name}[`(]", page)] == []


def test_tubes_and_photos_pages_run(lab):
    """One test, since each page uses what the ones before it made."""
    run_page("README.md")
    run_page("docs/commands.md", **{"runs/lab": "runs/mine"})
    run_page("docs/photos.md")
    shutil.copy(next(Path("runs/captures").glob("blue*[0-9].png")), "frame.png")
    Path("runs/run").symlink_to("mine")
    launch.execute("synth", ["cutouts=parts", "synth=photo", "task=segment", "out=labelled"])
    Path("scenes").symlink_to("labelled")
    scope = {}
    for block in read_blocks(ROOT / "docs/python.md", "python"):
        if "onnxruntime" not in block:  # test_photos_recipe.py checks its result
            exec(block, scope)
    assert scope["frame"].dtype == np.uint8
    launch.execute("train", ["data=labelled", "out=runs/cables"])
    for name in ("wanted.csv", "target.csv", "pattern.csv"):
        Path(name).write_text("hole,type\nA1,citrate\n")
    run_page("docs/picking.md", scans=next(Path("runs/mine/stages").glob("collect-*")), photos="new-photos")
    Path("runs/run").unlink()


def test_meshes_marker_and_bins_pages_run(lab):
    launch.execute("render", ["meshes=cad", "seed=1", "out=my-photos"])
    launch.execute("synth", ["cutouts=parts", "synth=photo"])
    run_page("docs/rendering.md", **{"real-photos": "my-photos"})
    run_page("docs/marker.md")
    run_page("docs/bins.md")


def test_numbered_examples_run_in_order(lab, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    scripts = sorted((ROOT / "examples").glob("[0-9]*.py"))
    for script in scripts:
        runpy.run_path(str(script), run_name="__main__")
    assert len(list(Path("runs/examples").iterdir())) == len(scripts)
