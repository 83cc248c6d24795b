import numpy as np
import pytest
from inhand.shared.bins.grasp_poses import GraspPoseGenerator
from inhand.shared.bins.grasp_styles import list_grasp_styles
from inhand.shared.bins.height_map import Floor, HeightMap
from inhand.shared.bins.localization import BinGraspCandidate, LocalizedPart
from inhand.shared.bins.settings import BinSettings
from inhand.sim.model.twin_model import TwinModel
from support.bins import make_bin_twin, place_parts


@pytest.fixture(scope="module")
def empty_bin():
    """A generator for a suction cup, and the height map of an empty bin whose floor is 4 mm above the table."""
    twin = place_parts(make_bin_twin("ur10e_suction"), {})
    setup = twin.world.setup
    height_map = HeightMap.from_capture(twin.camera.capture(), setup.calibration.T_base_cam, setup.work_area.bounds)
    return GraspPoseGenerator(TwinModel(setup), BinSettings()), height_map


@pytest.mark.parametrize(("floor_height", "expects_grasp"), [(0.004, True), (0.0, False)])
def test_generate_poses_rejects_a_floor_that_was_fitted_to_the_table(empty_bin, floor_height, expects_grasp):
    generator, height_map = empty_bin
    point = np.array([0.865, 0.115, 0.005])
    candidate = BinGraspCandidate(point, np.eye(3)[0], 0.02, Floor(floor_height, noise=0.005))
    part = LocalizedPart("plate", 0.9, (0, 0, 1, 1), point[None], [candidate], None)
    assert bool(next(generator.generate_poses(part, [], height_map), None)) == expects_grasp


def test_list_grasp_styles_respects_the_maximum_tilt():
    styles = list_grasp_styles(BinSettings(max_tilt_deg=20), suction=False)
    assert {style.tilt_deg for style in styles} == {-15, 0, 15}
