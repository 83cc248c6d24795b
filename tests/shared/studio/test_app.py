"""The studio on a run of tubes, in a browser.

The tests share one page. Those that use the `rerun` fixture come last, because it changes the run.
"""

import json
import re
import socket
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np
import pytest
import yaml
from inhand.shared.commands.launch import compose_config, execute
from inhand.shared.commands.rerun import rerun_command
from inhand.shared.errors import InputError
from inhand.shared.imaging.image_io import read_image
from inhand.shared.learning.detector import Detector
from inhand.shared.recipes.command_record import COMMAND_FILE
from inhand.shared.runtime.stage_cache import compute_fingerprint
from PIL import Image
from playwright.sync_api import expect
from pycocotools import mask as coco_mask
from scipy import ndimage
from support.studio import (
    decode_data_uri,
    find_control,
    get_overlay_boxes,
    get_tab_titles,
    launch_chromium,
    open_page,
    open_tab,
    select_option,
    serve_studio,
    take_screenshot,
)
from support.truth import ROOT

MARKUP_CLASS_NAME = "<i>*blue*"
SMALL_RUN = "plan.captures=4 collect.racks=1 images=6 epochs=1 model.windows=32 test_frames=3 workers=1"
SCENE_LEFT_PX = 400
DROP_FILE_SCRIPT = """([bytes, name]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def read_json(path):
    return json.loads(path.read_text())


def get_stage_directory(run_directory, name):
    return run_directory / read_json(run_directory / "summary.json")["stages"][name]


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    """A finished run that was moved afterwards."""
    root = tmp_path_factory.mktemp("studio")
    objects = yaml.safe_load((ROOT / "conf/objects/tubes.yaml").read_text())
    objects["tubes"] = {MARKUP_CLASS_NAME: objects["tubes"]["blue"], "white": objects["tubes"]["white"]}
    (root / "tubes.yaml").write_text(yaml.safe_dump(objects))
    execute("run", [*SMALL_RUN.split(), f"objects={root / 'tubes.yaml'}", f"out={root / 'original'}"])
    return (root / "original").rename(root / "moved, é")


@pytest.fixture(scope="module")
def url(run_directory, tmp_path_factory):
    cwd = tmp_path_factory.mktemp("cwd")
    with serve_studio(run_directory, cwd) as url:
        yield url
    assert not list(cwd.iterdir())
    assert "stages" in read_json(run_directory / "summary.json")


@pytest.fixture(scope="module")
def page(url):
    """After all tests, checks that no markup was injected, and that no other host was contacted."""
    with launch_chromium() as browser:
        page = open_page(browser, url)
        yield page
        assert not page.locator(".studio i, .sheet i").count()
    hosts = {urlsplit(request).netloc for request in page.requested_urls if request.startswith(("http", "ws"))}
    assert hosts == {urlsplit(url).netloc}


def wait_for_scene(page, condition):
    """Return the first screenshot of the 3D scene that satisfies `condition`."""
    for _ in range(100):
        if condition(scene := take_screenshot(page)[:, SCENE_LEFT_PX:]):
            return scene
        page.wait_for_timeout(200)
    raise AssertionError("The scene never satisfied the condition")


def count_green_pixels(scene):
    return np.count_nonzero(scene[..., 1] - scene[..., [0, 2]].max(axis=2) > 50)


def locate_held_tubes(scene):
    is_yellow = (scene[..., 0] - scene[..., 2] > 110) & (scene[..., 1] - scene[..., 2] > 90)
    return np.argwhere(is_yellow).mean(axis=0)


def label_arrows(scene):
    return ndimage.label((scene[..., 0] > 230) & (scene[..., 1] < 90) & (scene[..., 2] > 70))


def read_first_training_boxes(run_directory):
    annotations = read_json(get_stage_directory(run_directory, "synth") / "annotations/train.json")["annotations"]
    return [annotation["bbox"] for annotation in annotations if annotation["image_id"] == 0]


def read_box_previews(page):
    return [decode_data_uri(image.get_attribute("src")) for image in page.locator(".box-preview img").all()]


def test_studio_shows_all_tabs_for_tube_run(page):
    assert get_tab_titles(page) == ["Cell", "Box", "Cut-outs", "Pasting", "Dataset", "Failures", "Inference"]


def test_cell_tab_hides_candidates_by_status(page):
    expect(page.locator(".legend")).to_contain_text("hidden from camera")
    wait_for_scene(page, lambda scene: count_green_pixels(scene) > 1000)
    page.click(".legend [data-value=KEPT]")
    wait_for_scene(page, lambda scene: count_green_pixels(scene) <= 20)


def test_cell_tab_plays_route(page):
    start = locate_held_tubes(wait_for_scene(page, lambda scene: np.isfinite(locate_held_tubes(scene)).all()))
    page.click("button:has-text('Play the route')")
    wait_for_scene(page, lambda scene: np.linalg.norm(locate_held_tubes(scene) - start) > 15)
    page.click("button:has-text('Pause')")


def test_dataset_tab_draws_stored_labels(page, run_directory):
    open_tab(page, "Dataset", "text=000000.jpg")
    boxes = get_overlay_boxes(page.locator("figure").first)
    assert np.allclose(boxes, read_first_training_boxes(run_directory), atol=0.11)


def test_pasting_tab_reproduces_dataset(page, run_directory):
    open_tab(page, "Pasting", "text=Move a slider")
    expect(page.locator("figure")).to_have_count(4)
    boxes = get_overlay_boxes(page.locator("figure").first)
    assert np.allclose(boxes, read_first_training_boxes(run_directory), atol=0.11)


def test_pasting_tab_applies_slider(page, run_directory):
    open_tab(page, "Pasting", "text=Move a slider")
    thumbs = find_control(page, "Objects", ".multi-slider-thumb")
    thumbs.last.hover()
    page.mouse.down()
    thumbs.first.hover(position={"x": 16, "y": 4}, force=True)
    page.mouse.up()
    expect(page.locator(".sheet code")).to_have_text(re.compile(r"synth.count=\[0,\d\]"))
    assert len(read_first_training_boxes(run_directory)) > 10
    assert 0 < page.locator("figure rect").count() < 4 * 10


def test_failures_tab_lists_worst_image_first(page, run_directory):
    open_tab(page, "Failures", ".failed")
    select_option(page, "Kind", "missed")
    predictions = [entry for entry in read_json(run_directory / "predictions.json") if entry["score"] >= 0.25]

    def is_missed(annotation):
        boxes = [entry["bbox"] for entry in predictions if entry["image_id"] == annotation["image_id"]]
        return all(coco_mask.iou([box], [annotation["bbox"]], [0]) < 0.5 for box in boxes)

    annotations = read_json(run_directory / "truth.json")["annotations"]
    missed_counts = Counter(annotation["image_id"] for annotation in annotations if is_missed(annotation))
    expected_counts = sorted(missed_counts.values(), reverse=True)
    assert len(set(expected_counts)) > 1
    assert [entry.locator("rect.wrong").count() for entry in page.locator(".failed").all()] == expected_counts


def test_inference_tab_detects_in_dropped_image(page, run_directory):
    path = get_stage_directory(run_directory, "scenes") / "images/test/000000.jpg"
    page.evaluate(DROP_FILE_SCRIPT, [list(path.read_bytes()), "<i>frame.jpg"])
    expect(page.locator("figcaption").first).to_have_text("<i>frame.jpg")
    displayed = decode_data_uri(page.get_attribute("figure image", "href"))
    assert np.abs(displayed - read_image(path, "L").astype(int)).mean() < 3

    detections = Detector(run_directory / "weights.pt").detect(path, min_score=0.01)
    assert detections
    find_control(page, "Minimum score").last.fill("0.01")
    expect(page.locator(".sheet header b")).to_have_text(f"Detections: {len(detections)}")
    corner_sum = np.sum(get_overlay_boxes(page.locator("figure")), axis=0)[:2]
    assert np.allclose(corner_sum, np.sum([detection.box for detection in detections], axis=0)[:2], rtol=0.01)


@pytest.mark.parametrize(
    ("file_name", "write_file", "message"),
    [
        ("text.jpg", lambda path: path.write_text("text"), "is damaged, or is not an image"),
        ("large.jpg", lambda path: path.write_bytes(bytes(40_000_001)), "is over the limit of 40 MB"),
        ("empty.jpg", Path.touch, "is damaged, or is not an image"),
        ("wide.png", lambda path: Image.new("1", (8000, 7000)).save(path), "is over the limit of 50 megapixels"),
    ],
    ids=["text", "large", "empty", "wide"],
)
def test_inference_tab_reports_invalid_upload(page, tmp_path, file_name, write_file, message):
    if not page.locator("input[type=file]").count():
        open_tab(page, "Inference", ".sheet label")
    write_file(tmp_path / file_name)
    page.set_input_files("input[type=file]", tmp_path / file_name)
    expect(page.locator(".notice.error")).to_contain_text(f"{file_name} {message}")


def test_rerun_command_refuses_recorded_real_cell(run_directory, tmp_path):
    record = read_json(run_directory / COMMAND_FILE)
    record["presets"]["cell"] = "real"
    (tmp_path / COMMAND_FILE).write_text(json.dumps(record))
    with pytest.raises(InputError, match="cell=real, which the studio will not call"):
        rerun_command(tmp_path)


def test_rerun_command_refuses_recorded_import_path(run_directory, tmp_path):
    record = read_json(run_directory / COMMAND_FILE)
    record["values"]["cell"]["model"] = {"_target_": "my_lab.model"}
    (tmp_path / COMMAND_FILE).write_text(json.dumps(record))
    with pytest.raises(InputError, match=r"my_lab\.model, which the studio will not call"):
        rerun_command(tmp_path)


class ReviewEdits(NamedTuple):
    original_previews: list[np.ndarray]
    edited_previews: list[np.ndarray]


@pytest.fixture(scope="module")
def review_edits(page):
    """Rejects one cut-out, rejects and restores another, and saves a shorter annotation box."""
    open_tab(page, "Cut-outs", ".card")
    expect(page.locator(".card").first).to_contain_text(MARKUP_CLASS_NAME)
    for index, state in [(8, "rejected"), (9, "rejected"), (9, "kept")]:
        page.locator(".card").nth(index).click()
        expect(page.locator(".card").nth(index)).to_have_class(f"card {state}")

    open_tab(page, "Box", ".box-preview img")
    original_previews = read_box_previews(page)
    arrow_labels, _ = label_arrows(wait_for_scene(page, lambda scene: label_arrows(scene)[1] >= 4))
    rows, columns = np.nonzero(arrow_labels)
    x = SCENE_LEFT_PX + int(columns[rows.argmax()])
    y = int(rows.max()) - 15  # just above the tip of the lowest arrow
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x, y - 60, steps=2)
    page.mouse.up()
    expect(page.locator(".box-bounds")).to_contain_text("not saved")
    page.click("button:has-text('Save this box')")
    expect(page.locator(".status")).to_contain_text("made without them")
    return ReviewEdits(original_previews, read_box_previews(page))


class RerunOutcome(NamedTuple):
    earlier_directories: dict[str, Path]
    earlier_fingerprints: dict[str, str]
    contacted_controller: bool


@pytest.fixture(scope="module")
def rerun(page, run_directory, review_edits):
    """Reruns from a record that was edited to hold a real cell's address, which is that of a local socket."""
    stage_names = ("plan", "collect", "cut", "synth", "train")
    directories = {name: get_stage_directory(run_directory, name) for name in stage_names}
    fingerprints = {name: compute_fingerprint(directory) for name, directory in directories.items()}
    with socket.create_server(("127.0.0.1", 0)) as controller:
        overrides = ["cell=real", "sensor=emulated", f"address=127.0.0.1:{controller.getsockname()[1]}"]
        record = read_json(run_directory / COMMAND_FILE)
        real_cell = compose_config("run", overrides)["cell"]
        record["values"]["cell"] |= {key: real_cell[key] for key in ("live", "robot", "sensor")}
        (run_directory / COMMAND_FILE).write_text(json.dumps(record))
        page.click("button:has-text('Rerun the later stages')")
        expect(page.locator(".status b")).to_contain_text("The run")
        controller.setblocking(False)
        try:
            controller.accept()[0].close()
        except BlockingIOError:
            contacted_controller = False
        else:
            contacted_controller = True
    assert page.inner_text(".status b") == "The run is finished.", page.inner_text(".status")
    return RerunOutcome(directories, fingerprints, contacted_controller)


