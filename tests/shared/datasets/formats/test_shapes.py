"""The shapes of Pascal VOC, CVAT XML, labelme and Label Studio."""

import base64
import io
from itertools import batched, groupby

import numpy as np
import pytest
from inhand.shared.datasets.reader import read_dataset
from inhand.shared.errors import InputError
from PIL import Image
from support.dataset_exports import (
    BOX,
    CORNERS,
    draw_mask,
    format_skip_reasons,
    make_labelme,
    make_task,
    make_voc,
    read_labels,
    write_files,
)

# An L, which no flip or transposition preserves.
SHAPE = np.zeros((150, 200), bool)
SHAPE[80:120, 110:120] = True
SHAPE[110:120, 110:170] = True
CROP = SHAPE[80:120, 110:170]


def encode_png(pixels, palette=None):
    image = Image.fromarray(pixels.astype(np.uint8))
    if palette:
        image.putpalette(palette)
    image.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def make_cvat_files(shapes):
    return {"images/a.png": None, "annotations.xml": f'<annotations><image name="a.png">{shapes}</image></annotations>'}


def make_labelme_files(*shapes):
    return {
        "a.png": None,
        "a.json": make_labelme("..\\old\\name.png", [{"label": "bolt", **shape} for shape in shapes]),
    }


def make_label_studio_files(shape_type, **value):
    result = {"id": "r", "type": f"{shape_type}labels", "value": {f"{shape_type}labels": ["bolt"], **value}}
    return {"photos/a b.png": None, "tasks.json": [make_task("/data/local-files/?d=photos%5Ca%20b.png", [result])]}


def encode_brush(mask):
    values = np.repeat(mask.ravel() * 255, 4).tolist()
    bits = f"{len(values):032b}{7:05b}" + "".join(f"{size - 1:04b}" for size in (3, 4, 8, 16))
    bits += f"000{1:03b}{values[0]:08b}{values[1]:08b}"  # two literal values
    for value, run in groupby(values[2:]):
        bits += "".join(f"111{len(part) - 1:016b}{value:08b}" for part in batched(run, 2**16, strict=False))
    return [int("".join(byte).ljust(8, "0"), 2) for byte in batched(bits, 8, strict=False)]


CVAT_RLE = ", ".join(map(str, [0, *(len(list(run)) for _, run in groupby(CROP.ravel()))]))
MASK_FILES = {
    "cvat": make_cvat_files(f'<mask label="bolt" rle="{CVAT_RLE}" left="110" top="80" width="60" height="40"/>'),
    "cvat-group": make_cvat_files(
        '<polygon label="bolt" group_id="3" points="110,80;120,80;120,120;110,120"/>'
        '<polygon label="bolt" group_id="3" points="110,110;170,110;170,120;110,120"/>'
    ),
    "labelme": make_labelme_files(
        {"shape_type": "mask", "points": [[110, 80], [169, 119]], "mask": base64.b64encode(encode_png(CROP)).decode()}
    ),
    "labelme-group": make_labelme_files(
        {"group_id": 0, "points": [[110, 80], [120, 80], [120, 120], [110, 120]]},
        {"group_id": 0, "points": [[110, 110], [170, 110], [170, 120], [110, 120]]},
    ),
    "label-studio": make_label_studio_files("brush", format="rle", rle=encode_brush(SHAPE)),
    "cvat-voc": {
        "JPEGImages/a.png": None,
        "Annotations/a.xml": make_voc("a.png", [("bolt", BOX)]),
        "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\nbolt:9,8,7::\n",
        "SegmentationClass/a.png": encode_png(SHAPE[..., None] * (9, 8, 7)),
        "SegmentationObject/a.png": encode_png(SHAPE[..., None] * (128, 0, 0)),
    },
    "labelme-voc": {
        "JPEGImages/a.png": None,
        "class_names.txt": "_background_\nnut\nbolt",
        "SegmentationClass/a.png": encode_png(SHAPE * 2, list(range(9))),
        "SegmentationObject/a.png": encode_png(SHAPE * 1, list(range(9))),
    },
}


@pytest.mark.parametrize("name", MASK_FILES)
def test_mask_is_read_exactly(tmp_path, name):
    (label,) = read_labels(tmp_path, MASK_FILES[name])
    assert (label.name, label.box) == ("bolt", BOX)
    assert np.array_equal(draw_mask(label), SHAPE)


