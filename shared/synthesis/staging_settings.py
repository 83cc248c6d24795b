"""Settings of scene augmentation. Most are off by default; presets are in conf/synth."""

from typing import Annotated, Literal

from pydantic import Field

from ..runtime.settings import Ordered, Positive, Settings, UnitInterval

BlendMode = Literal["none", "gaussian", "motion", "poisson"]

_SpanFraction = Annotated[float, Field(ge=0.01, le=1.5)]


class PoseAugmentation(Settings):
    """The random geometric transform of each object."""

    rotation_deg: Annotated[float, Field(ge=0, le=180)] = 0
    """Maximum in-plane rotation in degrees, in either direction."""
    shear_deg: Annotated[float, Field(ge=0, le=45)] = 0
    """Maximum shear in degrees, in either direction."""
    tilt_deg: Annotated[float, Field(ge=0, le=70)] = 0
    """Maximum out-of-plane tilt in degrees, drawn in perspective."""
    span: Annotated[tuple[_SpanFraction, _SpanFraction], Ordered] = (0.15, 0.4)
    """Range of an object's size, as a fraction of the image's width or height, whichever fraction is larger."""
    as_photographed: UnitInterval = 0
    """Probability that an object keeps about the span that it has in its source photo, instead of `span`."""
    least_width_px: Annotated[float, Field(ge=0, le=100)] = 0
    """Minimum mean thickness of an object in pixels, provided that it still fits. It keeps cables visible."""
    max_upscale: Annotated[float, Field(ge=1, le=10)] = 10
    """Maximum factor by which a cut-out is enlarged."""
    outside: Annotated[float, Field(ge=0, le=0.5)] = 0
    """Fraction of an object's box that may lie beyond each edge of the image."""


class PhotometricAugmentation(Settings):
    """Random lighting and camera effects."""

    shadow: UnitInterval = 0
    """Probability that an object casts a shadow."""
    hue: UnitInterval | None = 0  # None occurs in stored commands, and means 0
    """Probability that an object gets a random hue. No preset enables it, because colour may define a class."""
    light: UnitInterval = 0
    """Strength of uneven and tinted lighting, on each object and over the whole image."""
    blur: UnitInterval = 0
    """Probability that an image is blurred."""
    noise: UnitInterval = 0
    """Probability that an image gets sensor noise."""
    camouflage: UnitInterval = 0
    """Probability that the background fades into a plain surface with a colour close to an object's."""


class SceneAugmentation(Settings):
    """How objects, distractors and decoys are laid out and blended into a background."""

    pose: PoseAugmentation = PoseAugmentation()
    """The random geometric transform of each object."""
    look: PhotometricAugmentation = PhotometricAugmentation()
    """Random lighting and camera effects."""
    blends: Annotated[tuple[BlendMode, ...], Field(min_length=1, max_length=4)] = ("gaussian",)
    """Blend modes for object edges. Each layout is drawn once in each mode, all in the same split."""
    max_iou: UnitInterval = 1
    """Maximum IoU of any two boxes."""
    crowding: Positive | None = None
    """Stop adding objects once their boxes add up to this fraction of the image, as a few long cables do."""
    distractor_chance: UnitInterval | None = None
    """Probability that each object adds a distractor. If set, it replaces `distractor_count`."""
    decoys: Annotated[int, Field(ge=0, le=100)] = 0
    """Maximum number of unlabelled shapes cut from backgrounds. They teach that a pasted edge is not an object."""
    own_sources: bool = False
    """Also use the backgrounds and distractors that `cut` extracted from the photos."""
    native_size: bool = False
    """Give each image its background's size, up to 2,048 pixels per side, unless `size` is set."""
