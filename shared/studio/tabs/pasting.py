"""The Pasting tab: previews the `synth` stage's own generator, and updates whenever a setting changes."""

import json
from collections import defaultdict
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from ...cutouts.record import RACKS_DIRECTORY, TABLES_DIRECTORY, read_auxiliary_images
from ...datasets.preview import make_label_overlays
from ...datasets.writer import DatasetSample, SampleBatch
from ...html.images import EmbeddedImage, embed_image
from ...runtime.nested import merge_nested
from ...runtime.sampling import sample_evenly
from ...runtime.settings import parse_settings
from ...synthesis.settings import SynthSettings
from ...synthesis.synthesize import PreparedSynthesis, get_scan_kind, prepare_synthesis
from ..context import StudioContext, SynthChanges
from ..run_directory import RunDirectory
from .base import Tab

PREVIEW_IMAGE_COUNT = 4
MAX_CUTOUTS_PER_CLASS = 120
IMAGE_MAX_SIDE_PX = 800
_DIRECTORY_KEYS = ("backgrounds", "distractors")


class SliderSpec(NamedTuple):
    """A slider for the setting `synth.KEY`. A setting that is a range gets two handles."""

    label: str
    key: str
    minimum: float
    maximum: float
    step: float


SLIDER_SPECS = (
    SliderSpec("Objects", "count", 0, 100, 1),
    SliderSpec("Max occlusion", "max_covered", 0, 1, 0.05),
    SliderSpec("Swap background", "swap_background", 0, 1, 0.05),
    SliderSpec("Scale", "augment.scale", 0.5, 2, 0.005),
    SliderSpec("Brightness", "augment.brightness", 0.2, 2, 0.01),
    SliderSpec("Contrast", "augment.contrast", 0.2, 2, 0.01),
    SliderSpec("Probability", "augment.chance", 0, 1, 0.05),
    SliderSpec("Object size", "staging.pose.span", 0.05, 1, 0.05),
    SliderSpec("Rotation (°)", "staging.pose.rotation_deg", 0, 180, 5),
    SliderSpec("Tilt (°)", "staging.pose.tilt_deg", 0, 70, 5),
    SliderSpec("Shadows", "staging.look.shadow", 0, 1, 0.05),
    SliderSpec("Uneven light", "staging.look.light", 0, 1, 0.05),
    SliderSpec("Blur", "staging.look.blur", 0, 1, 0.05),
    SliderSpec("Noise", "staging.look.noise", 0, 1, 0.05),
)