@pytest.mark.parametrize(
    ("files", "expected_box", "expected_area"),
    [
        (make_cvat_files('<ellipse label="a" cx="140" cy="100" rx="20" ry="30" rotation="90"/>'), BOX, np.pi * 600),
        (make_cvat_files('<box label="a" xtl="120" ytl="70" xbr="160" ybr="130" rotation="90"/>'), BOX, 2400),
        (make_labelme_files({"shape_type": "circle", "points": [[50, 60], [62, 76]]}), (30, 40, 70, 80), np.pi * 400),
        (make_labelme_files({"shape_type": "oriented_rectangle", "points": CORNERS}), BOX, 2400),
        # 40 px wide and 60 px high, rotated clockwise about its corner at (170, 80).
        (make_label_studio_files("rectangle", x=85, y=160 / 3, width=20, height=40, rotation=90), BOX, 2400),
        (make_label_studio_files("ellipse", x=70, y=200 / 3, radiusX=15, radiusY=40 / 3), BOX, np.pi * 600),
        (make_label_studio_files("polygon", points=np.divide(CORNERS, (2, 1.5)).tolist()), BOX, 2400),
    ],
)
def test_outline_has_its_box_and_area(tmp_path, files, expected_box, expected_area):
    (label,) = read_labels(tmp_path, files)
    assert label.box == pytest.approx(expected_box, abs=0.1)
    assert draw_mask(label).sum() == pytest.approx(expected_area, rel=0.02)


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (make_cvat_files('<polyline label="a" points="1,2;3,4"/>'), "has the type polyline"),
        (make_labelme_files({"shape_type": "linestrip", "points": CORNERS}), "has the type linestrip"),
        (make_labelme_files({"shape_type": "point", "points": [[1, 2]]}), "has the type point"),
        (make_labelme_files({"label": "__ignore__", "points": CORNERS}), "has the label __ignore__"),
        (make_label_studio_files("keypoint", x=1, y=2), "has the type keypointlabels"),
    ],
)
def test_shape_that_is_no_object_is_skipped(tmp_path, files, reason):
    dataset = read_dataset(write_files(tmp_path, files))
    assert dataset.get_evaluation_images()[0].labels == []
    assert reason in format_skip_reasons(dataset)


def test_label_studio_joins_the_results_of_a_region(tmp_path):
    value = {"points": np.divide(CORNERS, (2, 1.5)).tolist()}
    results = [
        {"id": "r", "type": "polygon", "value": value},
        {"id": "r", "type": "labels", "value": {**value, "labels": ["nut"]}},
    ]
    labels = read_labels(tmp_path, {"a.png": None, "tasks.json": [make_task("a.png", results)]})
    assert [label.name for label in labels] == ["nut"]


def test_label_studio_uses_the_latest_annotation(tmp_path):
    files = make_label_studio_files("rectangle", x=1, y=1, width=9, height=9)
    files["tasks.json"][0]["annotations"].insert(0, {"id": 2, "updated_at": "2026-01-01T00:00:00Z", "result": []})
    dataset = read_dataset(write_files(tmp_path, files))
    assert dataset.get_evaluation_images()[0].labels == []
    assert "annotation 1 of task 1 is replaced by annotation 2" in format_skip_reasons(dataset)


def read_voc(tmp_path, extra):
    xml = make_voc("a.png", [("bolt", (110.5, 80, 170, 120))], extra=extra)
    return read_dataset(write_files(tmp_path, {"a.png": None, "a.xml": xml}))


def test_voc_difficult_object_is_a_crowd(tmp_path):
    (image,) = read_voc(tmp_path, "<difficult>1</difficult>").get_evaluation_images()
    assert image.labels == []
    assert len(image.crowds) == 1


def test_voc_part_is_skipped(tmp_path):
    bounds = "<xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax>"
    dataset = read_voc(tmp_path, f"<part><name>head</name><bndbox>{bounds}</bndbox></part>")
    assert dataset.get_evaluation_images()[0].labels == [("bolt", (110.5, 80, 170, 120), 1, None)]
    assert "part 1 of object 1 is a head" in format_skip_reasons(dataset)


def test_voc_polygon_is_a_mask(tmp_path):
    vertices = "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(CORNERS, start=1))
    (label,) = read_voc(tmp_path, f"<polygon>{vertices}</polygon>").get_evaluation_images()[0].labels
    assert draw_mask(label).sum() == 2400


def test_xml_entities_are_refused(tmp_path):
    xml = '<!DOCTYPE annotation [<!ENTITY name "bolt">]>' + make_voc("a.png", [("&name;", BOX)])
    with pytest.raises(InputError, match="DOCTYPE"):
        read_labels(tmp_path, {"a.png": None, "a.xml": xml})


def test_voc_file_does_not_take_the_image_of_another(tmp_path):
    files = {"b.png": None, "a.xml": make_voc("b.png", [("nut", BOX)]), "b.xml": make_voc("b.png", [("bolt", BOX)])}
    assert [label.name for label in read_labels(tmp_path, files)] == ["bolt"]
