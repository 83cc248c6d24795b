"""`inhand run` with its defaults. SEEDS="0 1 2" runs it for several seeds."""

import json
import os

from bench import Figure, time_command


def measure(directory):
    for seed in os.environ.get("SEEDS", "0").split():
        seconds, peak_bytes = time_command("run", f"seed={seed}", f"out={directory / seed}")
        minutes = seconds / 60
        summary = json.loads((directory / seed / "summary.json").read_text())
        scores = f"{summary['map50']:.3f} (mAP50-95 {summary['map50_95']:.3f}; {summary['ap50']})"
        met = summary["map50"] >= 0.98 and min(summary["ap50"].values()) >= 0.95
        yield Figure(f"seed {seed}, mAP50", scores, "≥ 0.98, and each class ≥ 0.95", met)
        yield Figure(f"seed {seed}, time", f"{minutes:.1f} minutes ({summary['seconds']})", "about 10", minutes < 11)
        yield Figure(f"seed {seed}, memory of all processes", f"{peak_bytes / 1e9:.1f} GB", "under 4", peak_bytes < 4e9)
