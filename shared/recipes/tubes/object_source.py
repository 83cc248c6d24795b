"""Choosing between the configured objects and those that were recorded with the captures."""

from pathlib import Path

from .... import conf
from ...errors import InputError
from ...runtime.settings import parse_settings, read_yaml
from ...tubes.objects import Labware, Tube
from ...tubes.recorded_objects import RecordedObjects, read_objects

DEFAULT_PRESET = Path(conf.__file__).parent / "objects" / "tubes.yaml"


def is_default_preset(objects: Labware) -> bool:
    return objects.model_dump() == parse_settings(Labware, read_yaml(DEFAULT_PRESET)).model_dump()


def resolve_replayed_objects(
    configured: Labware, capture_directory: Path, *, is_chosen: bool, needs_max_covered: bool
) -> Labware:
    """The tube types for `captures=`: the `configured` ones if the user chose them, and else the recorded ones."""
    recorded = read_objects(capture_directory)
    if is_chosen:
        if missing_names := sorted(recorded.values["tubes"].keys() - configured.tubes.keys()):
            raise InputError(
                f"objects= does not describe {', '.join(missing_names)}, which {capture_directory} has captures of; "
                "add them, or leave out objects="
            )
        return configured
    if not recorded.is_complete and _describes_types(configured, recorded):
        return configured
    _check_sufficient(recorded, needs_max_covered)
    return recorded.parse_tubes()


def resolve_extended_objects(
    default: Labware, capture_directory: Path, *, needs_max_covered: bool
) -> RecordedObjects | None:
    """For `extend=` without `objects=`: the recorded objects, or None if the `default` preset adds to them."""
    recorded = read_objects(capture_directory)
    is_extension = len(recorded.values["tubes"]) < len(default.tubes) or not recorded.is_complete
    if is_extension and _describes_types(default, recorded):
        return None
    _check_sufficient(recorded, needs_max_covered)
    return recorded


def _describes_types(objects: Labware, recorded: RecordedObjects) -> bool:
    """Whether each recorded type is in `objects` with the same sizes, and not only the same name."""
    return all(
        name in objects.tubes and _get_sizes(objects.tubes[name]) == _get_sizes(tube)
        for name, tube in recorded.parse_tubes().tubes.items()
    )


def _get_sizes(tube: Tube) -> tuple[float, ...]:
    return tube.diameter_mm, tube.length_mm, tube.cap.diameter_mm, tube.cap.height_mm


def _check_sufficient(recorded: RecordedObjects, needs_max_covered: bool) -> None:
    remedy = "give the objects= that the captures were taken with"
    if ambiguous_names := recorded.list_ambiguous_types():
        raise InputError(
            f"{recorded.source} does not record whether {' and '.join(ambiguous_names)} share a cap; {remedy}"
        )
    if needs_max_covered and not recorded.is_complete:
        raise InputError(f"{recorded.source} does not record each type's max_covered, which synth=rack uses; {remedy}")
