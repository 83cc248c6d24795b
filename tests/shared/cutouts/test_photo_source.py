"""Cutting from photos and labelled images with the real models, against the masks that the images were drawn from."""

import json
import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pillow_heif
import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.errors import InputError
from inhand.shared.imaging.image_io import read_image
from inhand.shared.learning.foundation_models import Sam
from PIL import ExifTags, Image
from support.distant_photos import write_distant_photos
from support.photos import compute_mask_iou, draw_cable_photo, draw_part_photo, read_source_mask
from support.truth import find_real_data

CLASS_NAME = "écrou M8"
HUGE_SIZE = (8192, 6144)


def write_untidy_photos(directory):
    """Write photos in several formats among unusable files. Return each true alpha by its cut-out's name."""
    part_directory = directory / "e\u0301crou M8"  # decomposed, as macOS stores it
    part_directory.mkdir(parents=True)
    (directory / "cable").mkdir()
    alphas = {}

    photo, alphas[f"{CLASS_NAME}/a"] = draw_part_photo(0)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(photo)).save(part_directory / "a.JPG", exif=exif, quality=95)

    photo, alphas[f"{CLASS_NAME}/a-2"] = draw_part_photo(1)
    pillow_heif.from_pillow(Image.fromarray(photo)).save(part_directory / "a.heic", quality=90)

    photo, alphas[f"{CLASS_NAME}/huge"] = (cv2.resize(image, HUGE_SIZE) for image in draw_part_photo(2))
    Image.fromarray(photo).save(part_directory / "huge.jpg")

    photo, alphas["cable/c"] = draw_cable_photo()
    Image.fromarray(photo).convert("CMYK").save(directory / "cable/c.jpg", quality=95)

    Image.fromarray(draw_part_photo(3, has_part=False)[0]).save(part_directory / "table.webp")
    (part_directory / "cut short.jpg").write_bytes((part_directory / "a.JPG").read_bytes()[:9000])
    for name in (".DS_Store", "._a.JPG", "clip.MOV"):
        (part_directory / name).write_bytes(b"\0\5\26\7")
    return alphas


@pytest.fixture(scope="module")
def photo_cut(tmp_path_factory):
    root = tmp_path_factory.mktemp("mes pièces, [2]")
    alphas = write_untidy_photos(root / "photos")
    overrides = [f"photos={root / 'photos'}", f"out={root / 'out'}"]
    return SimpleNamespace(output=root / "out", alphas=alphas, overrides=overrides, summary=execute("cut", overrides))


def test_cut_photos_counts_cutouts_by_class(photo_cut):
    assert photo_cut.summary["cutouts"] == {"cable": 1, CLASS_NAME: 3}


@pytest.mark.parametrize(
    ("name", "min_iou"),
    [(f"{CLASS_NAME}/a", 0.97), (f"{CLASS_NAME}/a-2", 0.97), (f"{CLASS_NAME}/huge", 0.97), ("cable/c", 0.9)],
    ids=["rotated JPEG", "HEIC", "50 megapixels", "CMYK cable"],
)
def test_cut_photos_matches_true_mask(photo_cut, name, min_iou):
    true_mask = photo_cut.alphas[name] > 127
    assert compute_mask_iou(read_source_mask(photo_cut.output / f"{name}.png", true_mask.shape), true_mask) > min_iou


def test_cut_photos_reports_unusable_files(photo_cut):
    skipped_names = sorted(entry["file"].rpartition("/")[2] for entry in photo_cut.summary["skipped"])
    assert skipped_names == ["clip.MOV", "cut short.jpg", "table.webp"]


def test_contact_sheet_lists_accepted_and_skipped_files(photo_cut):
    page = (photo_cut.output / "sheet.html").read_text()
    assert all(text in page for text in ("a-2.png", "table.webp: ", "cut short.jpg"))


def test_cutout_edge_has_no_background_colour(photo_cut):
    # The background is brown, and no pixel at the part's edge has more red than blue.
    rgba = read_image(photo_cut.output / f"{CLASS_NAME}/a.png", "RGBA").astype(int)
    is_edge = (rgba[..., 3] > 0) & (cv2.erode((rgba[..., 3] == 255).astype(np.uint8), np.ones((3, 3))) == 0)
    assert np.mean(rgba[is_edge, 0] > rgba[is_edge, 2]) < 0.01


def test_extracted_background_has_no_part_colour(photo_cut):
    background = read_image(photo_cut.output / f"_backgrounds/{CLASS_NAME}/a.jpg")
    assert np.all(background[..., 0] > background[..., 2])


