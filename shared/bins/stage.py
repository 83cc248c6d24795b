"""The pick stage for bins."""

from ..cell import Setup
from ..control.session import CellConnector, open_session
from ..errors import InputError
from ..learning.detector import Detector
from ..picking.attempt_log import AttemptLog
from ..picking.grasps import GraspSettings
from ..planning.model import CellModel
from ..runtime.filesystem import OutputDirectory
from ..runtime.rng import derive_rng
from ..runtime.stage_cache import Result
from .observation import BinPerception
from .pick_planner import PickPlanner
from .picker import BinPicker
from .settings import BinSettings, DeliverySettings


def clear_bins(
    detector: Detector,
    connect: CellConnector,
    model: CellModel,
    setup: Setup,
    output_directory: OutputDirectory,
    *,
    clearance: float,
    settings: BinSettings | None = None,
    grasp_settings: GraspSettings | None = None,
    delivery: DeliverySettings | None = None,
    min_score: float = 0.5,
    trials: int | None = None,
    seed: int = 0,
) -> Result:
    """Pick the parts that `detector` finds out of one bin, and write `attempts.json` and `report.html`.

    With `trials`, it clears as many bins as give that many attempts, each judged by the operator. The arm keeps
    `clearance` metres from the cell. Raises `InputError`, before connecting, if `detector` gives no masks or the
    delivery point is unusable.
    """
    if not detector.has_masks:
        raise InputError(
            f"{detector.weights} finds only boxes, and grasps need masks; train with synth=bin or task=segment"
        )
    settings = settings or BinSettings()
    planner = PickPlanner(
        model,
        setup,
        settings=settings,
        delivery=delivery or DeliverySettings(),
        clearance=clearance,
        rng=derive_rng(seed, "clearing"),
    )
    perception = BinPerception(
        detector=detector,
        work_area=setup.work_area.bounds,
        min_score=min_score,
        settings=settings,
        grasp_settings=grasp_settings or GraspSettings(),
        cup_radius=planner.grasp_generator.cup_radius,
    )
    with open_session(connect, model, setup, output_directory, clearance=clearance, seed=seed) as session:
        attempt_log = AttemptLog(output_directory, trials, session.cell.observer)
        picker = BinPicker(
            session, perception, planner, attempt_log, settings=settings, is_supervised=trials is not None
        )
        try:
            picker.clear_bins()
        finally:
            result = attempt_log.write_report(session.cell.rendered)
    return result
