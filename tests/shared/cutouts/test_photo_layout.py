"""Which class each photo belongs to, and which photos show more than one object."""

import cv2
import numpy as np
import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.cutouts.photos.layout import group_photos_by_class
from inhand.shared.cutouts.photos.single_object import check_single_component
from inhand.shared.cutouts.record import RejectedError
from inhand.shared.errors import InputError
from PIL import Image
from support.photos import draw_cable_photo, draw_part_photo


def create_files(root, names):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize(
    ("names", "expected_classes", "expected_skipped"),
    [
        ("a.png b.txt", {"root": "a"}, "b"),
        ("parts/bolt/a.png parts/nut/b.png c.png", {"bolt": "a", "nut": "b"}, "c"),
        ("root/bolt/a.png root/nut/b.png", {"bolt": "a", "nut": "b"}, ""),
        ("parts/a.png", {"parts": "a"}, ""),
        ("bolt/day1/a.png bolt/day2/b.png nut/c.png", {"bolt": "ab", "nut": "c"}, ""),
        ("Train/bolt/a.png Train/nut/b.png valid/nut/c.png test/bolt/d.png", {"bolt": "a", "nut": "b"}, "cd"),
        ("data/train/bolt/a.png data/train/nut/b.png data/val/nut/c.png", {"bolt": "a", "nut": "b"}, "c"),
        ("bolt/train/a.png bolt/val/b.png", {"bolt": "a"}, "b"),
        ("train/a.png val/b.png", {"root": "a"}, "b"),
        ("bolt/a.png test/b.png", {"bolt": "a"}, "b"),
        ("train/a.png car/b.png test_tube/c.png", {"train": "a", "car": "b", "test_tube": "c"}, ""),
    ],
)
def test_group_photos_by_class_assigns_or_skips_each_file(tmp_path, names, expected_classes, expected_skipped):
    by_class, skipped = group_photos_by_class(create_files(tmp_path / "root", names))
    assert {name: "".join(path.stem for path in paths) for name, paths in by_class.items()} == expected_classes
    assert "".join(sorted(entry["file"][-5] for entry in skipped)) == expected_skipped


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("train/bolt/a.png val/nut/b.png", "has nut only in the split directories val"),
        ("test/a.png", "only in the split directories test"),
        ("bolt/front/a.png bolt/back/b.png", r"may be one class, .* give photos=.*root/bolt,"),
        ("train/bolt/a.png extra/b.png", "may be a split or a class"),
    ],
)
def test_group_photos_by_class_refuses_ambiguous_layout(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        group_photos_by_class(create_files(tmp_path / "root", names))


@pytest.mark.parametrize(("gap", "second_width"), [(2, 200), (30, 20)])
def test_check_single_component_rejects_two_compact_objects(gap, second_width):
    mask = np.ones((100, 200 + gap + second_width), bool)
    mask[:, 200 : 200 + gap] = False
    with pytest.raises(RejectedError, match="several separate objects"):
        check_single_component(mask)


def draw_interrupted_cable():
    return cv2.line(draw_cable_photo()[1], (0, 250), (640, 250), 0, 8) > 127


def test_check_single_component_accepts_interrupted_cable():
    check_single_component(draw_interrupted_cable())


def test_check_single_component_rejects_two_cables():
    cable = draw_interrupted_cable()
    with pytest.raises(RejectedError, match="several separate objects"):
        check_single_component(np.hstack([cable, cable]))


def test_cut_photos_rejects_photo_of_two_parts(tmp_path):
    (tmp_path / "plate").mkdir()
    images = [draw_part_photo(seed, background_colour=(200, 200, 200))[0] for seed in range(2)]
    Image.fromarray(np.hstack([image[:, 120:520] for image in images])).save(tmp_path / "plate/pair.png")
    with pytest.raises(InputError, match=r"pair\.png: it shows several"):
        execute("cut", [f"photos={tmp_path / 'plate'}", f"out={tmp_path / 'out'}"])
