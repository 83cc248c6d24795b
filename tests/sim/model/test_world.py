import numpy as np
import pytest
from inhand.shared.geometry.transforms import transform_points
from inhand.sim.model.perturbations import Perturbations
from inhand.sim.model.world import World


@pytest.fixture(scope="module", params=range(4))
def world(setup, request):
    return World(setup, Perturbations(), seed=request.param)


def test_world_offsets_each_mount_by_1_to_4_mm(world, model):
    for true_chain, nominal_chain in zip(world.chains, model.chains, strict=True):
        offset = true_chain.compute_hand_pose(true_chain.home) - nominal_chain.compute_hand_pose(true_chain.home)
        assert 0.001 <= np.linalg.norm(offset[:3, 3]) <= 0.004


def test_world_calibration_error_is_1_mm_at_work_area(world, setup):
    error = setup.sensor.get_nominal_calibration().T_base_cam @ np.linalg.inv(world.calibration.T_base_cam)
    centre = np.array([0.37, 0, 0])
    assert np.linalg.norm(transform_points(error, centre) - centre) == pytest.approx(0.001, rel=0.01)