class PastingTab(Tab):
    """Starts from the run's recorded settings or, if it has none, from a preset that the user selects."""

    TITLE = "Pasting"

    @staticmethod
    def is_available(run: RunDirectory) -> bool:
        return run.cutout_directory is not None

    def __init__(self, context: StudioContext) -> None:
        super().__init__(context)
        self._recorded_inputs = context.run.get_inputs("synth") or context.run.get_inputs("random")
        self._scans = {
            kind: read_auxiliary_images(context.review.root, kind) for kind in (RACKS_DIRECTORY, TABLES_DIRECTORY)
        }
        self._first_image_index = 0
        self._changes: dict[str, Any] = {}
        self._prepared: PreparedSynthesis | None = None
        self._prepared_review_identity = ""

        self.add_help_text("Move a slider to see its effect on the training images.")
        self._preset_dropdown = self.gui.add_dropdown(
            "Preset",
            context.services.preset_names,
            initial_value=self._choose_default_preset(),
            visible=not self._recorded_inputs,
        )
        self._slider_group = self.gui.add_folder(None)
        self._sliders: list[Any] = []
        self._labels_checkbox = self.gui.add_checkbox("Labels", True)
        self._close_up_checkbox = self.gui.add_checkbox("Close-up", context.run.has_small_objects)
        self.add_button("Next images", self._show_next_images, color="gray")
        self.add_button("Reset the sliders", self._discard_changes, color="gray")
        self._rerun_button = self.add_button("Rerun with these settings", self._start_rerun, visible=False)
        self.viewer.bind_control(self._preset_dropdown, self._discard_changes)
        self.viewer.bind_control(self._labels_checkbox, self.show)
        self.viewer.bind_control(self._close_up_checkbox, self.show)
        self._load_base_settings()

    def show(self) -> None:
        run = self.context.run
        values = merge_nested(self._base_settings.model_dump(), self._nest_changes())
        settings = parse_settings(SynthSettings, values, "synth")
        prepared = self._prepare_synthesis()
        generator = replace(prepared.generator, settings=settings)
        styles = self.context.get_class_styles(prepared.class_names)
        batch = SampleBatch("train", range(self._first_image_index, self._first_image_index + PREVIEW_IMAGE_COUNT))
        images = [self._embed_sample(sample, styles) for sample in generator(batch)]
        self._rerun_button.visible = bool(self._changes) and run.can_rerun and "synth" in run.stages
        self.viewer.show_sheet(
            "pasting_sheet",
            images=images,
            overrides=self._format_overrides(),
            omitted_sources=[key for key in _DIRECTORY_KEYS if self._recorded_inputs.get("files", {}).get(key)],
            styles={name: styles[name] for name in prepared.class_names},
        )

    def _choose_default_preset(self) -> str:
        if self._scans[RACKS_DIRECTORY]:
            return "geometric"
        cutouts = self.context.cutouts
        return "photo" if cutouts and cutouts[0].span else "random"

    def _embed_sample(self, sample: DatasetSample, styles: dict[str, str]) -> EmbeddedImage:
        size = sample.image.shape[1], sample.image.shape[0]
        return embed_image(
            sample.image,
            make_label_overlays(sample.labels, styles, size) if self._labels_checkbox.value else [],
            f"{len(sample.labels)} labelled",
            crop_to=[label.box for label in sample.labels] if self._close_up_checkbox.value else [],
            max_side=IMAGE_MAX_SIDE_PX,
        )

    def _prepare_synthesis(self) -> PreparedSynthesis:
        """No slider changes which files are pasted, so the generator and its caches last until the review changes."""
        review = self.context.review
        if self._prepared is None or self._prepared_review_identity != review.identity:
            accepted = review.select_objects(self.context.cutouts, self.context.rejected_photos)
            self.viewer.show_notice("Preparing the preview…")
            cutouts_by_class = defaultdict(list)
            for cutout in accepted:
                cutouts_by_class[cutout.name].append(cutout)
            cutouts = [
                cutout for group in cutouts_by_class.values() for cutout in sample_evenly(group, MAX_CUTOUTS_PER_CLASS)
            ]
            scans = self._scans[get_scan_kind(self._base_settings)]
            seed = self._recorded_inputs.get("seed", 0)
            self._prepared = prepare_synthesis(review, cutouts, scans, self._base_settings, seed=seed, skipped=[])
            self._prepared_review_identity = review.identity
        return self._prepared

    def _load_base_settings(self) -> None:
        if self._recorded_inputs:
            # A record must not make the studio read a directory outside the run.
            values = self._recorded_inputs["settings"] | dict.fromkeys(_DIRECTORY_KEYS)
            self._base_settings = parse_settings(SynthSettings, values)
        else:
            self._base_settings = self.context.services.load_preset(self._preset_dropdown.value)
        self._changes = {}
        self._prepared = None
        for slider in self._sliders:
            slider.remove()
        with self._slider_group:
            specs = [spec for spec in SLIDER_SPECS if _has_effect(spec.key, self._base_settings)]
            self._sliders = [self._add_slider(spec) for spec in specs]

    def _add_slider(self, spec: SliderSpec) -> Any:
        value = attrgetter(spec.key)(self._base_settings)
        if value is None:  # an unset count
            value = spec.minimum, spec.maximum
        hint = f"synth.{spec.key}"
        if isinstance(value, tuple):
            limits = min(spec.minimum, *value), max(spec.maximum, *value)
            slider = self.gui.add_multi_slider(spec.label, *limits, spec.step, value, hint=hint)
        else:
            limits = min(spec.minimum, value), max(spec.maximum, value)
            slider = self.gui.add_slider(spec.label, *limits, spec.step, value, hint=hint)
        self.viewer.bind_control(slider, partial(self._record_change, spec, slider))
        return slider

    def _record_change(self, spec: SliderSpec, slider: Any) -> None:
        decimals = 3 if spec.step < 1 else None
        if isinstance(slider.value, tuple):
            self._changes[spec.key] = sorted(round(bound, decimals) for bound in slider.value)
        else:
            self._changes[spec.key] = round(slider.value, decimals)
        self.show()

    def _nest_changes(self) -> SynthChanges:
        """Convert the dotted keys of the changes to nested dicts."""
        nested: SynthChanges = {}
        for key, value in self._changes.items():
            *parent_names, name = key.split(".")
            node = nested
            for parent_name in parent_names:
                node = node.setdefault(parent_name, {})
            node[name] = value
        return nested

    def _format_overrides(self) -> list[str]:
        """Return the command-line overrides that give the previewed settings."""
        overrides = [] if self._recorded_inputs else [f"synth={self._preset_dropdown.value}"]
        overrides += [f"synth.{key}={json.dumps(value, separators=(',', ':'))}" for key, value in self._changes.items()]
        return overrides

    def _start_rerun(self) -> None:
        self.context.start_rerun(self._nest_changes())

    def _discard_changes(self) -> None:
        self._load_base_settings()
        self.viewer.show_sheet("blank_sheet")
        self.show()

    def _show_next_images(self) -> None:
        self._first_image_index += PREVIEW_IMAGE_COUNT
        self.show()


def _has_effect(key: str, settings: SynthSettings) -> bool:
    """Return whether the placement mode of `settings` reads the setting `key`."""
    if key.startswith("staging"):
        return settings.staging is not None
    if key == "swap_background":
        return settings.onto in ("rack", "tray")
    if settings.geometric:
        return key not in ("max_covered", "augment.contrast", "augment.chance")
    return not (settings.staging and key == "augment.scale")
