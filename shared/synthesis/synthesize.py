"""The `synth` stage: pastes a directory of cut-outs into a labelled dataset."""

from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from ..cutouts.record import RACKS_DIRECTORY, TABLES_DIRECTORY, Cutout
from ..cutouts.review import CutoutReview
from ..datasets.preview import write_preview
from ..datasets.provenance import write_provenance
from ..datasets.records import normalize_class_name
from ..datasets.writer import SampleBatch, split_into_batches, write_dataset
from ..errors import InputError
from ..imaging.image_io import IMAGE_FILE_SUFFIXES, GreyMapping, filter_valid_files, read_image_size
from ..parallel import get_core_count
from ..runtime.filesystem import OutputDirectory
from ..runtime.progress import console
from ..runtime.settings import suggest_choice
from ..runtime.stage_cache import (
    Destination,
    Result,
    Stage,
    check_output_outside_inputs,
    compute_fingerprint,
    run_stage,
)
from .extension import load_extension
from .generator import PasteGenerator
from .provenance import trace_cutouts, trace_image_directories
from .random_placement import MAX_PLACEMENT_ATTEMPTS
from .settings import SynthSettings
from .sources import split_sources
from .splits import SPLITS, compute_val_count
from .sprites import check_cutout

DEFAULT_SIZE = (1376, 1376)
BATCH_SIZE = 64
MIN_PIXELS_PER_WORKER = 150e6  # less work than this finishes before another process has started
STAGING_COST_FACTOR = 4  # time per pixel, relative to random placement


class PreparedSynthesis(NamedTuple):
    """The validated and split inputs of a dataset."""

    generator: PasteGenerator
    class_names: list[str]
    grey: GreyMapping | None
    val_reuses_train: bool


def synthesize(
    cutout_directory: Path,
    output: Destination,
    settings: SynthSettings | None = None,
    *,
    seed: int = 0,
    cluster: str | None = None,
) -> Stage:
    """Paste the cut-outs in `cutout_directory/<class>/` into a dataset, or reuse or resume the one in `output`.

    The result counts the objects `requested` and `placed`, and lists the `skipped` files. `cluster` is the address
    of a Ray cluster whose machines share the batches; they must all see the same directories.

    Raises `InputError` if a class has no usable cut-out, or if no object fits in the images.
    """
    settings = settings or SynthSettings()
    cutout_directory = cutout_directory.absolute()
    inputs = {"cutouts": cutout_directory, "backgrounds": settings.backgrounds, "distractors": settings.distractors}
    fingerprints = {key: compute_fingerprint(path) for key, path in inputs.items()}
    check_output_outside_inputs(output, inputs)
    reviews = {key: CutoutReview(path) for key, path in inputs.items() if path}
    fingerprints |= {f"{key} review": review.identity for key, review in reviews.items() if review.identity}
    record = {
        "files": fingerprints,
        "settings": settings.model_dump(exclude={"backgrounds", "distractors"}),
        "seed": seed,
    }

    def build_dataset(output_directory: OutputDirectory) -> Result:
        return _build_dataset(output_directory, reviews["cutouts"], settings, seed=seed, cluster=cluster)

    return run_stage(output, "synth", record, build_dataset)


def get_scan_kind(settings: SynthSettings) -> str:
    """Return the subdirectory of the cut-out directory that holds the scans to paste onto."""
    return TABLES_DIRECTORY if settings.onto == "table" else RACKS_DIRECTORY


def prepare_synthesis(
    review: CutoutReview,
    cutouts: list[Cutout],
    scans: list[Cutout],
    settings: SynthSettings,
    *,
    seed: int,
    skipped: list[dict[str, str]],
) -> PreparedSynthesis:
    """Validate and split the sources, and create their generator. Invalid files are appended to `skipped`."""
    class_names = sorted({cutout.name for cutout in cutouts})
    valid_paths = set(filter_valid_files([cutout.path for cutout in cutouts], check_cutout, skipped))
    cutouts = [cutout for cutout in cutouts if cutout.path in valid_paths]
    _check_classes(review.root, class_names, cutouts, settings, skipped)
    if settings.onto != "background" and not scans:
        raise InputError(f"{review.root} holds no {settings.onto}s to paste onto; collect some, or use synth=random")
    if settings.geometric:
        load_extension().check_geometry(cutouts, scans, settings.onto)
    if settings.onto == "rack" and "max_covered_by_class" not in settings.model_fields_set:
        settings = settings.model_copy(update={"max_covered_by_class": load_extension().get_occlusion_limits(cutouts)})
    grey = cutouts[0].grey if all(cutout.grey == cutouts[0].grey for cutout in cutouts) else None
    size = settings.size or (read_image_size(scans[0].path) if scans else DEFAULT_SIZE)
    sources, val_reuses_train = split_sources(review, cutouts, scans, settings, seed=seed, skipped=skipped)
    generator = PasteGenerator(sources, settings, size, is_grey=grey is not None, seed=seed, cache_key=uuid4().hex)
    return PreparedSynthesis(generator, class_names, grey, val_reuses_train)


