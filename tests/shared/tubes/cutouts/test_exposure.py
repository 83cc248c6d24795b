from dataclasses import replace

import numpy as np
import pytest
from inhand.shared.tubes.cutouts.exposure import ExposureMeter, sample_exposure
from inhand.sim.tubes.twin import TubeTwin


def test_exposure_meter_is_robust_to_moving_arms(setup, collection):
    twin = TubeTwin(setup, 0, {"exposure": 0})
    meter = ExposureMeter()
    assert meter.measure_exposure(sample_exposure(twin.scanner.capture())) == 1
    twin.world.joints = collection.plan.frames[3]
    capture = twin.scanner.capture()
    darkened = replace(capture, raw=(capture.raw * 0.7).astype(np.uint16))
    assert meter.measure_exposure(sample_exposure(darkened)) == pytest.approx(0.7, rel=0.04)
