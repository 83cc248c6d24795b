import numpy as np
import pytest
from inhand.shared.planning.cartesian import make_downward_pose
from inhand.shared.runtime.rng import derive_rng
from inhand.sim.bins.filling import BinItem
from inhand.sim.bins.parts import make_cylinder, make_plate
from inhand.sim.bins.suction import is_sealed


@pytest.mark.parametrize(
    ("make_part", "mouth_mm", "expected"),
    [
        pytest.param(make_plate, (-10, 0, 2), True, id="flat"),
        pytest.param(make_plate, (2, 0, 2), False, id="over a bore"),
        pytest.param(make_plate, (-10, 22, 2), False, id="over an edge"),
        pytest.param(make_plate, (-10, 0, 9), False, id="out of reach"),
        pytest.param(make_cylinder, (0, 1, 30), True, id="top of a barrel"),
        pytest.param(make_cylinder, (0, 7, 30), False, id="flank of a barrel"),
        pytest.param(make_cylinder, (30, 0, 30), False, id="across a step"),
    ],
)
def test_is_sealed_requires_flat_surface_under_whole_mouth(make_part, mouth_mm, expected):
    corners = BinItem.from_pose(make_part(derive_rng(0)), np.eye(4)).scene_object.outline
    assert is_sealed(corners, make_downward_pose(0.3, np.divide(mouth_mm, 1000)), 0.006) == expected
