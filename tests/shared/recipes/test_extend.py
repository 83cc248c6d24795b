"""`extend=` adds a tube type to an earlier run."""

import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
import yaml
from inhand.assets import ASSETS
from inhand.shared.commands.launch import execute
from inhand.shared.cutouts.review import CutoutReview
from inhand.shared.errors import InputError
from inhand.shared.learning.detector import Detector
from inhand.shared.learning.ultralytics_backend.loading import load_model
from inhand.shared.tubes.sorting.reference_lookup import load_references

SMALL_COLLECTION = ["plan.captures=3", "collect.racks=1"]
SMALL_RUN = [*SMALL_COLLECTION, "images=8", "model.windows=32", "test_frames=1", "epochs=1"]


class Run(NamedTuple):
    directory: Path
    summary: dict

    def get_stage(self, name):
        return self.directory / self.summary["stages"][name]


def write_objects(directory, **cap_diameters):
    """Returns the override that names the file."""
    tube = {"diameter_mm": 12, "length_mm": 90}
    tubes = {name: {**tube, "cap": {"diameter_mm": mm, "height_mm": 15}} for name, mm in cap_diameters.items()}
    (directory / "objects.yaml").write_text(yaml.safe_dump({"tubes": tubes}))
    return f"objects={directory / 'objects.yaml'}"


def read_references(weights):
    return load_references(Path(weights), Detector(weights).metadata.attachments)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A run that has been moved."""
    directory = tmp_path_factory.mktemp("first")
    summary = execute("run", [write_objects(directory, b=14, c=16), *SMALL_RUN, f"out={directory / 'run'}"])
    return Run((directory / "run").rename(directory / "moved"), summary)


@pytest.fixture(scope="module")
def reviewed(first, tmp_path_factory):
    """A copy of it in which one cut-out is rejected."""
    run = Run(shutil.copytree(first.directory, tmp_path_factory.mktemp("reviewed") / "run"), first.summary)
    review = CutoutReview(run.get_stage("cut"))
    review.set_rejected(review.read_cutouts()[0][:1])
    return run


@pytest.fixture(scope="module")
def extended(reviewed, tmp_path_factory):
    directory = tmp_path_factory.mktemp("extended")
    overrides = [write_objects(directory, a=15, b=14, c=16), f"extend={reviewed.directory}", "model.learning_rate=1e-9"]
    return Run(directory, execute("run", [*overrides, *SMALL_RUN, f"out={directory}"]))


def test_extend_captures_only_the_new_type(first, extended):
    summary = extended.summary
    assert (first.summary["handovers"], summary["handovers"], summary["reused_classes"]) == (2, 1, ["b", "c"])
    assert summary["rack_seconds"] == 0
    assert 3 < summary["in_hand_seconds"] < 0.7 * first.summary["in_hand_seconds"]
    assert len(list(extended.get_stage("collect").glob("a-*.json"))) == 3


def test_extend_copies_the_earlier_captures(first, extended):
    paths = list(first.get_stage("collect").glob("*-0*"))
    assert paths
    assert all((extended.get_stage("collect") / path.name).read_bytes() == path.read_bytes() for path in paths)


def test_extend_inherits_rejections(reviewed, extended):
    def list_accepted(run):
        return [cutout.path.name for cutout in CutoutReview(run.get_stage("cut")).read_cutouts()[0]]

    assert [name for name in list_accepted(extended) if not name.startswith("a-")] == list_accepted(reviewed)


def test_extend_keeps_each_old_class_output(first, extended):
    old, new = (load_model(run.directory / "weights.pt").model.model[-1].cv3[0][-1].weight for run in (first, extended))
    assert torch.allclose(new[1:], old, atol=1e-3)  # the new class comes first


def test_extended_weights_hold_every_appearance_reference(extended):
    attachments = Detector(extended.directory / "weights.pt").metadata.attachments
    assert sorted(load_references(Path("elsewhere.pt"), attachments)) == ["a", "b", "c"]


def test_onnx_export_keeps_the_appearance_reference(first, tmp_path):
    exported = execute("export", [f"weights={first.directory / 'weights.pt'}", f"out={tmp_path}"])["weights"]
    assert read_references(exported) == read_references(first.directory / "weights.pt") != {}


def test_weights_without_a_reference_get_it_from_their_run(first):
    weights = first.directory / "weights.pt"
    assert load_references(weights, {}) == read_references(weights) != {}


def test_extend_without_objects_takes_the_recorded_ones(first, tmp_path):
    summary = execute("collect", [*SMALL_COLLECTION, f"extend={first.directory}", f"out={tmp_path}"])
    assert summary["classes"] == summary["reused_classes"] == ["b", "c"]


def test_extend_recaptures_changed_type_and_omits_removed_one(first, tmp_path):
    overrides = [write_objects(tmp_path, b=15), *SMALL_COLLECTION, f"extend={first.directory}"]
    assert execute("collect", [*overrides, f"out={tmp_path / 'captures'}"])["reused_classes"] == []
    assert {path.name.split("-")[0] for path in (tmp_path / "captures").glob("*.png")} == {"b", "_rack", "_table"}


def test_summary_counts_reused_captures(first, tmp_path):
    overrides = [write_objects(tmp_path, b=14), "plan.captures=2", "collect.racks=0", f"extend={first.directory}"]
    summary = execute("collect", [*overrides, f"out={tmp_path / 'captures'}"])
    assert (summary["captures_per_class"], summary["racks"]) == (3, 1)


def test_extend_refuses_captures_of_an_edited_urdf(tmp_path):
    urdf = next(shutil.copytree(ASSETS / "yumi", tmp_path / "robot").glob("*.urdf"))
    overrides = [write_objects(tmp_path, b=14), "plan.captures=1", "collect.racks=0", f"robot.urdf={urdf}"]
    execute("collect", [*overrides, f"out={tmp_path / 'old'}"])
    urdf.write_text(urdf.read_text() + "<!-- edited -->")
    with pytest.raises(InputError, match="another robot="):
        execute("collect", [*overrides, f"extend={tmp_path / 'old'}", f"out={tmp_path / 'new'}"])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("extend={first} sensor=phoxi_full out={empty}/out", "another sensor="),
        ("extend={first} out={first}", "give another out="),
        ("extend={empty} out={empty}/out", "holds no finished"),
    ],
)
def test_invalid_extend_is_refused_before_writing(first, tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        execute("run", overrides.format(first=first.directory, empty=tmp_path).split())
    assert not list(tmp_path.iterdir())