def _build_dataset(
    output_directory: OutputDirectory, review: CutoutReview, settings: SynthSettings, *, seed: int, cluster: str | None
) -> Result:
    cutouts, scans = review.read_cutouts(get_scan_kind(settings))
    skipped = _list_unclassified_files(review.root, cutouts)
    prepared = prepare_synthesis(review, cutouts, scans, settings, seed=seed, skipped=skipped)
    batches = _plan_batches(prepared.generator)
    # The metadata is written before the first batch, so a resumed run already has it.
    is_resuming = any((output_directory.path / batch.record_name).exists() for batch in batches)
    if not is_resuming:
        load_extension().build_inference_data(review.root, cutouts).write_file(output_directory)
        source_ids = trace_cutouts(review.root) | trace_image_directories(settings.backgrounds, settings.distractors)
        write_provenance(output_directory, source_ids)
    result = write_dataset(
        output_directory,
        prepared.class_names,
        batches,
        prepared.generator,
        prepared.grey,
        workers=_choose_worker_count(prepared.generator),
        cluster=cluster,
        task=settings.task,
        true_scale=not settings.staging,
    )
    _report_unplaced_objects(result, prepared.generator)
    write_preview(output_directory, result["labels"])
    return {**result, "skipped": skipped, "val_shares_sources": prepared.val_reuses_train}


def _list_unclassified_files(cutout_directory: Path, cutouts: list[Cutout]) -> list[dict[str, str]]:
    """Return `skipped` entries for images that lie beside the class directories, if there are such directories."""
    if all(cutout.path.parent == cutout_directory for cutout in cutouts):
        return []
    paths = sorted(path for path in cutout_directory.glob("[!.]*") if path.suffix.lower() in IMAGE_FILE_SUFFIXES)
    return [{"file": str(path), "reason": "it is not in a class directory"} for path in paths]


def _check_classes(
    cutout_directory: Path,
    class_names: list[str],
    valid_cutouts: list[Cutout],
    settings: SynthSettings,
    skipped: list[dict[str, str]],
) -> None:
    if not class_names:
        raise InputError(f"{cutout_directory} holds no cut-outs; they go in {cutout_directory}/<class>/<name>.png")
    if empty_classes := set(class_names) - {cutout.name for cutout in valid_cutouts}:
        name = min(empty_classes)
        reason = next(entry["reason"] for entry in skipped if name in normalize_class_name(entry["file"]))
        raise InputError(f"Class {name} has no usable cut-out: {reason}")
    if unknown_classes := set(settings.max_covered_by_class) - set(class_names):
        name = min(unknown_classes)
        raise InputError(f"synth.max_covered_by_class: there is no class {name}; {suggest_choice(name, class_names)}")


def _plan_batches(generator: PasteGenerator) -> list[SampleBatch]:
    settings = generator.settings
    val_count = compute_val_count(settings.images, settings.val_share)
    if val_count > settings.blend_count:
        val_count -= val_count % settings.blend_count  # keep each layout's blends together
    image_counts = {"train": settings.images - val_count, "val": val_count}
    return [
        batch
        for split in SPLITS
        for batch in split_into_batches(split, generator.order_indices(split, image_counts[split]), BATCH_SIZE)
    ]


def _choose_worker_count(generator: PasteGenerator) -> int:
    width, height = generator.size
    cost_factor = STAGING_COST_FACTOR if generator.settings.staging else 1
    return min(get_core_count(), int(generator.settings.images * width * height * cost_factor / MIN_PIXELS_PER_WORKER))


def _report_unplaced_objects(result: Result, generator: PasteGenerator) -> None:
    """Warn if some of the requested objects were not placed. Raise `InputError` if none was."""
    placed_count = result["placed"]
    requested_count = result["requested"]
    if placed_count >= requested_count:
        return
    settings = generator.settings
    summary = f"Placed {placed_count} of {requested_count} objects"
    if settings.geometric:
        if not placed_count:
            raise InputError(f"No object fits on the {settings.onto}; check synth.onto, and that size includes it")
        console.print(f"{summary}; the rest did not fit on the {settings.onto} or within size.")
    else:
        if not placed_count:
            width, height = generator.size
            raise InputError(f"No cut-out fits in {width}×{height} pixels; raise size, or shrink the cut-outs")
        console.print(
            f"{summary}, with {MAX_PLACEMENT_ATTEMPTS} attempts each; "
            "for more, raise size or synth.max_covered, or lower count."
        )
