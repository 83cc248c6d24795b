"""Train a detector of four tube types in the twin, stage by stage. It takes about five minutes on two cores."""

from pathlib import Path

import inhand

OUTPUT = Path("runs/examples/01")

if __name__ == "__main__":
    captures = inhand.collect_captures(output_directory=OUTPUT / "captures")
    cutouts = inhand.cut_captures(captures, output_directory=OUTPUT / "cutouts")
    print("cut-outs:", cutouts.counts)

    dataset = inhand.synthesize_dataset(cutouts, output_directory=OUTPUT / "dataset", preset="geometric")
    model = inhand.train_detector(dataset, output_directory=OUTPUT / "model", preset="small")
    scores = inhand.evaluate_detector(model, dataset, output_directory=OUTPUT / "scores")
    print(f"mAP50 on the pasted validation images: {scores.map50}")
