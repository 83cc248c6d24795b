"""Settings for cutting objects out of 3D scans."""

from ..errors import InputError
from ..runtime.settings import Settings, suggest_choice
from .annotation_box import AnnotationBox


class ScanCutSettings(Settings):
    """The keys below `cut.` that apply to scans of an object in a hand."""

    boxes: dict[str, AnnotationBox] = {}
    """The annotation box of each class, in the hand frame, such as `cut.boxes.blue.z_mm=[28,34]`. For a cell's
    captures, each interval replaces the fitted one."""

    def check_class_names(self, names: list[str]) -> None:
        """Raise `InputError` if `boxes` has a class that is not in `names`."""
        if unknown_names := sorted(set(self.boxes) - set(names)):
            name = unknown_names[0]
            raise InputError(f"cut.boxes: there is no class {name}; {suggest_choice(name, names)}")
