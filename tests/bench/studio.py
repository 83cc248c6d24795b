"""The studio's latency from an action to its result in headless Chromium, and the mask quality of one click."""

import json
import shutil
import time
from contextlib import suppress
from statistics import fmean, median

import numpy as np
from inhand.shared.cutouts.matting import extract_matte_from_logits
from inhand.shared.cutouts.photos.click_segmenter import ClickSegmenter, find_interior_click
from inhand.shared.cutouts.record import RejectedError, read_cutouts
from inhand.shared.cutouts.review import CutoutReview
from inhand.shared.datasets.masks import Patch
from inhand.shared.imaging.image_io import read_image
from inhand.shared.learning.foundation_models import Sam
from inhand.shared.runtime.model_hub import SAM_REPOSITORY
from inhand.shared.tubes.cutouts.from_captures import cut_captures
from support.photos import compute_mask_iou
from support.studio import find_control, launch_chromium, open_page, open_tab, serve_studio
from support.truth import SimulatedCollection, find_real_data, load_setup

from bench import Figure, time_call

MAX_LATENCY_S = 0.5
REPEAT_COUNT = 7
TARGET_CUTOUT_COUNT = 3200  # the latency target applies to this many


def replicate_cutouts(source_directory, directory, cutout_count):
    """Copy real cut-outs until there are `cutout_count`, each with its own record, and reject a tenth of them."""
    shutil.copytree(source_directory, directory)
    originals = read_cutouts(source_directory)[0]
    for index in range(len(originals), cutout_count):
        original = originals[index % len(originals)]
        copy_path = shutil.copy(original.path, directory / original.name / f"copy-{index}.png")
        record = json.loads(original.path.with_suffix(".json").read_text())
        copy_path.with_suffix(".json").write_text(json.dumps(record | {"origin": str(index), "source": str(index)}))
    CutoutReview(directory).set_rejected(read_cutouts(directory)[0][9::10])
    return directory


def measure_latency(page, selector, perform_action):
    """Return the median seconds from `perform_action(repeat_index)` until the element at `selector` is replaced."""
    latencies = []
    for repeat_index in range(REPEAT_COUNT):
        page.evaluate("selector => { window.previous = document.querySelector(selector); }", selector)
        start = time.perf_counter()
        perform_action(repeat_index)
        page.wait_for_function(
            "selector => ![null, window.previous].includes(document.querySelector(selector))", arg=selector, polling=5
        )
        latencies.append(time.perf_counter() - start)
    return median(latencies)


def time_actions(page):
    """Yield each action's description, its seconds, and whether it is a one-time cost."""

    def make_click_action(selector):
        return lambda _: page.dispatch_event(selector, "click")

    thumb = find_control(page, "z (mm)", ".multi-slider-thumb").first
    thumb.hover()
    thumb_box = thumb.bounding_box()

    def drag_thumb(repeat_index):
        page.mouse.move(thumb_box["x"] + 4 * (repeat_index + 2), thumb_box["y"] + 4)

    def search_file_name(repeat_index):
        find_control(page, "File name").fill(f"copy-{repeat_index + 1}")

    def change_slider(repeat_index):
        find_control(page, "Swap background").last.fill(str(repeat_index % 2))

    page.mouse.down()
    yield "moving a face of the box", measure_latency(page, ".box-preview", drag_thumb), False
    page.mouse.up()
    yield "opening the cut-outs", time_call(lambda: open_tab(page, "Cut-outs", ".card"))[0], True
    yield "rejecting one", measure_latency(page, ".card", make_click_action(".card.kept")), False
    yield "the next page", measure_latency(page, ".card", make_click_action("button:text-is('Next')")), False
    yield "a search", measure_latency(page, ".card", search_file_name), False
    yield "opening the preview", time_call(lambda: open_tab(page, "Pasting", "figure"))[0], True
    yield "a change to pasting", measure_latency(page, "figure", change_slider), False


def score_single_clicks(photo_directory):
    """Click at the innermost point of each true mask, and report the IoU of SAM's first and best candidates."""
    sam = Sam(SAM_REPOSITORY, "cut.sam", None)
    first_ious = []
    best_ious = []
    for path in sorted(photo_directory.glob("*/*")):
        image = read_image(path)
        true_mask = read_image(photo_directory.parent / f"masks/{path.stem}.png", "L") > 0
        ious = []
        for logits in ClickSegmenter(sam, image).predict_masks([find_interior_click(Patch(0, 0, true_mask))]):
            mask = np.zeros_like(true_mask)
            with suppress(RejectedError):
                patch = extract_matte_from_logits(image, logits).patch
                mask[patch.slices] = patch.mask
            ious.append(compute_mask_iou(mask, true_mask))
        first_ious.append(ious[0])
        best_ious.append(max(ious))
    return (
        f"mean IoU {fmean(first_ious):.2f}, or {fmean(best_ious):.2f} with the best of three candidates, "
        f"on {len(first_ious)} photos"
    )


def measure(directory):
    collection = SimulatedCollection(load_setup(), directory, captures=20, racks=4)
    source_directory = cut_captures(collection.path, directory / "cut").path
    with launch_chromium() as browser:
        for cutout_count in (TARGET_CUTOUT_COUNT, 10 * TARGET_CUTOUT_COUNT):
            cutout_directory = replicate_cutouts(source_directory, directory / str(cutout_count), cutout_count)
            start = time.perf_counter()
            with serve_studio(cutout_directory) as url:
                yield Figure(f"{cutout_count} cut-outs, starting", f"{time.perf_counter() - start:.1f} s")
                with open_page(browser, url) as page:
                    for action, seconds, is_one_time in time_actions(page):
                        has_target = cutout_count == TARGET_CUTOUT_COUNT and not is_one_time
                        is_met = seconds < MAX_LATENCY_S if has_target else None
                        title = f"{cutout_count} cut-outs, {action}"
                        yield Figure(title, f"{seconds:.2f} s", f"< {MAX_LATENCY_S} s", is_met)
    if photo_directory := find_real_data("boards/photos"):
        yield Figure("one click on a circuit board", score_single_clicks(photo_directory))
