"""Each job of a sweep, and each experiment, is configured as the same command would be alone."""

import json

import pytest
from inhand.shared.commands.configuration import create_task
from inhand.shared.commands.launch import compose_config
from inhand.shared.commands.overrides import parse_overrides
from inhand.shared.commands.sweep_expansion import expand_sweep
from inhand.shared.errors import InputError


def expand(command, *arguments):
    return expand_sweep(command, parse_overrides(arguments, ""))


@pytest.mark.parametrize(
    ("command", "key", "values", "other_overrides"),
    [
        ("run", "recipe", ["meshes", "pallets", "photos", "marker", "bin"], ["images=10", "task=segment"]),
        ("run", "scene", ["tubes", "bin"], []),
        ("run", "experiment", ["smoke", "laptop"], ["images=10"]),
        ("calibrate", "scene", ["tubes", "bin"], ["seed=3"]),
    ],
)
def test_sweep_job_equals_single_command(command, key, values, other_overrides):
    jobs = expand(command, f"{key}={','.join(values)}", *other_overrides)
    expected = {f"{key}={value}": compose_config(command, [f"{key}={value}", *other_overrides]) for value in values}
    assert {job.name: job.config for job in jobs} == expected


def test_swept_recipes_receive_image_count():
    jobs = expand("run", "recipe=meshes,pallets", "images=10,20")
    assert [(job.name, job.config["render"]["images"]) for job in jobs] == [
        (f"recipe={recipe},images={count}", count) for recipe in ("meshes", "pallets") for count in (10, 20)
    ]


def test_swept_bin_scene_uses_ur10e():
    assert [len(job.config["robot"]["arms"]) for job in expand("run", "scene=tubes,bin")] == [2, 1]


def test_range_and_lists_are_swept():
    jobs = expand("synth", "cutouts=x", "seed=range(2)", "count=[1,2],[3,4]")
    assert [(job.config["seed"], job.config["synth"]["count"]) for job in jobs] == [
        (seed, count) for seed in range(2) for count in ([1, 2], [3, 4])
    ]


@pytest.mark.parametrize(("suffix", "binning", "source"), [("", 2, None), ("_paper", 1, "yolov5xu.pt")])
@pytest.mark.parametrize(("table_number", "row_count"), [(2, 8), (3, 7), (4, 8), (5, 4), (6, 9)])
def test_table_has_the_papers_rows(table_number, row_count, suffix, binning, source):
    jobs = expand("run", f"experiment=table{table_number}{suffix}")
    assert len({json.dumps(job.config, sort_keys=True) for job in jobs}) == row_count
    for job in jobs:
        recipe = create_task(job.config)
        assert (recipe.collection.workcell.sensor.binning, recipe.training.model.source) == (binning, source)
        assert recipe.collection.plan.views == "even"
        assert not recipe.training_sets.synth.geometric
        assert 0.6 < job.paper < 1


@pytest.mark.parametrize(("name", "job_count"), [("compare", 9), ("captures", 10), ("untuned", 2), ("table2", 8)])
def test_compared_rows_share_their_training_schedule(name, job_count):
    models = [create_task(job.config).training.model for job in expand("run", f"experiment={name}")]
    schedules = {model.model_dump_json(exclude={"zoom"}) for model in models}
    assert (len(models), len(schedules)) == (job_count, 1)


def test_typed_keys_override_the_selected_rows():
    jobs = expand("run", "experiment=compare", "seed=7", "row=CL200", "rendered=10,20")
    assert [(job.name, job.config["seed"]) for job in jobs] == [
        ("row=CL200,rendered=10", 7),
        ("row=CL200,rendered=20", 7),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["experiment=compare", "row=CL20"], "did you mean CL200"),
        (["seed=range(1000000000)"], "at most 2000 jobs"),
        (["experiment=table2,table3"], "one at a time"),
        (["seed=0,1", "seed=2"], "give it once"),
    ],
)
def test_invalid_sweep_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        expand("run", *arguments)
