"""`inhand train` against stock `yolo train` on the CPU: the same network, images, batch, optimizer and steps."""

import csv
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from inhand.assets import ASSETS
from inhand.shared.commands.launch import execute
from inhand.shared.datasets.reader import read_dataset
from inhand.shared.datasets.records import Label
from inhand.shared.datasets.writer import DatasetSample, split_into_batches, write_dataset
from inhand.shared.learning.inference_metadata import InferenceMetadata
from inhand.shared.learning.settings import ModelSettings
from inhand.shared.learning.training_crops import CropSampler
from inhand.shared.runtime.filesystem import OutputDirectory

from bench import Figure, time_call

SCRIPTS_DIRECTORY = Path(sys.executable).parent
CROP_COUNTS = {"train": 4800, "val": 320}
EPOCH_COUNT = 3
SAME_HYPERPARAMETERS = (
    "batch=16 nbs=16 optimizer=AdamW lr0=0.005 momentum=0.9 warmup_epochs=0.5 warmup_bias_lr=0 cls=1.5 "
    "weight_decay=0.05 plots=False"
)
# ultralytics' own augmentation would lower its score and its speed.
NO_AUGMENTATION = "mosaic=0 close_mosaic=0 scale=0 translate=0 fliplr=0 hsv_h=0 hsv_s=0"


class TrainingMeasurement(NamedTuple):
    """Rates are in images per second."""

    command_rate: float
    epoch_rate: float
    map50: float


def write_crop_dataset(directory):
    """Stock training cannot sample crops, so both trainers get pasted racks that are cropped beforehand."""
    execute("collect", ["plan.captures=8", "collect.racks=5", f"out={directory / 'captures'}"])
    execute("cut", [f"captures={directory / 'captures'}", f"out={directory / 'cut'}"])
    execute("synth", [f"cutouts={directory / 'cut'}", "synth=geometric", "images=500", f"out={directory / 'racks'}"])
    racks = read_dataset(directory / "racks")
    samplers = {
        split: CropSampler(racks.splits[split], racks.names, ModelSettings(), InferenceMetadata(), augment=False)
        for split in CROP_COUNTS
    }

    def generate_samples(batch):
        for index in batch.indices:
            crop = samplers[batch.split].sample_crop(0, batch.split, index)
            objects = zip(crop.classes, crop.boxes.tolist(), strict=True)
            yield DatasetSample(crop.image, [Label(racks.names[class_id], box) for class_id, box in objects])

    batches = [batch for split, count in CROP_COUNTS.items() for batch in split_into_batches(split, range(count), 400)]
    write_dataset(OutputDirectory(directory / "crops"), racks.names, batches, generate_samples, racks.grey)
    return directory / "crops/data.yaml"


def measure_training(command, data, directory, *, metrics_path, weights_path):
    environment = {**os.environ, "YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(directory)}
    command = [*command, f"data={data}", f"epochs={EPOCH_COUNT}", "device=cpu"]
    seconds, _ = time_call(
        lambda: subprocess.run(command, check=True, capture_output=True, env=environment, cwd=directory)
    )
    with metrics_path.open() as file:
        epoch_seconds = float(list(csv.DictReader(file))[-1]["time"])
    output_directory = directory / f"eval-{command[0].name}"
    map50 = execute("eval", [f"weights={weights_path}", f"data={data}", f"out={output_directory}"])["map50"]
    image_count = EPOCH_COUNT * CROP_COUNTS["train"]
    return TrainingMeasurement(image_count / seconds, image_count / epoch_seconds, map50)


def compare_rates(title, rate, stock_rate):
    measured = f"{rate:.0f} images/s against {stock_rate:.0f}, {rate / stock_rate:.1f}×"
    return Figure(title, measured, "≥ 2×", rate >= 2 * stock_rate)


def measure(directory):
    data = write_crop_dataset(directory)
    (directory / "Ultralytics").mkdir()
    (directory / "Ultralytics/Arial.ttf").touch()  # or it downloads the font, which it needs only for plots
    # This compiles the loss.
    execute("train", ["model=small", f"data={data}", "epochs=1", "model.windows=16", f"out={directory / 'warm-up'}"])
    inhand = measure_training(
        [SCRIPTS_DIRECTORY / "inhand", "train", "model=small", f"out={directory / 'inhand'}"],
        data,
        directory,
        metrics_path=directory / "inhand/training/results.csv",
        weights_path=directory / "inhand/weights.pt",
    )
    stock_command = [SCRIPTS_DIRECTORY / "yolo", "detect", "train", f"model={ASSETS / 'models/small.yaml'}"]
    stock_command += [f"imgsz={ModelSettings().window}", f"project={directory}", "name=stock"]
    stock = measure_training(
        [*stock_command, *SAME_HYPERPARAMETERS.split(), *NO_AUGMENTATION.split()],
        data,
        directory,
        metrics_path=directory / "stock/results.csv",
        weights_path=directory / "stock/weights/best.pt",
    )
    yield compare_rates("whole command", inhand.command_rate, stock.command_rate)
    yield compare_rates("epochs alone", inhand.epoch_rate, stock.epoch_rate)
    measured = f"{inhand.map50:.3f} against {stock.map50:.3f}"
    yield Figure("mAP50 on the val crops", measured, "no more than 0.01 lower", inhand.map50 > stock.map50 - 0.01)
