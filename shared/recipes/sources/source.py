"""The base class of the sources of cut-outs."""

from abc import abstractmethod
from dataclasses import dataclass, field

from ...runtime.stage_cache import Destination, Stage
from ..task import Component


@dataclass(frozen=True)
class SourceContents:
    """What a source is known to hold before it is cut. `image_ids` are keyed by a description for error messages."""

    class_names: list[str] | None = None
    image_ids: dict[str, set[str]] = field(default_factory=dict)


class CutoutSource(Component):
    """An input of `inhand cut` and of the photos recipe. A subclass adds its keys as fields."""

    title = "Sources of cut-outs"

    @property
    def is_repeatable(self) -> bool:
        """Whether the studio may cut it again."""
        return False

    @abstractmethod
    def cut_objects(self, output: Destination, *, device: str | None) -> Stage:
        """Run a `cut` stage that writes `CLASS/NAME.png` with transparency. Networks run on `device`."""

    def inspect_contents(self) -> SourceContents:
        """Lets a recipe refuse a mismatched or leaked `test=` before cutting."""
        return SourceContents()

    def check_unattended(self) -> None:
        """Raise `InputError` if the user must choose among the cut-outs before they can be trained on."""
