"""The commands and recipes that render."""

import json

import numpy as np
import pytest
from inhand.shared.commands.launch import execute
from PIL import Image
from pycocotools.coco import COCO
from support.mesh_files import BLUE, RED, encode_texture, write_file, write_obj

PALLET_ID, FACE_ID = range(2)
FAST_TRAINING = ["size=[128,96]", "model=small", "epochs=1", "model.windows=32"]


def render_pallets(directory, *overrides):
    """Return the train split's annotations."""
    execute("render", ["size=[160,120]", "task=segment", *overrides, f"out={directory}"])
    return COCO(directory / "annotations/train.json")


def read_opaque_pixels(path):
    """Return the RGB values (N, 3) of a cut-out."""
    rgba = np.array(Image.open(path))
    return rgba[rgba[..., 3] > 0][:, :3]


@pytest.fixture(scope="module")
def pallets(tmp_path_factory):
    """The directory and the train annotations of 18 images."""
    directory = tmp_path_factory.mktemp("pallets")
    return directory, render_pallets(directory, "images=18")


@pytest.fixture(scope="module")
def meshes_run(parts_directory, tmp_path_factory):
    """The directory and the summary of a run on 12 rendered, 6 pasted and 4 given images."""
    directory = tmp_path_factory.mktemp("meshes")
    (directory / "cutouts/red").mkdir(parents=True)
    for index in range(4):
        Image.new("RGBA", (21 + index, 21), (255, 0, 25 * index, 255)).save(directory / f"cutouts/red/{index}.png")
    given = directory / "given"
    execute("synth", [f"cutouts={directory / 'cutouts'}", "images=4", "size=[128,96]", "count=[1,2]", f"out={given}"])
    sources = [f"meshes={parts_directory}", "images=12", "random_images=6", "render.cutouts=2", f"data={given}"]
    overrides = [*sources, *FAST_TRAINING, "test_frames=6", "darken=[0.5]", f"out={directory / 'run'}"]
    return directory / "run", execute("run", overrides)


def test_render_image_is_independent_of_image_count(pallets, tmp_path):
    directory, annotations = pallets
    fewer_annotations = render_pallets(tmp_path, "images=9")
    image_name = "images/train/000005.jpg"
    assert (tmp_path / image_name).read_bytes() == (directory / image_name).read_bytes()
    assert fewer_annotations.imgToAnns[5] == annotations.imgToAnns[5]


def test_render_face_mask_lies_within_pallet_mask(pallets):
    _, coco = pallets
    faces = coco.loadAnns(coco.getAnnIds(catIds=[FACE_ID]))
    assert faces
    for face in faces:
        candidates = coco.loadAnns(coco.getAnnIds(imgIds=[face["image_id"]], catIds=[PALLET_ID]))
        assert any((coco.annToMask(face) <= coco.annToMask(pallet)).all() for pallet in candidates)


def test_render_excludes_distractors_from_masks(tmp_path):
    (tmp_path / "distractors").mkdir()
    Image.new("RGBA", (40, 40), (255, 0, 255, 255)).save(tmp_path / "distractors/magenta.png")
    coco = render_pallets(tmp_path / "out", "images=18", f"distractors={tmp_path / 'distractors'}")
    distractor_area = 0
    for image_id in coco.imgs:
        red, green, blue = np.array(Image.open(tmp_path / f"out/images/train/{image_id:06d}.jpg")).transpose(2, 0, 1)
        is_magenta = (np.minimum(red, blue) > 150) & (green < 15)
        assert all((coco.annToMask(annotation) & is_magenta).sum() <= 3 for annotation in coco.imgToAnns[image_id])
        distractor_area += is_magenta.sum()
    assert distractor_area > 3000


def test_cut_reruns_after_external_texture_changes(tmp_path):
    path = write_obj(tmp_path / "cad/box.obj")
    write_file(tmp_path / "cad/box.mtl", "newmtl paint\nmap_Kd ../skins/paint.png")
    for channel, rgb in ((0, RED), (2, BLUE)):
        write_file(tmp_path / "skins/paint.png", encode_texture(rgb))
        execute("cut", [f"meshes={path}", "render.cutouts=1", "render.size=[128,96]", f"out={tmp_path / 'out'}"])
        assert np.median(read_opaque_pixels(tmp_path / "out/box/0000.png"), axis=0).argmax() == channel


def test_meshes_recipe_trains_on_rendered_pasted_and_given_images(meshes_run):
    directory, summary = meshes_run
    result = json.loads((directory / summary["stages"]["train"] / "stage.json").read_text())["result"]
    assert sum(result["images"].values()) == 12 + 6 + 4


def test_meshes_recipe_scores_mesh_classes_on_rendered_scenes(meshes_run):
    _, summary = meshes_run
    assert set(summary["ap50"]) <= {"bottle", "bracket", "carton", "nut"}
    assert "rendered scenes, not real images" in summary["scored_on"]


def test_meshes_recipe_reports_darkened_scores(meshes_run):
    directory, _ = meshes_run
    assert "Darkened by" in (directory / "report.html").read_text()


def test_meshes_recipe_cutouts_exclude_floor(meshes_run):
    directory, summary = meshes_run
    pixels = read_opaque_pixels(directory / summary["stages"]["cut"] / "bottle/0000.png")
    assert (pixels.argmax(axis=1) < 2).mean() > 0.95  # the bottle is red and green


def test_pallets_recipe_scores_each_arrangement(tmp_path):
    overrides = ["recipe=pallets", "images=6", "test_frames=3", "task=segment", *FAST_TRAINING, f"out={tmp_path}"]
    scores = execute("run", overrides)["rendered"]
    assert list(scores) == ["single", "stacked", "racked"]
    assert all("mask_map50" in arrangement_scores for arrangement_scores in scores.values())
