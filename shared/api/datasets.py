"""Making labelled datasets: by pasting, by rendering, and from fluorescent paint."""

from ..cutouts.marker.settings import MarkerSettings
from ..datasets.records import Task
from ..runtime.units import LengthUnit
from ..synthesis.render_settings import RenderSettings
from ..synthesis.settings import SynthSettings
from .invocation import flatten_settings, invoke_command
from .results import DatasetResult, PathLike


def synthesize_dataset(
    cutouts: PathLike,
    *,
    output_directory: PathLike,
    preset: PathLike | None = None,
    images: int | None = None,
    size: tuple[int, int] | None = None,
    count: tuple[int, int] | None = None,
    task: Task | None = None,
    backgrounds: PathLike | None = None,
    distractors: PathLike | None = None,
    settings: SynthSettings | None = None,
    seed: int = 0,
) -> DatasetResult:
    """Paste the cut-outs in `cutouts/CLASS/` into a labelled dataset, as `inhand synth` does.

    `preset` is a name such as "photo" or "geometric", or a YAML file. The fields that were set on `settings` change it,
    and the other options change both. `size` is (width, height), and `count` the (min, max) objects in an image.
    """
    values = {
        "cutouts": cutouts,
        "synth": preset,
        "images": images,
        "size": size,
        "count": count,
        "task": task,
        "backgrounds": backgrounds,
        "distractors": distractors,
        "seed": seed,
    }
    return invoke_command("synth", DatasetResult, output_directory, flatten_settings("synth", settings), values)


def render_dataset(
    meshes: PathLike | None = None,
    *,
    output_directory: PathLike,
    unit: LengthUnit | None = None,
    images: int | None = None,
    size: tuple[int, int] | None = None,
    task: Task | None = None,
    settings: RenderSettings | None = None,
    seed: int = 0,
) -> DatasetResult:
    """Render `meshes`, or with None the built-in pallets, into a labelled dataset, as `inhand render` does.

    `unit` is that of files that state none, and `size` is (width, height).
    """
    values = {"meshes": meshes, "unit": unit, "images": images, "size": size, "task": task, "seed": seed}
    return invoke_command("render", DatasetResult, output_directory, flatten_settings("render", settings), values)


def label_marker_frames(
    frames: PathLike, *, output_directory: PathLike, settings: MarkerSettings | None = None
) -> DatasetResult:
    """Label what fluoresces in pairs of regular and UV `frames`, as `inhand marker` does."""
    values = {"frames": frames}
    return invoke_command("marker", DatasetResult, output_directory, flatten_settings("marker", settings), values)
