from functools import cache

import numpy as np
import pytest
import trimesh
from inhand.shared.synthesis.render_settings import RenderSettings
from inhand.sim.rendering.arrangers import create_arranger
from inhand.sim.rendering.materials import TextureLibrary
from support.mesh_files import write_step

PALLET_ARRANGEMENTS = ["single", "stacked", "racked"]


def arrange_scenes(scene_count, **settings):
    """Return the objects of each of `scene_count` scenes."""
    arranger = create_arranger(RenderSettings(**settings))
    textures = TextureLibrary(0, "train")
    return [arranger.arrange_scene(textures, np.random.default_rng(seed)).objects for seed in range(scene_count)]


@cache
def get_dropped_scenes(parts_directory, up):
    return arrange_scenes(4, meshes=parts_directory, count=(6, 6), up=up, parts=["cap"])


@cache
def get_pallets_by_scene(arrangement):
    scenes = arrange_scenes(6, arrangements={arrangement: 1})
    return [[scene_object for scene_object in objects if scene_object.name] for objects in scenes]


def compute_hulls(objects):
    return [trimesh.convex.convex_hull(scene_object.outline.reshape(-1, 3)) for scene_object in objects]


def assert_no_interpenetration(objects):
    hulls = compute_hulls(objects)
    centres = [hull.center_mass for hull in hulls]
    assert sum(hull.contains(centres).sum() for hull in hulls) == len(hulls)


@pytest.mark.parametrize("up", [None, "z"])
def test_mesh_arranger_rests_objects_on_floor(parts_directory, up):
    for objects in get_dropped_scenes(parts_directory, up):
        bottoms = [scene_object.outline[..., 2].min() for scene_object in objects]
        assert min(bottoms) == pytest.approx(0, abs=0.02)
        assert max(bottoms) < 1.5


@pytest.mark.parametrize("up", [None, "z"])
def test_mesh_arranger_avoids_interpenetration(parts_directory, up):
    for objects in get_dropped_scenes(parts_directory, up):
        assert_no_interpenetration(objects)


def test_mesh_arranger_keeps_up_axis_vertical(parts_directory):
    scenes = get_dropped_scenes(parts_directory, "z")
    bottles = [scene_object for objects in scenes for scene_object in objects if scene_object.name == "bottle"]
    assert bottles
    for bottle in bottles:
        assert bottle.outline[bottle.part_ids == 1][..., 2].min() > 0.7


def test_mesh_arranger_separates_classes_of_very_different_size(tmp_path):
    for name, length_mm in {"pin": 2, "nut": 6, "frame": 900}.items():
        write_step(tmp_path / f"{name}.step", mesh=trimesh.creation.box((length_mm, length_mm / 2, length_mm / 3)))
    scenes = arrange_scenes(16, meshes=tmp_path, count=(8, 8), obstructions=(0, 0))
    class_sets = [{scene_object.name for scene_object in objects} for objects in scenes]
    assert {"pin", "nut"} in class_sets
    assert {frozenset(names) for names in class_sets if "frame" in names} == {frozenset({"frame"})}


@pytest.mark.parametrize("arrangement", PALLET_ARRANGEMENTS)
def test_pallet_outline_fits_its_boards(arrangement):
    for pallets in get_pallets_by_scene(arrangement):
        for pallet in pallets:
            board_extents = np.ptp(pallet.surfaces[0].corners, axis=(0, 1))
            assert board_extents == pytest.approx(np.ptp(pallet.outline, axis=(0, 1)), abs=0.04)


@pytest.mark.parametrize("arrangement", PALLET_ARRANGEMENTS)
def test_pallet_arranger_avoids_interpenetration(arrangement):
    for pallets in get_pallets_by_scene(arrangement):
        assert_no_interpenetration(pallets)


@pytest.mark.parametrize(("arrangement", "has_several_levels"), [("single", False), ("stacked", True)])
def test_pallet_arranger_stacks_only_when_asked(arrangement, has_several_levels):
    for pallets in get_pallets_by_scene(arrangement):
        heights = {round(hull.center_mass[2], 3) for hull in compute_hulls(pallets)}
        assert (len(heights) > 1) == has_several_levels
