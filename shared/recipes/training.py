"""Training and scoring, as every recipe does them."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ..datasets.provenance import find_leaked_images, trace_training_images
from ..datasets.reader import read_dataset
from ..errors import InputError
from ..imaging.image_io import find_images
from ..learning.backend import WEIGHTS_FILENAME
from ..learning.backend_registry import load_backend
from ..learning.class_matching import match_class_names
from ..learning.evaluate import evaluate_model
from ..learning.provenance import trace_checkpoint
from ..learning.settings import ModelSettings
from ..learning.train import train_model
from ..runtime.model_hub import fetch_model_directory, resolve_sam_source
from ..runtime.settings import UserPath
from ..runtime.stage_cache import Stage, StageCache
from ..synthesis.provenance import trace_image_directories
from ..synthesis.render_settings import RenderSettings
from ..synthesis.settings import SynthSettings
from .model_keys import DarkenFractions, DatasetPaths, RefineModel
from .task import Component, Seed


class Training(Component):
    """The keys of a recipe's last stages."""

    title = "Training and scoring"
    shorthands = ("model.epochs", "model.device")

    model: ModelSettings
    """The network and its training schedule. It also takes any ultralytics .pt or layout .yaml."""
    data: DatasetPaths = []
    """Labelled images to train on as well. Give it once for each dataset."""
    test: UserPath | None = None
    """Labelled images to score on, in place of rendered or pasted ones."""
    test_frames: Annotated[int, Field(ge=1, le=100_000)] = 100
    """How many test scenes to render, in the recipes that have a twin or meshes."""
    darken: DarkenFractions = []
    refine: RefineModel = None
    seed: Seed = 0

    def check_inputs(self, generators: Iterable[SynthSettings | RenderSettings] = ()) -> None:
        """Raise `InputError` for whatever would fail or inflate the score later. Call it before any long stage.

        `generators` are the settings of the stages that make training images.
        """
        image_directories = {
            f"{key}={directory}": directory
            for settings in generators
            for key, directory in (("backgrounds", settings.backgrounds), ("distractors", settings.distractors))
            if directory
        }
        for directory in image_directories.values():
            find_images(directory)
        datasets = {path: read_dataset(path) for path in self.data}
        if self.refine:
            fetch_model_directory(resolve_sam_source(self.refine), "refine")
        if self.model.source:
            load_backend(self.model.source)
        if self.model.backbone:
            fetch_model_directory(self.model.backbone, "model.backbone")
        if self.test:
            sources = {f"the training of {self.model.source}": trace_checkpoint(self.model.source)}
            for path, dataset in datasets.items():
                sources[f"data={path}"] = trace_training_images(dataset.splits.get("train", []))
            sources |= {key: trace_image_directories(directory) for key, directory in image_directories.items()}
            self.check_test_not_leaked(sources)

    def check_test_classes(self, class_names: Sequence[str]) -> None:
        """Raise `InputError` if `test` is given and its classes cannot be matched to `class_names`."""
        if self.test:
            match_class_names(read_dataset(self.test), list(class_names), self.test)

    def check_test_not_leaked(self, sources: Mapping[str, set[str]]) -> None:
        """Raise `InputError` if an image of `test` is among `sources`: image identifiers, keyed by a description."""
        if not self.test:
            return
        images = read_dataset(self.test).get_evaluation_images()
        for description, identifiers in sources.items():
            if leaked := find_leaked_images(images, identifiers):
                raise InputError(
                    f"{leaked[0].path} is both in test= and among the source images of {description} ({len(leaked)} "
                    f"of {len(images)} test images are), which would inflate the score; take them out of one of the two"
                )

    def train(self, datasets: Iterable[Stage], cache: StageCache) -> Stage:
        """Train on a recipe's own `datasets`, and on `data`."""
        return train_model([*(stage.path for stage in datasets), *self.data], cache, self.model, seed=self.seed)

    def evaluate(self, trained: Stage, dataset: Path, cache: StageCache, *, is_primary: bool = True) -> Stage:
        """Score the model of the stage `trained` on `dataset`. `darken` applies to the primary score alone."""
        return evaluate_model(
            trained.path / WEIGHTS_FILENAME,
            dataset,
            cache,
            device=self.model.device,
            darken=self.darken if is_primary else (),
            refine=self.refine,
        )