def test_extracted_background_has_texture_where_inpainted(photo_cut):
    background = read_image(photo_cut.output / f"_backgrounds/{CLASS_NAME}/a.jpg")
    assert background[photo_cut.alphas[f"{CLASS_NAME}/a"] > 0].std(axis=0).min() > 2


def test_cut_photos_resumes_without_segmenting_again(photo_cut, monkeypatch):
    record_path = photo_cut.output / "stage.json"
    record = json.loads(record_path.read_text())
    del record["result"]
    record_path.write_text(json.dumps(record))
    monkeypatch.delattr(Sam, "embed_image")
    summary = execute("cut", photo_cut.overrides)
    assert summary["cutouts"] == photo_cut.summary["cutouts"]
    assert summary["skipped"] == photo_cut.summary["skipped"]


@pytest.mark.parametrize("annotation", ["mask", "box"])
def test_cut_labelled_images_cuts_only_train_split(tmp_path, annotation):
    photo, alpha = draw_part_photo(4)
    contour = cv2.findContours(alpha // 128, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0][:, 0] + 0.5
    box = np.array([(contour.min(axis=0) + contour.max(axis=0)) / 2, np.ptp(contour, axis=0)])
    coordinates = (contour if annotation == "mask" else box) / alpha.shape[::-1]
    for split in ("train", "val"):
        (tmp_path / "images" / split).mkdir(parents=True)
        (tmp_path / "labels" / split).mkdir(parents=True)
        Image.fromarray(photo).save(tmp_path / f"images/{split}/{split}.png")
        (tmp_path / f"labels/{split}/{split}.txt").write_text(" ".join(map(str, [0, *coordinates.ravel()])))
    (tmp_path / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [nut]")
    assert execute("cut", [f"labelled={tmp_path}", f"out={tmp_path / 'out'}"])["cutouts"] == {"nut": 1}
    assert compute_mask_iou(read_source_mask(tmp_path / "out/nut/train.png", alpha.shape), alpha > 127) > 0.96


def test_cut_photos_separates_small_part_from_distractors(tmp_path):
    true_masks = write_distant_photos(tmp_path / "photos", "usb", range(3), seed=1)
    execute("cut", [f"photos={tmp_path / 'photos'}", f"out={tmp_path / 'out'}"])
    for name, true_mask in true_masks.items():
        assert compute_mask_iou(read_source_mask(tmp_path / "out" / name, true_mask.shape), true_mask) > 0.9


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["out={root}/out"], "one of captures=, photos="),
        (["photos={root}/photos", "query=nut", "out={root}/out"], "one of photos=, query="),
        (["photos={root}/photos", "out={root}/photos/out"], "would become input"),
        (["photos={root}/photos", "out={root}/out", "cut.finder={root}"], "holds no model.safetensors"),
    ],
    ids=["no source", "two sources", "output inside input", "not a model"],
)
def test_cut_refuses_invalid_arguments(tmp_path, overrides, message):
    (tmp_path / "photos/nut").mkdir(parents=True)
    Image.fromarray(draw_part_photo(0)[0]).save(tmp_path / "photos/nut/a.png")
    with pytest.raises(InputError, match=message):
        execute("cut", [override.format(root=tmp_path) for override in overrides])


def test_cut_photos_refuses_directory_without_images(tmp_path):
    (tmp_path / "photos/nut").mkdir(parents=True)
    with pytest.raises(InputError, match="holds no images"):
        execute("cut", [f"photos={tmp_path / 'photos'}", f"out={tmp_path / 'out'}"])


def test_cut_photos_names_class_without_cutout(tmp_path):
    (tmp_path / "photos/nut").mkdir(parents=True)
    (tmp_path / "photos/nut/a.png").write_bytes(b"not an image")
    with pytest.raises(InputError, match=r"Class nut gave no cut-out.*a\.png"):
        execute("cut", [f"photos={tmp_path / 'photos'}", f"out={tmp_path / 'out'}"])


@pytest.mark.skipif(not find_real_data("boards"), reason="INHAND_TEST_DATA is not set")
def test_cut_photos_matches_masks_of_real_photos(tmp_path):
    (tmp_path / "board").mkdir()
    # Cluttered paper, a shadow, and dark stone.
    photo_paths = sorted(find_real_data("boards/photos/Arduino").iterdir())[:3]
    for path in photo_paths:
        shutil.copy(path, tmp_path / "board")
    execute("cut", [f"photos={tmp_path / 'board'}", f"out={tmp_path / 'out'}"])
    for path in photo_paths:
        true_mask = read_image(find_real_data(f"boards/masks/{path.stem}.png"), "L") > 0
        mask = read_source_mask(tmp_path / f"out/board/{path.stem}.png", true_mask.shape)
        assert compute_mask_iou(mask, true_mask) > 0.85
