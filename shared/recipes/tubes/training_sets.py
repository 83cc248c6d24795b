"""The four kinds of training images for tubes, as in the in-hand paper."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from ...datasets.rendered_scenes import render_scenes
from ...errors import InputError
from ...runtime.settings import suggest_choice
from ...runtime.stage_cache import Stage, StageCache
from ...runtime.targets import bind_target, describe_target
from ...synthesis.settings import SynthSettings
from ...synthesis.splits import compute_val_count
from ...tubes.objects import Labware
from ...tubes.synthesis.observed import build_observed_dataset
from ..pasting import OptionalPasting
from .workcell import TubeWorkcell


class TubeTrainingSets(OptionalPasting):
    """Any mix of pasted racks, pasted backgrounds, in-hand captures and rendered racks."""

    observed: Annotated[int, Field(ge=0)] | None = None
    """How many in-hand captures to train on as well. By default all, but none with `synth=geometric`."""
    random_images: Annotated[int, Field(ge=0)] = 0
    """How many images to paste on plain backgrounds as well."""
    rendered: Annotated[int, Field(ge=0, le=100_000)] = 0
    """How many racks the twin renders with true labels, to train on as well."""

    @property
    def observed_count(self) -> int | None:
        """None means all. Geometric pasting already shows the caps as they appear in the rack, so it needs none."""
        if self.observed is None and self.synth.images and self.synth.geometric:
            return 0
        return self.observed

    @property
    def needs_captures(self) -> bool:
        return bool(self.synth.images or self.random_images) or self.observed_count != 0

    @property
    def needs_max_covered(self) -> bool:
        """Whether each tube type's own `max_covered` applies."""
        synth = self.synth
        return synth.onto == "rack" and not synth.geometric and "max_covered_by_class" not in synth.model_fields_set

    def plan_pasted_sets(self, objects: Labware, class_names: Sequence[str]) -> dict[str, SynthSettings]:
        """The settings of each pasted set that has images, by stage name."""
        pasted_sets = {}
        if self.synth.images:
            max_covered = {
                name: tube.max_covered
                for name, tube in objects.tubes.items()
                if name in class_names and tube.max_covered is not None and self.synth.onto == "rack"
            }
            pasted_sets["synth"] = self.get_settings(max_covered_by_class=max_covered | self.synth.max_covered_by_class)
        if self.random_images:
            random_placement = SynthSettings().model_dump(include={"onto", "geometric", "count"})
            pasted_sets["random"] = self.get_settings(images=self.random_images, **random_placement)
        return pasted_sets

    def check_feasible(
        self, pasted_sets: dict[str, SynthSettings], class_names: Sequence[str], rack_count: int, can_render: bool
    ) -> None:
        """Raise `InputError` if the sets cannot be made from the classes and rack scans that will be captured."""
        if not self.needs_captures and not self.rendered:
            raise InputError("images, random_images, observed and rendered are all 0, which leaves nothing to train on")
        if self.rendered and not can_render:
            raise InputError("This cell renders no scenes; leave out rendered=")
        for settings in pasted_sets.values():
            if settings.task != "detect" and (self.observed_count != 0 or self.rendered):
                raise InputError("Only pasted images have masks; for masks, give observed=0 and no rendered=")
            if settings.onto in ("rack", "tray") and not rack_count:
                raise InputError(
                    f"Pasting onto a {settings.onto} needs scans of it; raise collect.racks, or use synth=random"
                )
            if unknown_names := sorted(settings.max_covered_by_class.keys() - set(class_names)):
                raise InputError(
                    f"There is no class {unknown_names[0]}; {suggest_choice(unknown_names[0], class_names)}"
                )

    def run_stages(
        self, pasted_sets: dict[str, SynthSettings], stages: dict[str, Stage], workcell: TubeWorkcell, cache: StageCache
    ) -> dict[str, Stage]:
        """Make every set. `stages` has `collect` and `cut` if `needs_captures`."""
        sets = {name: self.paste(stages["cut"].path, cache, settings) for name, settings in pasted_sets.items()}
        val_fraction = (self.synth if pasted_sets else SynthSettings()).val_share
        if self.observed_count != 0:
            sets["observed"] = build_observed_dataset(
                stages["collect"].path,
                stages["cut"].path,
                cache,
                image_count=self.observed_count,
                val_fraction=val_fraction,
                seed=self.seed,
            )
        if self.rendered:
            val_count = compute_val_count(self.rendered, val_fraction)
            sets["rendered"] = render_racks(workcell, {"train": self.rendered - val_count, "val": val_count}, cache)
        return sets


def render_racks(workcell: TubeWorkcell, counts_by_split: dict[str, int], cache: StageCache) -> Stage:
    """Filled racks that the twin renders with true labels."""
    setup = workcell.tube_setup
    scenes = bind_target(workcell.scene.scenes)(setup, workcell.seed)
    inputs = [describe_target(workcell.scene.scenes), setup.to_stage_record(), workcell.seed]
    return render_scenes(scenes, list(setup.objects.tubes), counts_by_split, setup.sensor.grey, cache, inputs)
