"""Adapters for the pretrained models in transformers: SAM 2.1 for promptable masks, and DINOv2 for patch features.

No other module imports transformers. Loading and running a model leave the process's settings as they were.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar, NamedTuple

import cv2
import numpy as np
import torch

from ..errors import InputError
from ..runtime.environment import using_environment
from ..runtime.model_hub import fetch_model_directory
from .devices import has_bfloat16, select_device, to_torch_device, use_torch_threads
from .normalization import IMAGENET_MEAN, IMAGENET_STD

SAM_INPUT_SIZE = 1024
SAM_MASK_SIZE = 256
DINO_PATCH_SIZE = 14
DINO_MAX_GRID_SIDE = 32
DINO_MIN_GRID_SIDE = 5


@dataclass(frozen=True)
class SamPrompt:
    """Points (N, 2) on and off the object, and a box (x0, y0, x1, y1), as fractions of the image's width and height."""

    positive_points: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    negative_points: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    box: np.ndarray | None = None


class MaskPrediction(NamedTuple):
    """`logits` cover the whole image at `SAM_MASK_SIZE`, and are positive on the object."""

    logits: np.ndarray
    predicted_iou: float


class PretrainedModel:
    """A transformers model that is loaded on first use.

    `source` is a Hugging Face repository or a directory, and `key` is the setting that names it in an `InputError`.
    With `allow_download=False`, a repository must be in the local cache.
    """

    MODEL_CLASS_NAME: ClassVar[str]

    def __init__(self, source: str, key: str, device: str | None, *, allow_download: bool = True) -> None:
        self._source = source
        self._key = key
        self._device = to_torch_device(select_device(device))
        self._allow_download = allow_download

    @cached_property
    def _network(self) -> Any:
        directory = fetch_model_directory(self._source, self._key, allow_download=self._allow_download)
        with _import_transformers_quietly() as transformers:
            model_class = getattr(transformers, self.MODEL_CLASS_NAME)
            try:
                model, report = model_class.from_pretrained(directory, use_safetensors=True, output_loading_info=True)
            except OSError, ValueError, RuntimeError:
                model = report = None
        if model is None or report is None or report["missing_keys"]:
            raise InputError(
                f"{self._key}={self._source} is not a {self.MODEL_CLASS_NAME} in transformers' format; "
                "name one, or leave it unset"
            )
        return model.to(self._device).eval()

    def _preprocess_image(self, image: np.ndarray, size: tuple[int, int]) -> torch.Tensor:
        """Return the RGB `image` as a normalized batch (1, 3, H, W) of `size` (W, H)."""
        resized = cv2.resize(image, size, interpolation=cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC)
        normalized = (torch.from_numpy(resized) / 255 - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)
        return normalized.to(self._device).permute(2, 0, 1)[None]

    def _use_mixed_precision(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=has_bfloat16(self._device))


class Sam(PretrainedModel):
    """SAM 2.1, which segments the object that a prompt points at."""

    MODEL_CLASS_NAME = "Sam2Model"

    @torch.inference_mode()
    @use_torch_threads()
    def embed_image(self, image: np.ndarray) -> list[torch.Tensor]:
        """Run the slow image encoder on an RGB `image`. The result serves any number of prompts."""
        batch = self._preprocess_image(image, (SAM_INPUT_SIZE, SAM_INPUT_SIZE))
        with self._use_mixed_precision():
            return [feature_map.float() for feature_map in self._network.get_image_embeddings(batch)]

    @torch.inference_mode()
    @use_torch_threads()
    def predict_masks(
        self, embedding: list[torch.Tensor], prompt: SamPrompt, *, multimask: bool = True
    ) -> list[MaskPrediction]:
        """Return three alternative masks for `prompt`, or one without `multimask`."""
        inputs = {}
        if prompt.box is not None:
            inputs["input_boxes"] = self._convert_coordinates(prompt.box)
        points = np.vstack([prompt.positive_points, prompt.negative_points])
        if len(points):
            is_positive = torch.arange(len(points), device=self._device) < len(prompt.positive_points)
            inputs["input_points"] = self._convert_coordinates(points)
            inputs["input_labels"] = is_positive.int()[None, None]
        output = self._network(image_embeddings=embedding, multimask_output=multimask, **inputs)
        logits = output.pred_masks[0, 0].cpu().numpy()
        return list(map(MaskPrediction, logits, output.iou_scores[0, 0].tolist(), strict=True))

    def _convert_coordinates(self, fractions: np.ndarray) -> torch.Tensor:
        return torch.tensor(fractions * SAM_INPUT_SIZE, dtype=torch.float32, device=self._device)[None, None]


class PatchEncoder(PretrainedModel):
    """DINOv2, which describes each patch of an image."""

    MODEL_CLASS_NAME = "Dinov2Model"

    @torch.inference_mode()
    @use_torch_threads()
    def compute_features(self, image: np.ndarray) -> np.ndarray:
        """Return unit feature vectors (rows, columns, D) on a grid over the RGB `image`."""
        rows, columns = (
            max(round(DINO_MAX_GRID_SIDE * side / max(image.shape[:2])), DINO_MIN_GRID_SIDE) for side in image.shape[:2]
        )
        batch = self._preprocess_image(image, (columns * DINO_PATCH_SIZE, rows * DINO_PATCH_SIZE))
        with self._use_mixed_precision():
            patch_tokens = self._network(batch).last_hidden_state[0, 1:]
        return torch.nn.functional.normalize(patch_tokens.float(), dim=1).view(rows, columns, -1).cpu().numpy()


@contextmanager
def _import_transformers_quietly() -> Iterator[Any]:
    """Yield transformers with its warnings and progress bars off, and then restore those and the environment."""
    with using_environment({}):
        transformers: Any = import_module("transformers")  # a static import costs the type checker a minute

        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()
        tqdm_hook = transformers.logging.set_tqdm_hook(_create_hidden_progress_bar)
        try:
            yield transformers
        finally:
            transformers.logging.set_verbosity(verbosity)
            transformers.logging.set_tqdm_hook(tqdm_hook)


def _create_hidden_progress_bar(factory: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return factory(*args, **kwargs | {"disable": True})
