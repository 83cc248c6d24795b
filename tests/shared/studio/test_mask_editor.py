"""Correcting a photo's mask in the browser."""

import json

import numpy as np
from inhand.shared.commands.launch import execute
from inhand.shared.cutouts.review import CutoutReview
from inhand.shared.runtime.model_hub import SAM_REPOSITORY, fetch_model_directory
from PIL import Image
from playwright.sync_api import expect
from support.photos import compute_mask_iou, draw_part_photo, read_source_mask
from support.studio import get_tab_titles, launch_chromium, open_page, open_tab, serve_studio


def write_mislabelled_photos(directory):
    """The mask of `0.png` covers part of the table, and that of `1.png` is too small to cut."""
    directory.mkdir()
    coco = {"categories": [{"id": 1, "name": "plate"}], "images": [], "annotations": []}
    for seed, side in enumerate((60, 4)):
        Image.fromarray(draw_part_photo(seed)[0]).save(directory / f"{seed}.png")
        polygon = [5, 5, 5 + side, 5, 5 + side, 5 + side, 5, 5 + side]
        coco["images"].append({"id": seed, "file_name": f"{seed}.png"})
        coco["annotations"].append(
            {"image_id": seed, "category_id": 1, "bbox": [5, 5, side, side], "segmentation": [polygon]}
        )
    (directory / "labels.json").write_text(json.dumps(coco))


def test_mask_editor_correction_survives_new_cut(tmp_path):
    fetch_model_directory(SAM_REPOSITORY, "cut.sam")  # the studio downloads nothing
    cutout_directory = tmp_path / "cut"
    true_mask = draw_part_photo(1)[1] > 127
    write_mislabelled_photos(tmp_path / "photos")
    execute("cut", [f"labelled={tmp_path / 'photos'}", f"out={cutout_directory}"])
    moved_photos = (tmp_path / "photos").rename(tmp_path / "moved")

    with serve_studio(cutout_directory) as url, launch_chromium() as browser:
        page = open_page(browser, url)
        assert get_tab_titles(page) == ["Cut-outs", "Pasting"]
        expect(page.locator(".card.auto-rejected")).to_contain_text("under 12 pixels")
        page.click(".card.auto-rejected button")
        photo = page.wait_for_selector(".mask-editor image").bounding_box()
        y, x = np.argwhere(true_mask).mean(axis=0) / true_mask.shape
        page.mouse.click(photo["x"] + x * photo["width"], photo["y"] + y * photo["height"])
        page.click("button:text('Save this mask'):enabled")
        page.wait_for_selector(".card.fixed")
        page.click(".card.kept img")
        page.wait_for_selector(".card.rejected")
        open_tab(page, "Pasting", "figure rect")

    execute("cut", [f"labelled={moved_photos}", "cut.finder=another", f"out={cutout_directory}"])
    (corrected,), _ = CutoutReview(cutout_directory).read_cutouts()
    assert compute_mask_iou(read_source_mask(corrected.path, true_mask.shape), true_mask) > 0.93
    assert (cutout_directory / "plate/0.png").exists()
