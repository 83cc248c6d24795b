import numpy as np
import pytest
from inhand.shared.errors import PlanningError
from inhand.shared.planning.collision import CollisionChecker
from inhand.shared.planning.scenes import make_observation_scene
from inhand.shared.tubes.capture.held_tubes import make_held_tubes
from support.truth import load_setup, plan_tube_views

FRAME_COUNT = 40


@pytest.fixture(scope="module")
def checker(model, setup):
    return CollisionChecker(make_observation_scene(model, make_held_tubes(setup), setup.calibration, 0.012))


@pytest.fixture(scope="module", params=["rack", "even"])
def plan(request, model, setup, tmp_path_factory):
    return plan_tube_views(model, setup, tmp_path_factory.mktemp("plan"), captures=FRAME_COUNT, views=request.param)


def test_plan_has_the_requested_number_of_valid_frames(plan, checker):
    assert len(plan.frames) == FRAME_COUNT
    assert not checker.classify_configurations(plan.frames).any()


def test_plan_legs_form_a_closed_route(plan):
    assert np.array_equal([leg[-1] for leg in plan.legs], np.roll(plan.frames, -1, axis=0))


def test_plan_starts_upright_for_the_handover(plan, model):
    for chain, joints in zip(model.chains, plan.frames[0], strict=True):
        assert chain.compute_hand_pose(joints)[2, 2] == pytest.approx(1, abs=1e-4)


def test_plan_varies_the_object_pose(plan, model):
    for arm, chain in enumerate(model.chains):
        hand_poses = chain.compute_hand_pose(plan.frames[:, arm])
        assert len(np.unique(hand_poses[:, :3, 2:].round(2), axis=0)) == FRAME_COUNT
        assert len(np.unique(hand_poses[:, :3, 3].round(2), axis=0)) >= 10


def test_plan_takes_under_half_the_time_of_a_random_order(plan, checker):
    shuffled = np.random.default_rng(0).permutation(plan.frames)
    planned_seconds = checker.estimate_seconds(plan.frames[:-1], plan.frames[1:]).sum()
    assert planned_seconds < 0.5 * checker.estimate_seconds(shuffled[:-1], shuffled[1:]).sum()


def test_plan_holds_long_tubes_higher(model, tmp_path):
    plan = plan_tube_views(model, load_setup("objects.tubes.white.length_mm=160"), tmp_path, captures=4)
    assert model.chains[0].compute_hand_pose(plan.frames[:, 0])[:, 2, 3] == pytest.approx(0.152, abs=1e-3)


def test_plan_error_for_too_few_frames_gives_a_remedy(model, setup, tmp_path):
    with pytest.raises(PlanningError, match=r"Found \d+ of 20 frames; lower"):
        plan_tube_views(model, setup, tmp_path, theta_deg=0)
