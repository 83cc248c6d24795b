"""Settings of the rendered datasets that `sim.rendering` produces."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ..datasets.records import Task, normalize_class_name
from ..imaging.colour_type import Colour
from ..runtime.settings import NonNegative, Ordered, Settings, UserPath
from ..runtime.units import LengthUnit

PalletArrangement = Literal["single", "stacked", "racked"]

_SidePx = Annotated[int, Field(ge=64, le=4096)]
_ObjectCount = Annotated[int, Field(ge=1, le=200)]
_ObstructionCount = Annotated[int, Field(ge=0, le=50)]
_ElevationDeg = Annotated[float, Field(ge=0, le=90)]
_FillFraction = Annotated[float, Field(ge=0.05, le=2)]
_ClassName = Annotated[str, AfterValidator(normalize_class_name), Field(min_length=1)]


def _drop_zero_weights(weights: dict[PalletArrangement, float]) -> dict[PalletArrangement, float]:
    if not any(weights.values()):
        raise ValueError("give at least one arrangement a positive weight")
    return {arrangement: weight for arrangement, weight in weights.items() if weight}


class RenderSettings(Settings):
    """How a dataset is rendered from the user's meshes, or from procedural pallets."""

    meshes: UserPath | None = None
    """The mesh or CAD files to render. Without them, wooden pallets are rendered."""
    unit: LengthUnit | None = None
    """Length unit of files that state none. The default is metres for glTF and COLLADA, and millimetres otherwise."""
    units: dict[_ClassName, LengthUnit] = {}
    """`unit` for individual classes, by name."""
    up: Literal["x", "y", "z", "-x", "-y", "-z"] | None = None
    """The mesh axis that points up, for objects that always stand. By default, meshes fall into random poses."""
    parts: Annotated[list[_ClassName], Field(max_length=50)] = []
    """Words such as `[cap,label]`. Objects, groups or materials whose names contain one get their own labels, as the
    class `CLASS_cap`; an object's mask still includes its parts."""
    colours: dict[_ClassName, Colour] = {}
    """Colours of individual classes, by name: `red` or `[200,30,30]`."""
    count: Annotated[tuple[_ObjectCount, _ObjectCount], Ordered] = (1, 8)
    """Range of the number of meshes per scene, at most 200."""
    elevation_deg: Annotated[tuple[_ElevationDeg, _ElevationDeg], Ordered] = (20, 90)
    """Range of the camera's elevation above the floor in degrees, for meshes."""
    arrangements: Annotated[dict[PalletArrangement, NonNegative], AfterValidator(_drop_zero_weights)] = {
        "single": 0.4,
        "stacked": 0.4,
        "racked": 0.2,
    }
    """Relative frequencies of the pallet arrangements. To change one, list all that should appear."""
    obstructions: Annotated[tuple[_ObstructionCount, _ObstructionCount], Ordered] = (0, 3)
    """Range of the number of unlabelled solids among and in front of the objects."""
    fill: Annotated[tuple[_FillFraction, _FillFraction], Ordered] = (0.4, 1.15)
    """Range of the fraction of the image that the camera's target spans."""
    views: Annotated[int, Field(ge=1, le=100)] = 3
    """Number of images of each scene, each with its own camera and lighting."""
    task: Task = "detect"
    """The labels to write: boxes for `detect`, instance masks for `segment`, or also class maps for `semantic`."""
    images: Annotated[int, Field(ge=2, le=1_000_000)] = 1000
    """Number of images in train and val together. The splits share no scene, texture or background."""
    size: tuple[_SidePx, _SidePx] = (640, 480)
    """Image width and height in pixels, at most 4,096."""
    backgrounds: UserPath | None = None
    """Directory of images that texture half of the floors and walls; by default they are generated."""
    distractors: UserPath | None = None
    """Directory of RGBA cut-outs, of which up to three are pasted over each image without labels."""
    val_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """Fraction of the images that goes to the validation split."""
    cutouts: Annotated[int, Field(ge=1, le=10_000)] = 100
    """Number of cut-outs per class that `inhand cut meshes=` renders."""
