"""Reading the state of a rack from one capture: locate it, detect and classify its caps, and verify them."""

from collections.abc import Mapping

from ...cell import Calibration, Capture
from ...errors import InputError
from ...learning.detector import Detector
from ..cutouts.appearance.reference import AppearanceReference
from ..model import RackLayout
from ..settings import TubeSettings
from ..setup import TubeSetup
from .hole_classifier import classify_holes
from .rack_state import RackState
from .rack_view import RackView
from .verification import verify_caps


class RackReader:
    """Reads racks with a `multi_label` detector, and verifies caps against `references`, which are by tube type.

    `unverified_types` lists the types that have no reference, and so are classified by the detector alone. Raises
    `InputError` if the detector has no class for one of the setup's types.
    """

    def __init__(
        self,
        detector: Detector,
        setup: TubeSetup,
        rack: RackLayout,
        references: Mapping[str, AppearanceReference],
        *,
        settings: TubeSettings | None = None,
    ) -> None:
        for type_name in setup.objects.tubes:
            if detector.metadata.merge.get(type_name, type_name) not in detector.names:
                raise InputError(
                    f"The model knows {', '.join(detector.names)}, and not {type_name}; give the objects= that it was "
                    "trained on"
                )
        self._detector = detector
        self._references = references
        self.setup = setup
        self.rack = rack
        self.settings = settings or TubeSettings()
        self.unverified_types = [type_name for type_name in setup.objects.tubes if type_name not in references]

    def read_capture(self, capture: Capture, calibration: Calibration, earlier: RackState | None = None) -> RackState:
        """Return the state of the rack in `capture`. Raises `RejectedError` if the rack cannot be located.

        A symmetric rack keeps the orientation, and so the hole labels, that it had in `earlier`.
        """
        view = RackView.from_capture(
            capture,
            calibration,
            self.rack,
            work_area=self.setup.work_area.bounds,
            x_direction=earlier.T_base_rack[:3, 0] if earlier else None,
        )
        settings = self.settings.reading
        detections = self._detector.detect(capture.to_image(), min_score=settings.min_detection_score)
        rack_state = classify_holes(
            view, detections, self.setup.objects, merged_classes=self._detector.metadata.merge, settings=settings
        )
        return verify_caps(rack_state, capture, calibration, self._references, self.settings.verification)
