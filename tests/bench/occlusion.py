"""Renders every pose that the planner's visibility check accepts, in a twin with its perturbations enabled."""

import numpy as np
from inhand.shared.planning.candidates import make_hand_poses, solve_candidates
from inhand.shared.planning.collision import PoseStatus
from inhand.shared.planning.scenes import make_observation_scene
from inhand.shared.planning.settings import PlanSettings
from inhand.shared.tubes.capture.held_tubes import make_held_tubes
from inhand.sim.model.twin_model import TwinModel
from inhand.sim.tubes.twin import TubeTwin
from support.truth import load_setup, measure_cap_occlusion, plan_tube_views

from bench import Figure

CLEARANCE = 0.012


def count_occluded_caps(title, twin, configurations, arm_names):
    """Hand tubes to `arm_names` at each joint configuration, and report how many caps are hidden or shaded."""
    class_names = list(twin.world.setup.objects.tubes)
    fractions = []
    for index, joints in enumerate(configurations):
        twin.world.held_tubes.clear()
        for arm_name in arm_names:
            twin.cell.operator.hand_over(arm_name, class_names[index % len(class_names)], twin.cell.grippers[arm_name])
        twin.world.joints = joints
        fractions.extend(measure_cap_occlusion(twin))
    hidden_count, shaded_count = np.count_nonzero(fractions, axis=0)
    measured = f"{hidden_count} of {len(fractions)} caps have a hidden pixel, and {shaded_count} a shaded one"
    return Figure(title, measured, "none hidden", hidden_count == 0)


def measure(directory):
    setup = load_setup()
    model = TwinModel(setup)
    twin = TubeTwin(setup, seed=1)
    held_object = make_held_tubes(setup)
    scene = make_observation_scene(model, held_object, setup.sensor.get_nominal_calibration(), CLEARANCE)
    hand_poses = make_hand_poses(setup, held_object, PlanSettings())
    candidates = solve_candidates(scene, hand_poses, np.random.default_rng(0))

    # The planner checks the other arm only when it pairs candidates, so that arm is removed here.
    visuals = twin.world.robot.visuals
    for arm_index, chain in enumerate(model.chains):
        twin.world.robot.visuals = [(link, surface) for link, surface in visuals if link.arm != 1 - arm_index]
        joints = candidates.joints[arm_index][candidates.statuses[arm_index] == PoseStatus.KEPT]
        configurations = np.stack([joints, joints], axis=1)
        yield count_occluded_caps(f"all kept {chain.name} candidates", twin, configurations, [chain.name])
    twin.world.robot.visuals = visuals

    plan = plan_tube_views(model, setup, directory, captures=400, views="even")
    yield count_occluded_caps("the 400 two-armed frames of a plan", twin, plan.frames, list(setup.robot.arms))
