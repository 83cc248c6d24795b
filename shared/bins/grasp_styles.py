"""The variations of a grasp that are tried, from the safest to the riskiest."""

from typing import NamedTuple

import numpy as np

from ..runtime.settings import MM
from .settings import BinSettings

TILTS_DEG = (0, 15, -15, 25, -25, 35, -35)
SKEWS_DEG = range(-75, 91, 15)
SKEWS_WITH_ROLL_DEG = range(-45, 46, 15)
# Risks are in equivalent degrees of tilt.
SKEW_RISK = 20
TIGHT_RISK = 45
ROLL_RISK = 5
TILT_FACTOR_WITH_SKEW = 3
TILT_FACTOR_AT_CORNERS = 12


class GraspStyle(NamedTuple):
    opening_margin: float
    """The gap between each open finger and the part, in metres."""
    obstacle_margin: float
    """The hand's distance from other objects, in metres."""
    is_tight: bool = False
    skew_deg: float = 0
    """The angle between the fingers' closing direction and the one that is square to the part."""
    tilt_deg: float = 0
    """The hand's rotation about the closing direction, which keeps its palm off a wall."""
    roll_sign: int = 0
    """If not 0, the hand also rolls this way, as far as the higher finger still reaches the part."""


def list_grasp_styles(settings: BinSettings, *, suction: bool) -> list[GraspStyle]:
    """Return the styles for a cup or for fingers, the safest first."""
    margins_mm = zip(settings.opening_margins_mm, settings.obstacle_margins_mm, strict=True)
    wide, normal, tight = (GraspStyle(opening_mm * MM, obstacle_mm * MM) for opening_mm, obstacle_mm in margins_mm)
    if suction:
        return [wide, normal]
    tight = tight._replace(is_tight=True)
    tilts_deg = [tilt for tilt in TILTS_DEG if abs(tilt) <= settings.max_tilt_deg]
    rotated = [
        style._replace(skew_deg=skew, tilt_deg=tilt)
        for style in (normal, tight)
        for skew in SKEWS_DEG
        for tilt in tilts_deg
    ]
    rolled = [
        tight._replace(skew_deg=skew, tilt_deg=tilt, roll_sign=sign)
        for skew in SKEWS_WITH_ROLL_DEG
        for tilt in tilts_deg
        for sign in (1, -1)
    ]
    return [wide, *sorted([*rotated, *rolled], key=_estimate_risk)]


def _estimate_risk(style: GraspStyle) -> float:
    """Skewed fingers rotate a part as they close, and it may then slide off the corner of a tilted pad.

    Nearly along a part, they meet only its corners, which the pads' low edges miss if the hand is tilted.
    """
    skew = np.radians(style.skew_deg)
    diagonality = abs(np.sin(2 * skew))
    tilt_factor = 1 + TILT_FACTOR_WITH_SKEW * diagonality + TILT_FACTOR_AT_CORNERS * diagonality * abs(np.sin(skew))
    tilt_risk = abs(style.tilt_deg) * tilt_factor
    return tilt_risk + SKEW_RISK * diagonality + TIGHT_RISK * style.is_tight + ROLL_RISK * abs(style.roll_sign)
