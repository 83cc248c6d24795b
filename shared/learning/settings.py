"""Training settings. The defaults suit a small network on a CPU; the presets are in conf/model."""

from typing import Annotated

from pydantic import AfterValidator, Field

from ..datasets.records import Task
from ..runtime.settings import NameOrPath, Ordered, Positive, Settings, UnitInterval

Zoom = Annotated[float, Field(ge=0.25, le=4)]


def _check_device(device: str | None) -> str | None:
    """Validate `device` with the settings, so that an unavailable one fails before any stage starts."""
    if device in (None, "cpu"):
        return device
    from .devices import select_device  # imports torch

    return select_device(device)


Device = Annotated[str | None, AfterValidator(_check_device)]


class ModelSettings(Settings):
    """The network and how it is trained. Training samples are square crops (windows) around the labelled objects."""

    source: NameOrPath | None = None
    """An ultralytics checkpoint (.pt) or architecture (.yaml) by name or path, or `pretrained` for inhand's network on
    ImageNet weights. An architecture starts from random weights. Unset, it is inhand's network for tiny objects."""
    backbone: NameOrPath | None = None
    """The timm MobileNetV3-Large that initializes the `pretrained` network: a Hugging Face model or a directory."""
    task: Task | None = None
    """`detect` for boxes, `segment` for instance masks, or `semantic` for one mask for each of up to 254 classes.
    Unset, it is the task of a source that segments, or else the task that the data was made for."""
    frame: Annotated[int, Field(ge=64, le=8192)] | None = None
    """For photos, which have no fixed scale: each image's longer side is resized to this, in pixels. It grows until
    nine objects in ten span 20 pixels. Data pasted at the camera's own scale keeps a fixed `scale` instead."""
    window: Annotated[int, Field(ge=64, le=4096, multiple_of=32)] = 96
    """The side of a training crop in pixels, a multiple of 32. With `frame`, it grows until it holds four objects in
    five, and `windows` and `batch` shrink in proportion."""
    scale: Annotated[float, Field(gt=0, le=8)] | None = None
    """The factor by which images are resized first. With neither this nor `frame`, they shrink only if objects would
    span over a third of a crop, or over 32 pixels for inhand's network for tiny objects."""
    windows: Annotated[int, Field(ge=1)] = 4800
    """The number of crops in an epoch."""
    epochs: Annotated[int, Field(ge=1, le=10_000)] = 14
    """The number of epochs."""
    batch: Annotated[int, Field(ge=1, le=1024)] = 16
    """The number of crops in a batch."""
    learning_rate: Positive = 0.005
    """The initial learning rate of AdamW."""
    elsewhere: UnitInterval = 0.12
    """The fraction of crops at random positions, so that the model also learns the empty background."""
    hidden: UnitInterval = 0.3
    """The fraction of crops around the most occluded objects, which are too rare to be learned otherwise."""
    mirror: bool | None = None
    """Whether crops are flipped at random. Unset, photos are and a scanner's frames are not, since a fixed scanner
    always casts its shadows in one direction."""
    zoom: Annotated[tuple[Zoom, Zoom], Ordered] = (0.98, 1.02)
    """The range of the random zoom factor. The default is narrow, since size may distinguish classes."""
    merge: dict[str, str] = {}
    """Renames classes, as in `model.merge.CLASS=NAME`. Several classes may share a name."""
    stop_at: UnitInterval | None = None
    """Training stops once every class's AP50 (IoU for `semantic`) on the validation crops reaches this."""
    device: Device = None
    """`cpu`, `mps` or the index of one GPU. Unset, it is a GPU if there is one."""

    @property
    def steps_per_epoch(self) -> int:
        return max(self.windows // self.batch, 1)