def test_box_tab_previews_dragged_face(review_edits):
    original_alpha = sum(rgba[..., 3].sum() for rgba in review_edits.original_previews)
    edited_alpha = sum(rgba[..., 3].sum() for rgba in review_edits.edited_previews)
    assert edited_alpha < 0.95 * original_alpha


def test_rerun_contacts_no_device(rerun):
    assert not rerun.contacted_controller


def test_rerun_clears_stale_warning(rerun, page):
    assert "made without" not in page.inner_text(".status")


def test_rerun_reuses_only_plan_and_captures(rerun, run_directory):
    earlier = rerun.earlier_directories
    assert [name for name in earlier if get_stage_directory(run_directory, name) == earlier[name]] == [
        "plan",
        "collect",
    ]


def test_rerun_leaves_earlier_stages_unchanged(rerun):
    fingerprints = {name: compute_fingerprint(directory) for name, directory in rerun.earlier_directories.items()}
    assert fingerprints == rerun.earlier_fingerprints


def test_rerun_cuts_what_box_tab_previewed(rerun, review_edits, run_directory):
    paths = (get_stage_directory(run_directory, "cut") / MARKUP_CLASS_NAME).glob("*.png")
    cutouts = {read_image(path, "RGBA").tobytes() for path in paths}
    assert cutouts == {rgba.tobytes() for rgba in review_edits.edited_previews}


def test_rerun_keeps_rejection(rerun, page):
    open_tab(page, "Cut-outs", ".card")
    expect(page.locator(".card.rejected")).to_contain_text("white-0000_1.png")
