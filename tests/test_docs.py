"""The files that the manual shows are valid."""

import re
from textwrap import dedent

import pytest
from inhand.shared.commands.launch import configure, execute
from inhand.shared.commands.overrides import Override
from inhand.shared.commands.sweep_expansion import expand_sweep
from support.truth import ROOT, load_setup


def read_yaml_examples(page):
    return re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_example_tubes_are_collected_and_cut(tmp_path):
    (tmp_path / "tubes.yaml").write_text(read_yaml_examples("objects.md")[0])
    overrides = [
        f"objects={tmp_path / 'tubes.yaml'}",
        "plan.captures=4",
        "collect.racks=1",
        f"out={tmp_path / 'captures'}",
    ]
    execute("collect", overrides)
    summary = execute("cut", [f"captures={tmp_path / 'captures'}", f"out={tmp_path / 'cut'}"])
    assert (summary["cutouts"], summary["racks"]) == ({"citrate": 8, "serum 5 ml": 8}, 1)


@pytest.mark.parametrize(("example_index", "group"), [(0, "cell"), (1, "robot")])
def test_example_cell_files_are_read(tmp_path, example_index, group):
    (tmp_path / "file.yaml").write_text(read_yaml_examples("cell.md")[example_index])
    assert load_setup(f"{group}={tmp_path / 'file.yaml'}") != load_setup()


def test_example_real_cell_and_sensor_are_read(tmp_path):
    (tmp_path / "lab.yaml").write_text(dedent(read_yaml_examples("real.md")[0]))
    (tmp_path / "mine.yaml").write_text(read_yaml_examples("drivers.md")[0])
    workcell = configure("doctor", [f"cell={tmp_path / 'lab.yaml'}", f"sensor={tmp_path / 'mine.yaml'}"]).workcell
    assert (list(workcell.setup.obstacles), workcell.setup.sensor.native_size) == (["wall", "centrifuge"], (1280, 720))
    assert workcell.cell.devices["connection"]["robot"] == {"address": "192.168.125.1"}
    assert workcell.device_identity["sensor"] == {"id": "my_lab.camera.connect"}


def test_example_experiment_has_its_jobs(tmp_path):
    (tmp_path / "mine.yaml").write_text(read_yaml_examples("sweeps.md")[0])
    jobs = [
        (job.name, job.config["synth"].get("geometric"), job.paper)
        for job in expand_sweep("run", [Override("experiment", str(tmp_path / "mine.yaml"), is_typed=True)])
    ]
    assert jobs[1:3] == [("row=in racks,seed=1", True, None), ("row=at random,seed=0", None, 0.983)]
