"""The pretrained models that cutting from photos uses."""

from ...learning.foundation_models import PatchEncoder, Sam
from .settings import PhotoSettings


class PhotoModels:
    """`encoder` locates the part, and `sam` segments it. Each loads its weights on first use."""

    def __init__(self, settings: PhotoSettings) -> None:
        self.sam = Sam(settings.sam, "cut.sam", settings.device)
        self.encoder = PatchEncoder(settings.finder, "cut.finder", settings.device)
