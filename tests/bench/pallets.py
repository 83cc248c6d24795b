"""`inhand run recipe=pallets`, scored on real photos. CASES="boxes masks" selects cases; KEEP=DIR keeps the runs."""

import os
from pathlib import Path

from inhand.shared.commands.launch import execute
from support.truth import find_real_data

from bench import Figure, time_call


def measure(directory):
    if not (photos := find_real_data("pallets")):
        yield Figure("pallets", "skipped, since INHAND_TEST_DATA does not name the real data")
        return
    directory = Path(os.environ.get("KEEP", directory))
    cases = os.environ.get("CASES", "boxes masks").split()
    if "boxes" in cases:
        yield from measure_boxes(directory, photos)
    if "masks" in cases:
        yield from measure_masks(directory, photos)


def measure_boxes(directory, photos):
    overrides = ["recipe=pallets", f"test={photos}", "darken=[0.2,0.4,0.6,0.8]", f"out={directory / 'boxes'}"]
    seconds, summary = time_call(lambda: execute("run", overrides))
    map50 = summary["map50"]
    yield Figure("real photos, mAP50", f"{map50:.3f} (50-95 {summary['map50_95']:.3f})", "0.80", map50 >= 0.8)
    yield Figure("time", f"{seconds / 60:.1f} minutes ({summary['seconds']})", "≤ 45", seconds <= 45 * 60)
    darkened = {darkening: scores["map50"] for darkening, scores in summary["darkened"].items()}
    yield Figure("darkened", str(darkened), "85% kept", darkened["80%"] >= 0.85 * map50)
    rendered = {arrangement: scores["ap50"] for arrangement, scores in summary["rendered"].items()}
    yield Figure("rendered, AP50", str(rendered))


def measure_masks(directory, photos):
    run_directory = directory / "masks"
    overrides = ["recipe=pallets", "task=segment", "images=3000", "epochs=6", "test_frames=30", f"out={run_directory}"]
    run = execute("run", overrides)
    for data_name, data in (("real photos", photos), ("rendered", run_directory / run["stages"]["scenes"])):
        for method, refinement in (("direct", []), ("its boxes and SAM", ["refine=sam"])):
            overrides = [
                f"weights={run['weights']}",
                f"data={data}",
                *refinement,
                f"out={directory / data_name / method}",
            ]
            summary = execute("eval", overrides)
            ap50 = {class_name: scores["ap50"] for class_name, scores in summary["mask_classes"].items()}
            seconds_per_image = summary["seconds"]["score"] / summary["images"]
            yield Figure(f"{data_name}, {method}, mask AP50", f"{ap50}, {seconds_per_image:.2f} s an image")
