"""The console script: help, and errors as one line."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from inhand.shared.commands.help import HELP_PATH
from inhand.shared.commands.launch import execute
from inhand.shared.commands.reference import generate_reference
from inhand.shared.errors import InputError
from support.truth import ROOT


def run_inhand(directory, *arguments):
    script = Path(sys.executable).with_name("inhand")
    return subprocess.run([script, *arguments], cwd=directory, capture_output=True, text=True)


@pytest.fixture(scope="module")
def reference():
    return generate_reference()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [([], "calibrate"), (["synth", "--help"], "backgrounds"), (["run", "--help", "synth"], "synth.val_share")],
)
def test_help_imports_no_heavy_library(arguments, expected):
    code = "import sys; sys.modules.update(dict.fromkeys(['numpy', 'hydra', 'pydantic']))\n"
    code += "from inhand.shared.commands.main import main; main()"
    assert expected in subprocess.check_output([sys.executable, "-c", code, *arguments], text=True)


def test_generated_help_and_settings_page_are_current(reference):
    assert (HELP_PATH.read_text(), (ROOT / "docs/settings.md").read_text()) == reference, "run `make docs`"


def test_every_key_has_help(reference):
    content = json.loads(reference[0])
    tables = [*content["groups"].values()]
    tables += [keys for command in content["commands"].values() for keys in command["sections"].values()]
    generated_prefixes = ("Default:", "Presets:", "Short for")
    texts = [(key, text.strip()) for keys in tables for key, text in keys.items()]
    assert [key for key, text in texts if not text or text.startswith(generated_prefixes)] == []


def test_commands_without_a_network_do_not_import_torch():
    modules = ["sim.rendering.stages", "shared.recipes.tubes.collection", "shared.recipes.sources.scans"]
    modules += [f"shared.commands.tasks.{name}" for name in ("marker", "synth", "render", "calibrate", "cut")]
    code = "".join(f"import inhand.{name}\n" for name in modules) + "import sys; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"


@pytest.mark.parametrize("arguments", [["rnu", "--help"], ["synth", "cutouts=none"]])
def test_input_error_exits_with_one_line(tmp_path, arguments):
    process = run_inhand(tmp_path, *arguments)
    assert (process.returncode, process.stderr.count("\n")) == (1, 1), process.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rnu"], "did you mean run?"),
        (["run", "--out", "x"], "as in `inhand run objects="),
        (["run", "render.imges=5"], "does nothing in recipe=tubes"),
        (["run", "photos=a", "plan.captures=3"], "does nothing in recipe=photos"),
        (["run", "photos=a", "meshes=b"], "Give one of"),
        (["plan", "scene.fillng.count=5"], "did you mean filling?"),
        (["plan", "scene=bin"], "use scene=tubes"),
        (["run", "recipe=bin", "scene=tubes"], "needs photos="),
        (["run", "image=5"], "did you mean images?"),
        (["run", "plan.theta=5"], "did you mean theta_deg?"),
        (["run", "cell=simm"], "did you mean sim?"),
        (["run", "objects=none.yaml"], "none.yaml is not a file"),
        (["run", "seed=1,2"], "needs -m"),
        (["run", "size=[1,"], "size=[1, is not valid"),
        (["run", "count=[9,2]"], "lower bound comes first"),
        (["run", "backgrounds=none"], "holds no images"),
        (["run", "test=none"], "is no dataset"),
        (["run", "stray"], "is not key=value"),
        (["run", "cell.robot.password=x"], "never a key"),
        (["synth"], "needs cutouts="),
        (["synth", "cutouts=none"], "does not exist"),
        (["cut"], "needs one of captures="),
        (["cut", "captures=."], "holds no captures"),
        (["detect", "weights=w.pt"], "needs one of source=, cell="),
        (["marker"], "needs one of frames=, cell="),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError) as error:
        execute(arguments[0], arguments[1:])
    assert message in str(error.value)
    assert "\n" not in str(error.value)
    assert not list(tmp_path.iterdir())


def test_output_inside_input_is_refused(discs):
    with pytest.raises(InputError, match="is inside cutouts="):
        execute("synth", [f"cutouts={discs}", f"out={discs / 'out'}"])


def test_interrupted_collection_is_not_trained_on(tmp_path):
    (tmp_path / "run/stages/collect-0").mkdir(parents=True)
    with pytest.raises(InputError, match="no finished `collect`"):
        execute("run", [f"captures={tmp_path / 'run'}", f"out={tmp_path / 'again'}"])
