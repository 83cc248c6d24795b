"""The evaluation stage, with released weights that find every drawn disc."""

import json

import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.learning.evaluate import evaluate_model
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support.disc_scenes import RELEASED_WEIGHTS, write_disc_dataset


def compute_reference_map50(directory, max_detections=100):
    truth = COCO(directory / "truth.json")
    evaluation = COCOeval(truth, truth.loadRes(str(directory / "predictions.json")), "bbox")
    evaluation.params.maxDets = [max_detections]
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][0, :, :, 0, 0]
    return precision[precision >= 0].mean()


def run_eval(data, output_directory):
    return execute("eval", [f"weights={RELEASED_WEIGHTS}", f"data={data}", f"out={output_directory}"])


def test_eval_counts_every_object_in_a_crowded_image(tmp_path):
    summary = run_eval(write_disc_dataset(tmp_path / "data", [1], grid=(16, 16)), tmp_path / "out")
    assert summary["map50"] == compute_reference_map50(tmp_path / "out", summary["max_detections"]) == 1


def test_eval_matches_names_that_differ_in_case(tmp_path):
    summary = run_eval(write_disc_dataset(tmp_path / "data", [1], {"red": "Red", "green": "green"}), tmp_path / "out")
    assert (summary["map50"], summary["matched_classes"]) == (1, {"Red": "red"})


def test_eval_reports_an_unlearned_class_and_omits_it_from_the_mean(tmp_path):
    summary = run_eval(write_disc_dataset(tmp_path / "data", [1], {"red": "red", "green": "lid"}), tmp_path / "out")
    assert summary["map50"] == compute_reference_map50(tmp_path / "out") == 1
    assert summary["unlearned_classes"] == {"lid": 6}
    assert "never learned (lid)" in summary["scored_on"]


@pytest.fixture(scope="module")
def joint_evaluation(tmp_path_factory):
    """The paths of a correct dataset and of one with swapped labels, and the stage that evaluated both."""
    directory = tmp_path_factory.mktemp("joint")
    paths = [
        write_disc_dataset(directory / "correct", [1, 2]),
        write_disc_dataset(directory / "swapped", [3], {"red": "green", "green": "red"}),
    ]
    return paths, evaluate_model(RELEASED_WEIGHTS, paths, directory / "out")


def test_evaluate_model_pools_several_datasets(joint_evaluation):
    _, stage = joint_evaluation
    assert stage.result["map50"] == pytest.approx(compute_reference_map50(stage.path), abs=1e-4)
    assert len(json.loads((stage.path / "truth.json").read_text())["images"]) == stage.result["images"] == 3


def test_evaluate_model_also_reports_each_dataset_alone(joint_evaluation, tmp_path):
    paths, stage = joint_evaluation
    for path in paths:
        expected = evaluate_model(RELEASED_WEIGHTS, path, tmp_path / path.name).result
        assert stage.result["datasets"][str(path)] == {key: expected[key] for key in ("map50", "map50_95", "images")}
