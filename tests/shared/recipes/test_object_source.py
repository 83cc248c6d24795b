"""Which objects apply to captures that are replayed."""

import json
import shutil

import pytest
import yaml
from inhand.shared.commands.launch import compose_config, configure, execute
from inhand.shared.errors import InputError
from inhand.shared.learning.detector import Detector
from inhand.shared.recipes.tubes.object_source import resolve_replayed_objects
from inhand.shared.tubes.sorting.reference_lookup import load_references

MERGE = {"blue": "blue or tall", "tall": "blue or tall"}
TRAINING = ["epochs=1", "model.windows=16"]


def write_objects(path, **colour):
    """Two types that share a cap. One has the name of a default type, whose `max_covered` is 0.4."""
    cap = {"diameter_mm": 15, "height_mm": 14, **colour}
    tubes = {
        "blue": {"diameter_mm": 12, "length_mm": 85, "cap": cap},
        "tall": {"diameter_mm": 12, "length_mm": 100, "cap": dict(cap), "max_covered": 0.3},
    }
    path.write_text(yaml.safe_dump({"tubes": tubes}))
    return f"objects={path}"


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    directory = tmp_path_factory.mktemp("recorded")
    objects = write_objects(directory / "objects.yaml", colour=[200, 120, 60])
    execute("collect", [objects, "plan.captures=2", "collect.racks=1", f"out={directory / 'captures'}"])
    return directory / "captures"


@pytest.fixture
def legacy_captures(captures, tmp_path):
    """Without `objects.json`, in a run's directory."""
    ignored = shutil.ignore_patterns("objects.json", "stages")
    return shutil.copytree(captures, tmp_path / "run/stages/collect-0", ignore=ignored)


def resolve_objects(captures, *overrides, needs_max_covered=False):
    collection = configure("run", [f"captures={captures}", *overrides]).collection
    configured = collection.workcell.tube_setup.objects
    return resolve_replayed_objects(
        configured, captures, is_chosen=collection.has_chosen_objects, needs_max_covered=needs_max_covered
    )


def set_default_colours(captures):
    record = json.loads((captures / "stage.json").read_text())
    for tube in record["inputs"]["setup"]["objects"]["tubes"].values():
        tube["cap"]["colour"] = [235, 235, 230]
    (captures / "stage.json").write_text(json.dumps(record))


def test_replay_takes_the_shared_cap_and_max_covered_from_the_recording(captures, tmp_path):
    summary = execute("run", [f"captures={captures}", "synth=rack", "images=4", *TRAINING, f"out={tmp_path}"])
    synth_record = json.loads((tmp_path / summary["stages"]["synth"] / "stage.json").read_text())
    assert Detector(tmp_path / "weights.pt").metadata.merge == MERGE
    assert synth_record["inputs"]["settings"]["max_covered_by_class"] == {"tall": 0.3}


def test_staged_route_carries_the_shared_cap_and_the_reference(captures, tmp_path):
    execute("cut", [f"captures={captures}", f"out={tmp_path / 'cut'}"])
    execute("synth", [f"cutouts={tmp_path / 'cut'}", "synth=geometric", "images=4", f"out={tmp_path / 'synth'}"])
    summary = execute("train", [f"data={tmp_path / 'synth'}", "model=small", *TRAINING, f"out={tmp_path / 'train'}"])
    detector = Detector(weights := tmp_path / "train/weights.pt")
    assert (detector.names, detector.metadata.merge, summary["skipped"]) == (["blue or tall"], MERGE, [])
    assert sorted(load_references(weights, detector.metadata.attachments)) == ["blue", "tall"]


def test_given_objects_override_the_recording(captures, tmp_path):
    assert resolve_objects(captures, write_objects(tmp_path / "objects.yaml")).shared_cap_classes == {}


@pytest.mark.parametrize(("preset", "missing_names"), [("vials", "blue, tall"), ("tubes", "tall")])
def test_given_objects_must_describe_every_recorded_type(captures, preset, missing_names):
    with pytest.raises(InputError, match=f"objects= does not describe {missing_names}"):
        resolve_objects(captures, f"objects={preset}")


def test_stage_record_supplies_the_shared_cap(legacy_captures):
    assert resolve_objects(legacy_captures).shared_cap_classes == MERGE


def test_unrecorded_max_covered_is_refused_where_it_is_used(legacy_captures):
    with pytest.raises(InputError, match=r"max_covered.*give the objects="):
        resolve_objects(legacy_captures, needs_max_covered=True)


def test_ambiguous_default_colour_is_refused(legacy_captures):
    set_default_colours(legacy_captures)
    with pytest.raises(InputError, match="whether blue and tall share a cap"):
        resolve_objects(legacy_captures)


def test_captures_without_any_record_are_refused_if_caps_may_be_shared(legacy_captures):
    (legacy_captures / "stage.json").unlink()
    with pytest.raises(InputError, match="whether blue and tall share a cap"):
        resolve_objects(legacy_captures)


@pytest.mark.parametrize(("colour", "expected"), [({"colour": [235, 235, 230]}, MERGE), ({}, {})])
def test_command_record_of_a_run_completes_its_stage_record(legacy_captures, tmp_path, colour, expected):
    set_default_colours(legacy_captures)
    values = compose_config("run", [write_objects(tmp_path / "objects.yaml", **colour)])
    (tmp_path / "run/.inhand-command.json").write_text(json.dumps({"values": values}))
    objects = resolve_objects(legacy_captures, needs_max_covered=True)
    assert (objects.shared_cap_classes, objects.tubes["tall"].max_covered) == (expected, 0.3)
