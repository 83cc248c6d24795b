"""`DetectorBackend`, implemented for ultralytics' YOLO and RT-DETR models."""

import json
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import cv2
import numpy as np

from ...datasets.records import Task
from ...errors import InputError
from ..backend import PredictionOptions, TrainingJob
from ..inference_metadata import METADATA_KEY, InferenceMetadata
from ..nms_threshold import DEFAULT_NMS_IOU
from ..predictions import Predictions
from .loading import load_model
from .predictor import UNLIMITED, ArrayPredictor, check_capacity
from .upstream import RTDETR, configure_upstream

UPSTREAM_DEFAULT_SIZE_PX = 640


class UltralyticsBackend:
    """Wraps an ultralytics `Model` that was loaded from `path`. `DetectorBackend` documents the methods."""

    def __init__(self, model: Any, path: Path) -> None:
        self._model = model
        self._path = path
        self._device = "cpu"

    @classmethod
    def load(cls, source: str | Path | None) -> Self:
        return cls(load_model(source), Path(source or "").expanduser())

    @property
    def task(self) -> Task:
        return self._model.task

    @property
    def trainable_tasks(self) -> set[Task]:
        return {task for task in ("detect", "segment", "semantic") if task in self._model.task_map}

    @property
    def class_names(self) -> list[str]:
        with configure_upstream():  # for an ONNX file, this may start a session
            return list((self._model.predictor.model if self._model.predictor else self._model).names.values())

    @property
    def has_fixed_input_size(self) -> bool:
        return isinstance(self._model, RTDETR)  # a transformer attends to its whole input

    def read_metadata(self) -> InferenceMetadata:
        if self._path.suffix == ".onnx":
            record, size = _read_onnx_metadata(self._path)
        else:
            record = self._model.ckpt.get(METADATA_KEY)
            size = self._model.overrides.get("imgsz", UPSTREAM_DEFAULT_SIZE_PX)
        if record is None:
            return InferenceMetadata(stock_size=size if isinstance(size, int) else max(size))
        return InferenceMetadata.from_record(record, self._path)

    @configure_upstream()
    def prepare_inference(self, device: str, input_size: int) -> None:
        self._device = device
        self._run_model(
            np.zeros((input_size, input_size, 3), np.uint8),
            PredictionOptions(input_size=input_size, min_score=1.0, nms_iou=DEFAULT_NMS_IOU),
            predictor=None if isinstance(self._model, RTDETR) else ArrayPredictor,
        )

    @configure_upstream()
    def predict(self, image: np.ndarray, options: PredictionOptions) -> Predictions:
        if isinstance(self._model, RTDETR):
            rows = self._run_model(image, options, conf=0.0)[0].boxes.data.cpu().numpy().astype(float)
            check_capacity(rows[:, 4], options.min_score)
            return Predictions(rows[rows[:, 4] >= options.min_score])
        predictor: ArrayPredictor = self._model.predictor
        predictor.multi_label = options.multi_label
        predictor.max_per_class = options.max_per_class
        self._run_model(image, options)
        return predictor.predictions

    @configure_upstream()
    def train(self, job: TrainingJob) -> list[float]:
        from .training import run_training_job  # imports Numba

        return run_training_job(self._model, job)

    @configure_upstream()
    def export(self) -> bytes:
        import onnx

        metadata = self.read_metadata()
        with TemporaryDirectory() as temporary_directory, warnings.catch_warnings(action="ignore"):
            self._model.model.pt_path = str(Path(temporary_directory, "weights.pt"))  # it writes beside this path
            exported_path = self._model.export(
                format="onnx",
                dynamic=not metadata.tile,
                imgsz=metadata.nominal_input_size,
                simplify=False,
                device="cpu",
            )
            graph = onnx.load(exported_path)
        properties = {entry.key: entry.value for entry in graph.metadata_props}
        properties |= {"description": "Trained by inhand", METADATA_KEY: json.dumps(metadata.to_record())}
        onnx.helper.set_model_props(graph, properties)
        return graph.SerializeToString()

    def _run_model(self, image: np.ndarray, options: PredictionOptions, **overrides: object) -> Any:
        arguments = {
            "imgsz": options.input_size,
            "conf": options.min_score,
            "iou": options.nms_iou,
            "max_det": UNLIMITED,
            "device": self._device,
            "verbose": False,
        }
        return self._model.predict(cv2.cvtColor(image, cv2.COLOR_RGB2BGR), **arguments | overrides)


def _read_onnx_metadata(path: Path) -> tuple[dict[str, Any] | None, Any]:
    """Return inhand's record, if the file has one, and ultralytics' `imgsz`."""
    import onnx

    properties = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    if "imgsz" not in properties:
        raise InputError(f"{path} names no classes or size; export it with inhand or ultralytics")
    return json.loads(properties.get(METADATA_KEY, "null")), json.loads(properties["imgsz"])
