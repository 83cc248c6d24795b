import numpy as np
import pytest
from inhand.shared.geometry.transforms import make_transform
from inhand.shared.geometry.viewing import compute_view_slopes
from inhand.shared.planning.plan import ViewPlan, plan_views
from inhand.shared.planning.settings import PlanSettings
from inhand.shared.tubes.capture.held_tubes import make_held_tubes
from inhand.sim.tubes.rack_simulation import RackSimulation
from inhand.sim.tubes.scenes import place_random_rack

ORIGIN = np.zeros((1, 3))
UPRIGHT = np.array([[0.0, 0, 1]])
CAMERA_POSITION = np.array([0.3, 0, 1])
PROJECTOR_POSITION = np.array([0, -0.2, 1])


@pytest.fixture(scope="module")
def plan_stages(model, setup, tmp_path_factory):
    """For each value of `plan.views`, the stages of three seeds."""
    tubes = make_held_tubes(setup)
    return {
        views: [
            plan_views(
                model, setup, tubes, tmp_path_factory.mktemp("plan"), PlanSettings(captures=8, views=views), seed=seed
            )
            for seed in range(3)
        ]
        for views in ("rack", "even")
    }


def sample_racked_cap_poses(twin, rack_count):
    rng = np.random.default_rng(0)
    world = twin.world
    simulation = RackSimulation(world.rack)
    poses = []
    for _ in range(rack_count):
        place_random_rack(world, simulation, rng)
        poses += [world.T_base_rack @ tube.T_holder_tube @ make_transform((0, 0, 0.1)) for tube in world.racked_tubes]
    return np.array(poses)


def compute_view_angles(poses, calibration):
    """Return the angles (N, 2) in degrees between each pose's z axis and its rays to the camera and the projector."""
    rays = [T[:3, 3] - poses[:, :3, 3] for T in (calibration.T_base_cam, calibration.T_base_projector)]
    cosines = [(ray * poses[:, :3, 2]).sum(axis=1) / np.linalg.norm(ray, axis=1) for ray in rays]
    return np.degrees(np.arccos(cosines)).T


def test_view_slopes_are_invariant_to_rotating_the_cell():
    rng = np.random.default_rng(0)
    for rotation in [np.eye(3), *(make_transform(rpy=rng.uniform(-3, 3, 3))[:3, :3] for _ in range(20))]:
        _, slopes = compute_view_slopes(
            ORIGIN, UPRIGHT @ rotation.T, rotation @ CAMERA_POSITION, rotation @ PROJECTOR_POSITION
        )
        assert slopes[0] == pytest.approx([0.3, 0, -0.2], abs=1e-6)


def test_view_frame_is_orthonormal_with_the_camera_on_the_axis():
    (frame,), _ = compute_view_slopes(ORIGIN, UPRIGHT, np.array([0, 0, 1]), PROJECTOR_POSITION)
    assert frame @ frame.T == pytest.approx(np.eye(3))


def test_rack_views_are_nearer_to_racked_tubes_than_even_views(twin, model, setup, plan_stages):
    racked_angles = compute_view_angles(sample_racked_cap_poses(twin, 25), setup.calibration)

    def compute_coverage_error(stages):
        errors = []
        for stage in stages:
            frames = ViewPlan.load(stage.path).frames
            hand_poses = np.vstack([chain.compute_hand_pose(frames[:, arm]) for arm, chain in enumerate(model.chains)])
            planned_angles = compute_view_angles(hand_poses, setup.calibration)
            errors.extend(np.linalg.norm(racked_angles[:, None] - planned_angles, axis=2).min(axis=1))
        return np.percentile(errors, 95)

    assert compute_coverage_error(plan_stages["rack"]) < compute_coverage_error(plan_stages["even"])


def test_rack_views_take_less_travel_than_even_views(plan_stages):
    seconds = {views: sum(stage.result["route_seconds"] for stage in stages) for views, stages in plan_stages.items()}
    assert seconds["rack"] < seconds["even"]
