import numpy as np
import pytest
from inhand.shared.errors import CellError


def test_follow_raises_on_collision_with_table(twin, model):
    home = twin.robot.joints()
    chain = model.chains[0]
    T_base_goal = chain.compute_hand_pose(home[0])
    T_base_goal[:3, 3] = (0.25, 0.35, -0.01)
    joints, is_reached = chain.solve_ik(T_base_goal[None], home[:1])
    assert is_reached[0]
    with pytest.raises(CellError, match="hit the table"):
        twin.robot.follow(np.array([[joints[0], home[1]]]))
