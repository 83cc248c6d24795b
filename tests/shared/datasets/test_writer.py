"""YOLO rows, resumption, and the invalidation of ultralytics' label cache."""

from itertools import count

import numpy as np
import pytest
from inhand.shared.datasets.records import Label
from inhand.shared.datasets.writer import DatasetSample, format_yolo_box, split_into_batches, write_dataset
from inhand.shared.errors import InputError
from inhand.shared.runtime.stage_cache import run_stage
from support.outputs import Killed, kill_after, read_tree

CACHE_FILE = "labels/train.cache"


def write_stage(directory, box_x, after_writing=lambda: None, before_batch=lambda batch: None):
    """Run a stage that writes two batches of one image, each with a box whose left edge is at `box_x`."""

    def generate_samples(batch):
        before_batch(batch)
        return [DatasetSample(np.zeros((32, 32, 3), np.uint8), [Label("part", (box_x, 4, 20, 20))])]

    def write_files(output_directory):
        batches = split_into_batches("train", range(2), 1)
        result = write_dataset(output_directory, ["part"], batches, generate_samples, None)
        after_writing()
        return result

    return run_stage(directory, "synth", {"box_x": box_x}, write_files)


def raise_input_error():
    raise InputError("simulated failure")


def test_yolo_box_corners_round_trip_inside_image():
    rng = np.random.default_rng(0)
    for size in rng.integers(16, 9000, (500, 2)):
        box = np.clip(np.sort(rng.uniform(-0.4, 1.4, (2, 2)), axis=0), (0, 0), (1, 1))
        if np.all(box[1] - box[0] > 0.001):
            row = format_yolo_box(0, (box * size).ravel().tolist(), *size.tolist())
            x, y, width, height = map(float, row.split()[1:])
            corners = np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
            assert np.all((corners >= 0) & (corners <= 1))
            assert corners == pytest.approx(box.ravel(), abs=3e-6)


def test_interrupted_dataset_resumes_at_unfinished_batch(tmp_path):
    def fail_in_second_batch(batch):
        if batch.indices[0] == 1:
            raise_input_error()

    with pytest.raises(InputError):
        write_stage(tmp_path, 1, before_batch=fail_in_second_batch)
    generated = []
    stage = write_stage(tmp_path, 1, before_batch=generated.append)
    assert [list(batch.indices) for batch in generated] == [[1]]
    assert stage.result["labels"] == {"part": 2}


def test_stage_interrupted_after_writing_dataset_resumes(tmp_path):
    with pytest.raises(InputError):
        write_stage(tmp_path, 1, after_writing=raise_input_error)
    assert write_stage(tmp_path, 1).result["labels"] == {"part": 2}


def test_label_cache_created_before_commit_is_deleted(tmp_path):
    write_stage(tmp_path, 1)
    write_stage(tmp_path, 2, after_writing=(tmp_path / CACHE_FILE).touch)
    assert not (tmp_path / CACHE_FILE).exists()


def test_failed_replacement_keeps_label_cache(tmp_path):
    write_stage(tmp_path, 1)
    (tmp_path / CACHE_FILE).touch()
    expected = read_tree(tmp_path)
    with pytest.raises(InputError):
        write_stage(tmp_path, 2, after_writing=raise_input_error)
    assert read_tree(tmp_path) == expected


def test_leftover_label_cache_is_deleted_on_first_write(tmp_path):
    (tmp_path / "labels").mkdir()
    (tmp_path / CACHE_FILE).touch()
    write_stage(tmp_path, 1)
    assert not (tmp_path / CACHE_FILE).exists()


def test_interrupted_commit_deletes_label_cache_on_completion(tmp_path):
    for operation_count in count(step=3):
        directory = tmp_path / str(operation_count)
        write_stage(directory, 1)
        (directory / CACHE_FILE).touch()
        try:
            with kill_after(operation_count):
                write_stage(directory, 2)
            break
        except Killed:
            write_stage(directory, 2)
        assert not (directory / CACHE_FILE).exists()
    assert operation_count > 15
