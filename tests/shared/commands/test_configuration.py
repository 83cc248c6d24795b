"""From overrides, presets and users' files to typed tasks."""

import pytest
from inhand.shared.commands.launch import compose_config, configure
from inhand.shared.commands.launch_settings import LaunchSettings
from inhand.shared.errors import InputError


def write_yaml(directory, text):
    path = directory / "my file.yaml"
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    "name", ["a b,c [1] (é) 管", "it's", 'say "x"', "${HOME}", "back\\", "a\\'b", "x=y", "007", "true", "*", "???"]
)
def test_path_arrives_as_typed(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    overrides = [f"cutouts={name}", f"out={name}", f"backgrounds={name}"]
    task = configure("synth", overrides)
    out = LaunchSettings.from_config(compose_config("synth", overrides)).out
    assert task.cutouts == out == task.pasting.synth.backgrounds == tmp_path / name


def test_class_name_with_space_is_a_key():
    task = configure("train", ["data=x", "model.merge.weiß 5 ml=white cap"])
    assert task.model.merge == {"weiß 5 ml": "white cap"}


def test_key_overrides_file_which_overrides_preset(tmp_path):
    path = write_yaml(tmp_path, "flaws: {exposure: 0}\nwork_area: {x_mm: [200, 500], y_mm: [-300, 300]}\n")
    workcell = configure("doctor", [f"cell={path}", "cell.work_area.x_mm=[210,490]"]).workcell
    assert (workcell.setup.work_area.x_mm, workcell.setup.work_area.y_mm) == ((210, 490), (-300, 300))
    assert workcell.device_identity == {"id": "tube_twin", "flaws": {"exposure": "0"}}


def test_cell_file_overrides_layout_of_bin_scene(tmp_path):
    path = write_yaml(tmp_path, "work_area: {x_mm: [500, 900]}\n")
    area = configure("doctor", ["scene=bin", f"cell={path}"]).workcell.setup.work_area
    assert (area.x_mm, area.y_mm) == ((500, 900), (-300, 300))


def test_only_paths_are_relative_to_their_file(tmp_path):
    text = "plan: {captures: 16}\nsynth: {backgrounds: walls, max_covered_by_class: {test: 0.3}}\ntest: racks\ndata: a"
    recipe = configure("run", [f"experiment={write_yaml(tmp_path, text)}"])
    synth = recipe.training_sets.synth
    assert (recipe.collection.plan.captures, synth.max_covered_by_class) == (16, {"test": 0.3})
    assert (synth.backgrounds, recipe.training.test) == (tmp_path / "walls", tmp_path / "racks")
    assert recipe.training.data == [tmp_path / "a"]


@pytest.mark.parametrize("exists", [True, False])
def test_model_name_in_file_is_a_path_only_if_it_exists(tmp_path, exists):
    if exists:
        (tmp_path / "start.pt").touch()
    model = configure("train", ["data=x", f"model={write_yaml(tmp_path, 'source: start.pt')}"]).model
    assert model.source == (str(tmp_path / "start.pt") if exists else "start.pt")


@pytest.mark.parametrize(("text", "message"), [("tets: racks", "did you mean test"), ("epochs: 3", "model.epochs")])
def test_unknown_key_in_experiment_file_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        configure("run", [f"experiment={write_yaml(tmp_path, text)}"])


def test_paper_experiment_has_the_papers_sizes():
    recipe = configure("run", ["experiment=paper"])
    model = recipe.training.model
    assert (recipe.collection.plan.captures, recipe.training_sets.synth.images) == (400, 800)
    assert (recipe.collection.workcell.sensor.binning, model.source, model.window) == (1, "yolov5xu.pt", 1376)


def test_typed_preset_overrides_experiment():
    assert configure("run", ["experiment=paper", "model=small"]).training.model.source is None


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ([], ("tubes", "tubes")),
        (["photos=a"], ("photos", "tubes")),
        (["query=a"], ("photos", "tubes")),
        (["meshes=a"], ("meshes", "tubes")),
        (["render.meshes=a"], ("meshes", "tubes")),
        (["frames=a"], ("marker", "tubes")),
        (["scene=bin", "photos=a"], ("bin", "bin")),
        (["recipe=bin"], ("bin", "bin")),
    ],
)
def test_input_and_scene_select_the_recipe(overrides, expected):
    presets = compose_config("run", overrides)["presets"]
    assert (presets["recipe"], presets["scene"]) == expected


def test_recipe_defaults_do_not_reach_a_single_stage():
    assert configure("render", ["meshes=a"]).rendering.render.images == 1000


def test_experiment_that_selects_recipe_receives_image_count(tmp_path):
    path = write_yaml(tmp_path, "defaults:\n  - override /recipe: pallets\n")
    assert configure("run", [f"experiment={path}", "images=10"]).rendering.render.images == 10


def test_experiment_may_hold_the_input(tmp_path):
    assert configure("run", [f"experiment={write_yaml(tmp_path, 'photos: parts')}"]).input.photos == tmp_path / "parts"


@pytest.mark.parametrize(("command", "key"), [("run", "photos"), ("run", "test"), ("grasp", "data"), ("run", "meshes")])
def test_repeated_input_key_is_refused(command, key):
    with pytest.raises(InputError, match=f"{key}= is given twice, as first and second"):
        configure(command, [f"{key}=first", f"{key}=second"])


def test_repeated_data_key_accumulates():
    assert [path.name for path in configure("train", ["data=first", "data=second"]).data] == ["first", "second"]
