"""A fifth tube type joins the default run. RUN=DIR names a finished `inhand run`, to save making one."""

import os
from pathlib import Path

import yaml
from inhand.shared.commands.launch import execute
from inhand.shared.runtime.filesystem import read_json
from support.truth import ROOT

from bench import Figure, time_call

CAP = {"diameter_mm": 15.5, "height_mm": 16, "colour": [230, 190, 60], "ribs": 12}


def measure(directory):
    first = Path(
        os.environ.get("RUN") or execute("run", [f"out={directory / 'first'}"])["weights"].removesuffix("weights.pt")
    )
    before = read_json(first / "summary.json")
    objects = yaml.safe_load((ROOT / "conf/objects/tubes.yaml").read_text())
    objects["tubes"]["gold"] = {"diameter_mm": 13, "length_mm": 92, "cap": CAP}
    (directory / "tubes.yaml").write_text(yaml.safe_dump(objects))
    overrides = [f"objects={directory / 'tubes.yaml'}", f"extend={first}", f"out={directory / 'second'}"]
    seconds, after = time_call(lambda: execute("run", overrides))
    cost = f"{after['handovers']} handover, {after['robot_seconds']} robot seconds, {seconds / 60:.1f} minutes"
    yield Figure("cost", cost, "one handover", after["handovers"] == 1)
    yield Figure("AP50 on racks of five types", str(after["ap50"]))
    scenes = first / before["stages"]["scenes"]
    scores = execute("eval", [f"weights={after['weights']}", f"data={scenes}", f"out={directory / 'eval'}"])["classes"]
    for name, old in before["ap50"].items():
        new = scores[name]["ap50"]
        yield Figure(f"{name}, on the first run's racks", f"{new:.3f}, was {old:.3f}", "within 0.01", new > old - 0.01)
