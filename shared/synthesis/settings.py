"""Settings of pasting. The defaults are the in-hand paper's random-background set; presets are in conf/synth."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..datasets.records import Task
from ..runtime.settings import Ordered, Settings, UnitInterval, UserPath
from .staging_settings import SceneAugmentation

_Factor = Annotated[float, Field(ge=0.1, le=10)]
_FactorRange = Annotated[tuple[_Factor, _Factor], Ordered]
_SidePx = Annotated[int, Field(ge=16, le=10_000)]
_Count = Annotated[int, Field(ge=0, le=2000)]
_CountRange = Annotated[tuple[_Count, _Count], Ordered]


class CutoutAugmentation(Settings):
    """Random changes to each pasted cut-out."""

    chance: UnitInterval = 0.5
    """Probability of each of the four changes: scale, a 3×3 blur, brightness and contrast. `geometric` ignores it."""
    scale: _FactorRange = (0.9, 1.1)
    """Range of the scale factor. With `staging`, `staging.pose.span` sets the size instead."""
    brightness: _FactorRange = (0.9, 1.1)
    """Range of the brightness factor."""
    contrast: _FactorRange = (0.9, 1.1)
    """Range of the contrast factor. `geometric` ignores it."""


class SynthSettings(Settings):
    """How cut-outs are pasted into a dataset: at random, by `geometric` placement, or with `staging`."""

    onto: Literal["rack", "tray", "table", "background"] = "background"
    """Where objects are pasted: on a background image, or into a scan. `tray` and `table` require `geometric`."""
    geometric: bool = False
    """Place, occlude, shade and light objects by the scene's geometry. It needs cut-outs and scans from a cell."""
    staging: SceneAugmentation | None = None
    """Also rotate, resize and relight objects for each image, as photos need. It requires `onto=background`."""
    task: Task = "detect"
    """The labels to write: boxes for `detect`, instance masks for `segment`, or also class maps for `semantic`."""
    images: Annotated[int, Field(ge=2, le=1_000_000)] = 1000
    """Number of images in train and val together, from 2 to 1,000,000."""
    size: tuple[_SidePx, _SidePx] | None = None
    """Image width and height in pixels, at most 10,000; it does not scale the cut-outs. The default is the size of
    the scans if there are any, otherwise [1376,1376]."""
    count: _CountRange | None = (35, 35)
    """Range of the number of objects per image (the paper's T), at most 2,000. With `geometric`, null fills 30% to
    100% of the capacity, which for a tray or table is at most 60 objects."""
    max_covered: UnitInterval = 0.15
    """Fraction of an object that later objects may cover (the paper's t). `geometric` ignores it."""
    max_covered_by_class: dict[str, UnitInterval] = {}
    """`max_covered` for individual classes, by name. With `onto=rack`, the default is each tube's `max_covered`."""
    augment: CutoutAugmentation = CutoutAugmentation()
    """Random changes to each cut-out."""
    soft_edges: bool = True
    """Blend with each cut-out's alpha channel; false thresholds it. `geometric` and `staging` ignore it."""
    swap_background: UnitInterval = 0.5
    """Probability that the surroundings of a scanned rack or tray are replaced by a background."""
    backgrounds: UserPath | None = None
    """Directory of background images; by default they are generated. They become grey for a grey scanner's
    cut-outs."""
    distractors: UserPath | None = None
    """Directory of RGBA cut-outs that are pasted without labels: below the objects, or with `staging` among them."""
    distractor_count: _CountRange = (0, 6)
    """Range of the number of distractors per image."""
    val_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """Fraction of the images, and of each kind of source, that goes to the validation split."""

    @property
    def blend_count(self) -> int:
        """The number of images that show each layout."""
        return len(self.staging.blends) if self.staging else 1

    def get_max_occlusion(self, class_name: str | None) -> float:
        """Return the fraction of an object that may be covered. A distractor, which has no class, has no limit."""
        return 1.0 if class_name is None else self.max_covered_by_class.get(class_name, self.max_covered)

    @model_validator(mode="after")
    def _check_placement_mode(self) -> Self:
        if self.geometric and self.onto == "background":
            raise ValueError("synth=geometric needs a scan's geometry; set synth.onto to rack, tray or table")
        if not self.geometric and self.onto in ("tray", "table"):
            raise ValueError(f"only synth=geometric supports synth.onto={self.onto}")
        if not self.geometric and self.count is None:
            raise ValueError("only synth=geometric supports count=null; give a range, such as count=[5,20]")
        if self.staging and self.onto != "background":
            raise ValueError(f"synth.staging is for backgrounds; for synth.onto={self.onto}, use synth=geometric")
        return self
