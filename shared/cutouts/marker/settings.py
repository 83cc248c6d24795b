"""Settings for labelling with the invisible marker."""

import colorsys
from itertools import combinations
from typing import Annotated, Literal, Self

from PIL import ImageColor
from pydantic import Field, model_validator

from ...datasets.records import normalize_class_name
from ...runtime.settings import Settings, UnitInterval

MIN_HUE_DIFFERENCE_DEG = 40
MIN_SATURATION = 0.2


def parse_hue_deg(colour: str) -> float:
    """Return the hue of a CSS colour name, in degrees. Raises `ValueError` if it is unknown or nearly grey."""
    hue, saturation, _ = colorsys.rgb_to_hsv(*ImageColor.getrgb(colour)[:3])
    if saturation < MIN_SATURATION:
        raise ValueError(f"{colour} has no hue that could identify a paint; use a saturated colour, such as red")
    return 360 * hue


class MarkerSettings(Settings):
    """The keys below `marker.`: how fluorescence in the UV frames becomes labels."""

    paints: Annotated[dict[str, str], Field(min_length=1, max_length=9)] = {"red": "painted"}
    """The class of each fluorescent colour, such as `marker.paints.green=cable`. Colours must differ by 40° of hue.
    Avoid blue, in which paper and washed cloth fluoresce."""
    pieces: bool = False
    """Whether each connected component is an object. Otherwise each colour is one object, so two colours of one class
    are two objects; a dab with a colour of its own can mark a grasp point."""
    dark: bool | None = None
    """Whether the room's lamps were off for the UV frame. Unset, it is detected for each pair; set it if the
    background is black in both frames."""
    threshold: Annotated[float, Field(ge=1, le=255)] | None = None
    """The increase in colour that counts as fluorescence, in 8-bit levels. Unset, it is estimated for each pair."""
    steady: bool = False
    """Whether the frames of each directory are evenly spaced in time, as those of a video or a cell are. A moving
    object's mask is then interpolated between the UV frames before and after."""
    task: Literal["segment", "semantic"] = "segment"
    """The task that the dataset is written for. `recipe=marker` sets `semantic`."""
    val_share: UnitInterval = 0.2
    """The fraction of frames that is held out for validation: the last subdirectories or videos, or the end of the
    only one."""

    @model_validator(mode="after")
    def _check_hues_differ(self) -> Self:
        hues = {colour: parse_hue_deg(colour) for colour in self.paints}
        for first, second in combinations(hues, 2):
            if abs((hues[first] - hues[second] + 180) % 360 - 180) < MIN_HUE_DIFFERENCE_DEG:
                raise ValueError(
                    f"{first} and {second} are too alike; paints must differ by {MIN_HUE_DIFFERENCE_DEG}° of hue"
                )
        return self

    @property
    def paint_classes(self) -> list[str]:
        """The class name of each paint, in the order of `paints`."""
        return [normalize_class_name(name) for name in self.paints.values()]

    @property
    def class_names(self) -> list[str]:
        """The distinct class names, sorted."""
        return sorted(set(self.paint_classes))
