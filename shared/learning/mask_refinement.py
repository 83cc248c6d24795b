"""Segmentation of a detector's boxes with SAM: the second stage of the pallet paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..datasets.masks import encode_rle
from ..runtime.model_hub import resolve_sam_source
from .foundation_models import Sam, SamPrompt
from .predictions import Predictions


class MaskRefiner:
    """`source` is `sam`, or another SAM 2 on Hugging Face or in a directory."""

    def __init__(self, source: str, device: str | None) -> None:
        self._sam = Sam(resolve_sam_source(source), "refine", device)

    def predict_masks(self, image: np.ndarray, boxes: Sequence[Sequence[float]]) -> list[dict[str, Any]]:
        """Return a mask as COCO's run lengths for each of `boxes` (x0, y0, x1, y1) in an RGB image, clipped to it."""
        if not boxes:
            return []
        size = (image.shape[1], image.shape[0])
        embedding = self._sam.embed_image(image)
        masks = []
        for box in map(np.array, boxes):
            prompt = SamPrompt(box=box / np.tile(size, 2))
            (prediction,) = self._sam.predict_masks(embedding, prompt, multimask=False)
            scale = np.divide(prediction.logits.shape[::-1], size)
            patch = Predictions(box[None], prediction.logits[None]).extract_mask(0, box, scale)
            masks.append(encode_rle(patch, size))
        return masks
