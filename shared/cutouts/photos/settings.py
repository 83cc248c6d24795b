"""Settings for cutting from photos, labelled images and web images."""

from typing import Any

from ...learning.settings import Device
from ...runtime.model_hub import DINO_REPOSITORY, SAM_REPOSITORY
from ...runtime.settings import NameOrPath, Settings

MAX_PHOTOS = 5000


class PhotoSettings(Settings):
    """The keys below `cut.` that select the pretrained models."""

    sam: NameOrPath = SAM_REPOSITORY
    """The SAM 2.1 model that segments the part: a Hugging Face repository as `NAME` or `NAME@COMMIT`, or a directory
    with its `config.json` and `model.safetensors`."""
    finder: NameOrPath = DINO_REPOSITORY
    """The DINOv2 model that locates the part, given like `cut.sam`."""
    device: Device = None
    """The device for both models: `cpu`, `mps` or a GPU's index. Unset, it is the first CUDA GPU, or else the CPU."""

    def to_stage_record(self) -> dict[str, Any]:
        """Return the settings that determine the cut-outs."""
        return self.model_dump(exclude={"device"})
