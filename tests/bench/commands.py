"""Each command at one size and at ten times that: from a shell, and through `execute` in a warm process.

The inputs have a seed, tubes and parts that nothing was tuned on.
ONLY=a,b selects rows, and KEEP=DIR keeps their inputs.
"""

import os
import shutil
from functools import partial
from pathlib import Path

from inhand.shared.commands.launch import configure, execute
from inhand.sim.bins.stages import render_test_scenes, take_photos
from support.marker import MarkerScene
from support.parts import write_parts

from bench import Figure, time_call, time_command

SEED = 21
PAIRS_PER_TAKE = 20
CELL = f"objects=vials seed={SEED}"
WEIGHTS = "weights={large}/train/weights.pt"
# For each row: what is counted, the usual count, and the command.
# {inputs} is the directory of the size that is measured, and {large} that of the tenfold size.
ROWS = {
    "plan": ("captures a class", 20, f"plan {CELL} plan.captures={{count}}"),
    "collect": ("captures a class", 8, f"collect {CELL} plan.captures={{count}} collect.racks={{rack_count}}"),
    "cut captures": ("captures a class", 8, "cut captures={inputs}/collect"),
    "synth": ("images", 300, "synth cutouts={large}/cut-captures synth=geometric images={count}"),
    "train": ("epochs", 1, "train data={large}/synth model=small model.windows=2400 epochs={count}"),
    "eval": ("frames", 20, f"eval {WEIGHTS} data={{inputs}}/racks"),
    "detect": ("frames", 20, f"detect {WEIGHTS} source={{inputs}}/racks/images"),
    "export": ("model", None, f"export {WEIGHTS}"),
    "calibrate": ("views an arm", 8, f"calibrate {CELL} calibrate.views={{count}}"),
    "pick": ("tubes", 2, f"pick {WEIGHTS} {CELL} calibration={{large}}/calibrate trials={{count}}"),
    "cut photos": ("photos", 3, "cut photos={inputs}/photos/parts"),
    "cut labelled": ("images", 10, "cut labelled={inputs}/bins"),
    "synth photo": ("images", 300, "synth cutouts={large}/cut-photos synth=photo task=segment images={count}"),
    "train masks": ("windows", 160, "train data={large}/synth-photo epochs=1 model.windows={count}"),
    "render": ("images", 100, f"render meshes={{inputs}}/cad images={{count}} task=segment seed={SEED}"),
    "marker": ("pairs", 60, "marker frames={inputs}/pairs"),
    "grasp": ("images", 10, "grasp data={inputs}/bins"),
    "doctor": ("install", None, "doctor"),
}


def prepare_inputs(row, count, directory, large_directory):
    setup = configure("doctor", ["scene=bin"]).workcell.setup
    if row in ("eval", "detect"):
        pasting = ["synth=geometric", f"images={count}", "seed=1", "synth.val_share=0.99"]
        execute("synth", [f"cutouts={large_directory}/cut-captures", *pasting, f"out={directory}/racks"])
    elif row == "cut photos":
        take_photos(directory / "photos", setup, SEED, {"parts": ["cylinder"]}, count)
    elif row in ("grasp", "cut labelled"):
        render_test_scenes(directory / "bins", setup, count, SEED, {})
    elif row == "render" and not (directory / "cad").exists():
        write_parts(directory / "cad")
    elif row == "marker" and not (directory / "pairs").exists():
        for take_index in range(count // PAIRS_PER_TAKE):
            scene = MarkerScene(SEED + take_index)
            for pair_index in range(PAIRS_PER_TAKE):
                scene.write_pair(directory / "pairs", f"{take_index:02d}-{pair_index:02d}", "jpg", shake_px=3)


def measure(directory):
    directory = Path(os.environ.get("KEEP", directory))
    large_directory = directory / "tenfold"
    warm_output = directory / "warm"
    yield Figure("--help", f"{time_command('--help')[0]:.2f} s")
    for row in os.environ["ONLY"].split(",") if "ONLY" in os.environ else ROWS:
        unit, usual_count, template = ROWS[row]
        counts = {"usual": usual_count, "tenfold": 10 * usual_count} if usual_count else {"usual": 1}
        for size, count in counts.items():
            inputs = directory / size
            prepare_inputs(row, count, inputs, large_directory)
            line = template.format(count=count, rack_count=count // 8 + 1, large=large_directory, inputs=inputs)
            command, *overrides = line.split()
            output = inputs / row.replace(" ", "-")
            shutil.rmtree(output, ignore_errors=True)
            shell_seconds, peak_bytes = time_command(command, *overrides, f"out={output}")
            for _ in range(2 if size == "usual" else 1):  # the first call loads the libraries
                shutil.rmtree(warm_output, ignore_errors=True)
                python_seconds, _ = time_call(partial(execute, command, [*overrides, f"out={warm_output}"]))
            measured = f"{shell_seconds:.1f} s, {peak_bytes / 1e9:.1f} GB; from Python {python_seconds:.1f} s"
            yield Figure(f"{row}, {count} {unit}", measured)
