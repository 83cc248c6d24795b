"""Reading and sorting racks with two types that share a cap, against the twin's ground truth.

WEIGHTS=FILE skips training, PARTS="taught untaught sorting" selects measurements, and KEEP=DIRECTORY keeps the report
of the sorting.
"""

import os
from collections import Counter, defaultdict
from contextlib import contextmanager, nullcontext
from pathlib import Path

from inhand.shared.commands.launch import execute
from inhand.shared.control.session import open_session
from inhand.shared.picking.attempt_log import AttemptLog
from inhand.shared.runtime.filesystem import OutputDirectory
from inhand.shared.runtime.rng import derive_rng
from inhand.shared.tubes.sorting.move_planner import TubeMovePlanner
from inhand.shared.tubes.sorting.rack_scanner import RackScanner
from inhand.shared.tubes.sorting.sorter import TubeSorter
from inhand.shared.tubes.sorting.stages import load_rack_reader
from inhand.shared.tubes.sorting.target_pattern import make_spaced_pattern
from inhand.sim.tubes.rack_simulation import RackSimulation
from inhand.sim.tubes.scenes import place_random_rack
from inhand.sim.tubes.twin import TubeTwin
from inhand.sim.tubes.twin_model import TubeTwinModel
from support.racks import count_hole_outcomes, get_true_hole_types
from support.truth import load_setup
from support.untaught_tubes import add_tubes, make_untaught_tubes

from bench import Figure, time_call

SEED = 4
TAUGHT_RACK_COUNT = 100
UNTAUGHT_RACK_COUNT = 30
TRIAL_COUNT = 100
CLEARANCE = 0.012


class GraspableAttemptLog(AttemptLog):
    """Complete once `TRIAL_COUNT` tubes had clearance for the fingers."""

    graspable_count = 0

    @property
    def is_complete(self):
        return self.graspable_count >= TRIAL_COUNT

    def add_attempt(self, outcome, *arguments):
        super().add_attempt(outcome, *arguments)
        self.graspable_count += outcome != "no grasp"


@contextmanager
def open_twin(reader, directory, untaught_tubes):
    """Yield a twin that also has `untaught_tubes`, a session on it, and a scanner."""
    twin = TubeTwin(add_tubes(reader.setup, untaught_tubes), SEED)
    model = TubeTwinModel(reader.setup)
    with open_session(
        lambda: nullcontext(twin.cell), model, reader.setup, OutputDirectory(directory), clearance=CLEARANCE, seed=SEED
    ) as session:
        session.move_home()
        yield twin, session, RackScanner(session, reader, seed=SEED)


def measure_taught(reader, directory):
    single_scan_counts = Counter()
    resolved_counts = Counter()
    with open_twin(reader, directory, {}) as (twin, _, scanner):
        simulation = RackSimulation(twin.world.rack)
        for rack_index in range(TAUGHT_RACK_COUNT):
            place_random_rack(twin.world, simulation, derive_rng(SEED, "racks to read", rack_index))
            state = scanner.scan_rack()
            single_scan_counts += count_hole_outcomes(state, get_true_hole_types(twin.world, state.T_base_rack))
            state = scanner.resolve_unknown_holes(state)
            resolved_counts += count_hole_outcomes(state, get_true_hole_types(twin.world, state.T_base_rack))
    for name, counts in (("one scan", single_scan_counts), ("with a push", resolved_counts)):
        wrong_fraction = counts["wrong"] / counts.total()
        unknown_fraction = counts["unknown"] / counts.total()
        is_met = wrong_fraction <= 0.002 and unknown_fraction <= 0.02 if counts is resolved_counts else None
        measured = f"{wrong_fraction:.2%} wrong, {unknown_fraction:.2%} unknown"
        yield Figure(f"{counts.total()} holes, {name}", measured, "≤ 0.2%, ≤ 2%", is_met)
    touches = twin.robot.contacts.touched
    yield Figure("tubes touched by pushes", str(len(touches)), "none", not touches)


def measure_untaught(reader, directory):
    """Half of the tubes in each rack are untaught. States are counted by group, and by variant."""
    untaught_tubes = make_untaught_tubes(reader.setup.objects)
    taught_names = list(reader.setup.objects.tubes)
    type_names = [*untaught_tubes, *taught_names * (len(untaught_tubes) // len(taught_names))]
    state_counts = defaultdict(Counter)
    with open_twin(reader, directory, untaught_tubes) as (twin, _, scanner):
        simulation = RackSimulation(twin.world.rack)
        for rack_index in range(UNTAUGHT_RACK_COUNT):
            rng = derive_rng(SEED, "racks with untaught tubes", rack_index)
            place_random_rack(twin.world, simulation, rng, type_names)
            state = scanner.scan_and_resolve()
            for hole, true_type in zip(state.holes, get_true_hole_types(twin.world, state.T_base_rack), strict=True):
                if true_type in untaught_tubes:
                    state_counts[true_type.partition(":")[0]][hole.state] += 1
                    state_counts[true_type.rpartition(" ")[0]][hole.state] += 1
    for group, counts in sorted(state_counts.items()):
        target = ("≥ 95%", counts["unknown"] >= 0.95 * counts.total()) if group == "plain" else ()
        yield Figure(f"untaught, {group}", f"{counts['unknown']} of {counts.total()} unknown", *target)
    empty_count = sum(counts["empty"] for group, counts in state_counts.items() if ":" not in group)
    yield Figure("untaught tubes read as empty", str(empty_count), "none", not empty_count)


def measure_sorting(reader, directory):
    pattern = make_spaced_pattern(reader.rack.holes[:, :2], list(reader.setup.objects.tubes))
    max_pushes = reader.settings.gripping.max_pushes
    with open_twin(reader, directory, {}) as (twin, session, scanner):
        log = GraspableAttemptLog(OutputDirectory(Path(os.environ.get("KEEP", directory))), None, twin.cell.observer)
        planner = TubeMovePlanner(session.model, reader.setup, clearance=CLEARANCE, rng=derive_rng(SEED, "sorting"))
        sorter = TubeSorter(session, scanner, planner, pattern=pattern, attempt_log=log, max_pushes=max_pushes)
        try:
            seconds, _ = time_call(lambda: sorter.sort_racks(repeat=True))
        finally:
            result = log.write_report(rendered=True)
    outcomes = result["outcomes"]
    robot_outcomes = result["robot"]["outcomes"]
    measured = f"{outcomes['picked']} of {TRIAL_COUNT} graspable; {outcomes}; by the robot {robot_outcomes}"
    yield Figure("sorted, 15 tubes in 50 holes", measured, "≥ 98", outcomes["picked"] >= 0.98 * TRIAL_COUNT)
    measured = f"{result['touches']}; {result['false_successes']} false successes; {seconds:.0f} s"
    yield Figure("touches", measured, "none", not result["touches"])


def measure(directory):
    weights = os.environ.get("WEIGHTS") or execute("run", ["objects=shared_cap", f"out={directory / 'run'}"])["weights"]
    execute("calibrate", [f"seed={SEED}", f"out={directory / 'calibration'}"])
    setup = load_setup("objects=shared_cap", f"calibration={directory / 'calibration'}")
    reader = load_rack_reader(Path(weights), TubeTwinModel(setup), setup)
    measurements = {"taught": measure_taught, "untaught": measure_untaught, "sorting": measure_sorting}
    for name in os.environ.get("PARTS", " ".join(measurements)).split():
        yield from measurements[name](reader, directory)
