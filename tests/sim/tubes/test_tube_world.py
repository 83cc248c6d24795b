import numpy as np
import pytest
import trimesh
from inhand.shared.errors import InputError
from inhand.shared.geometry.transforms import transform_points
from inhand.shared.runtime.rng import derive_rng
from inhand.sim.model.perturbations import Perturbations
from inhand.sim.model.surfaces import REFLECTANCE
from inhand.sim.tubes.rack_simulation import RackSimulation
from inhand.sim.tubes.scenes import place_random_rack
from inhand.sim.tubes.world import TubeWorld
from support.truth import load_setup


@pytest.fixture(scope="module")
def grid_world(setup):
    """A world whose tubes and rack are built from dimensions."""
    return TubeWorld(setup, Perturbations(), 0)


@pytest.fixture(scope="module")
def mesh_world(grid_world, tmp_path_factory):
    """A world whose tube and rack are mesh files; the rack is that of `grid_world`, off its origin."""
    directory = tmp_path_factory.mktemp("labware")
    grid_world.rack.mesh.copy().apply_scale(1000).apply_translation((40, 5, -7)).export(directory / "my rack.stl")
    profile_cm = [(0, 0), (0.4, 0.2), (0.6, 0.6), (0.6, 7.5), (0.8, 7.5), (0.7, 9), (0, 9)]
    trimesh.creation.revolve(profile_cm).export(directory / "tube.obj")
    (directory / "lab.yaml").write_text(
        "tubes:\n  custom: {mesh: tube.obj, mesh_unit: cm, cap: {height_mm: 15, colour: red}}\n"
        "rack: {mesh: my rack.stl}\n"
    )
    return TubeWorld(load_setup(f"objects={directory / 'lab.yaml'}"), Perturbations(), 0)


def sample_cap_reflectances(world, class_name, rng):
    return [world.sample_tube(class_name, rng).cap.materials[0, REFLECTANCE] for _ in range(30)]


@pytest.mark.parametrize("world_fixture", ["grid_world", "mesh_world"])
def test_place_random_rack_settles_each_tube_tilted_in_own_hole(request, world_fixture):
    world = request.getfixturevalue(world_fixture)
    place_random_rack(world, RackSimulation(world.rack), derive_rng(0, "fill"))
    poses = np.array([tube.T_holder_tube for tube in world.racked_tubes])
    tilts_deg = np.degrees(np.arccos(poses[:, 2, 2]))
    assert tilts_deg.max() < 9
    assert np.median(tilts_deg) > 1.5
    assert poses[:, 2, 3] == pytest.approx(0.003, abs=0.001)
    axis_points = np.array([transform_points(pose, np.array([0, 0, 0.03])) for pose in poses])
    distances = np.linalg.norm(axis_points[:, None, :2] - world.rack.holes[:, :2], axis=2)
    assert distances.min(axis=1).max() < 0.004
    assert len(set(distances.argmin(axis=1))) == len(poses)


def test_tube_mesh_supplies_dimensions(mesh_world):
    tube = mesh_world.tube_types["custom"].nominal
    assert (tube.diameter_mm, tube.length_mm, tube.cap.diameter_mm) == (12, 90, 16)


def test_tube_mesh_is_sliced_at_cap_rim(mesh_world):
    heights = mesh_world.sample_tube("custom", derive_rng(0)).cap.corners[..., 2]
    assert (heights.min(), heights.max()) == pytest.approx((0.075, 0.09), abs=1e-5)


def test_rack_mesh_supplies_holes(mesh_world, grid_world):
    holes = mesh_world.rack.holes
    assert len(holes) == 50
    assert np.linalg.norm(holes[:, None] - grid_world.rack.holes, axis=2).min(axis=1).max() < 0.0004


def test_tube_world_rejects_tube_wider_than_holes():
    with pytest.raises(InputError, match="does not fit"):
        TubeWorld(load_setup("objects.tubes.white.diameter_mm=17"), Perturbations(), 0)


def test_sample_tube_gives_blue_and_purple_similar_reflectance(grid_world):
    rng = np.random.default_rng(0)
    blue = sample_cap_reflectances(grid_world, "blue", rng)
    purple = sample_cap_reflectances(grid_world, "purple", rng)
    assert np.mean(blue) == pytest.approx(np.mean(purple), rel=0.1)


def test_sample_tube_varies_reflectance(grid_world):
    reflectances = sample_cap_reflectances(grid_world, "blue", np.random.default_rng(0))
    assert np.std(reflectances) > 0.04 * np.mean(reflectances)
