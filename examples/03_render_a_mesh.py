"""Render a CAD model into a dataset with masks. Open `preview.html` in the output to see it."""

from pathlib import Path

import trimesh

import inhand

OUTPUT = Path("runs/examples/03")

if __name__ == "__main__":
    # A directory of your own STL or STEP files, each named after its class, replaces this spacer.
    (OUTPUT / "cad").mkdir(parents=True, exist_ok=True)
    trimesh.creation.annulus(r_min=6, r_max=15, height=10).export(OUTPUT / "cad/spacer.stl")

    dataset = inhand.render_dataset(
        OUTPUT / "cad",
        output_directory=OUTPUT / "dataset",
        unit="mm",
        images=60,
        task="segment",
        settings=inhand.RenderSettings(count=(3, 8)),
    )
    print(dataset.label_counts, dataset.directory / "preview.html")
