"""The invisible marker in the twin: its masks against the ground truth, and `recipe=marker`."""

from inhand.shared.commands.launch import execute
from support.uv_booth import measure_twin_ious

from bench import Figure, time_call

SEED = 11
TAKE_COUNT = 12
PAIR_COUNT = 15
# Whether the room is dark, its description, and the target for the mean IoU.
CONDITIONS = ((True, "dark", 0.95), (False, "lit, moving camera", 0.90))


def measure(directory):
    yield from measure_masks(directory)
    yield measure_recipe(directory / "run")


def measure_masks(directory):
    for object_name in ("cloth", "cable"):
        for is_dark, description, min_iou in CONDITIONS:
            ious = measure_twin_ious(
                directory / f"{object_name}{is_dark}",
                object_name,
                is_dark=is_dark,
                take_count=TAKE_COUNT,
                pair_count=PAIR_COUNT,
                seed=SEED,
            )
            text = f"{ious.mean():.3f}, minimum {ious.min():.2f}; {len(ious)} of {TAKE_COUNT * PAIR_COUNT} pairs kept"
            yield Figure(f"{object_name}, {description}, IoU", text, f"≥ {min_iou}", ious.mean() >= min_iou)


def measure_recipe(directory):
    overrides = ["recipe=marker", "cell.painted.handheld=true", "darken=[0.8]", f"seed={SEED}", f"out={directory}"]
    seconds, summary = time_call(lambda: execute("run", overrides))
    text = (
        f"{summary['iou']:.3f}; unpainted {summary['rendered']['unpainted']['iou']:.3f}; "
        f"80% darker {summary['darkened']['80%']['iou']:.3f}; {seconds / 60:.1f} minutes"
    )
    return Figure("new backgrounds, IoU", text, "≥ 0.90", summary["iou"] >= 0.9)
