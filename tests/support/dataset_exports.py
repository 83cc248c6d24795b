"""Datasets laid out as labelling tools export them. Each exporter takes `{split: {image name: [(class, box)]}}`."""

import io
import json
from functools import cache

import numpy as np
import yaml
from inhand.shared.datasets.masks import decode_mask
from inhand.shared.datasets.reader import read_dataset
from PIL import Image

SIZE = WIDTH, HEIGHT = 200, 150
NAMES = ["bolt", "nut"]
BOX = (110, 80, 170, 120)
CORNERS = [[110, 80], [170, 80], [170, 120], [110, 120]]
ROW = "0 0.7 0.666667 0.3 0.266667"


@cache
def encode_image():
    pixels = np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
    pixels[80:120, 110:170] = 200, 30, 30
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def write_files(root, files):
    """Write `files` below `root`. A value is text, bytes, JSON data, or None for an image with a red block at `BOX`."""
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        content = encode_image() if content is None else content
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def summarize_dataset(dataset):
    """Convert `dataset` to the nested mapping that the exporters take."""
    return {
        split: {
            image.path.name: [(label.name, tuple(map(round, label.box))) for label in image.labels] for image in images
        }
        for split, images in dataset.splits.items()
        if images
    }


def read_labels(root, files):
    """Write the dataset `files` below `root`, and return the labels of its only image."""
    (image,) = read_dataset(write_files(root, files)).get_evaluation_images()
    return image.labels


def draw_mask(label):
    mask = np.zeros((HEIGHT, WIDTH), bool)
    patch = decode_mask(label.mask, SIZE)
    mask[patch.slices] = patch.mask
    return mask


def format_skip_reasons(dataset):
    return "\n".join(f"{entry['file']}: {entry['reason']}" for entry in dataset.skipped)


def get_stem(name):
    return name.rpartition(".")[0]


def format_rows(objects):
    rows = ""
    for name, (x0, y0, x1, y1) in objects:
        x = (x0 + x1) / 2 / WIDTH
        y = (y0 + y1) / 2 / HEIGHT
        rows += f"{NAMES.index(name)} {x} {y} {(x1 - x0) / WIDTH} {(y1 - y0) / HEIGHT}\n"
    return rows


def make_coco(images, prefix="", categories=None):
    categories = categories or [{"id": index, "name": name} for index, name in enumerate(NAMES, start=1)]
    return {
        "categories": categories,
        "images": [
            {"id": index, "file_name": prefix + name, "width": WIDTH, "height": HEIGHT}
            for index, name in enumerate(images)
        ],
        "annotations": [
            {"image_id": index, "category_id": NAMES.index(name) + 1, "bbox": [x0, y0, x1 - x0, y1 - y0]}
            for index, objects in enumerate(images.values())
            for name, (x0, y0, x1, y1) in objects
        ],
    }


def make_voc(file_name, objects, database="Unknown", offsets=(0, 0), extra=""):
    elements = "".join(
        f"<object><name>{name}</name>{extra}<bndbox><xmin>{x0 + offsets[0]}</xmin><ymin>{y0 + offsets[0]}</ymin>"
        f"<xmax>{x1 + offsets[1]}</xmax><ymax>{y1 + offsets[1]}</ymax></bndbox></object>"
        for name, (x0, y0, x1, y1) in objects
    )
    return (
        f"<annotation><filename>{file_name}</filename><source><database>{database}</database></source>"
        f"<size><width>{WIDTH}</width><height>{HEIGHT}</height><depth/></size>{elements}</annotation>"
    )


def make_labelme(file_name, shapes):
    return {"shapes": shapes, "imagePath": file_name, "imageData": None, "imageWidth": WIDTH, "imageHeight": HEIGHT}


def make_task(url, results):
    results = [{"original_width": WIDTH, "original_height": HEIGHT, **result} for result in results]
    return {"id": 1, "data": {"image": url}, "annotations": [{"id": 1, "was_cancelled": False, "result": results}]}


def list_images(splits):
    return [(split, name, objects) for split, images in splits.items() for name, objects in images.items()]


def make_yolo_files(splits, image_directory, label_directory, subsets=None):
    files = {}
    for split, name, objects in list_images(splits):
        subset = (subsets or {}).get(split, split)
        files[f"{image_directory.format(subset)}/{name}"] = None
        files[f"{label_directory.format(subset)}/{get_stem(name)}.txt"] = format_rows(objects)
    return files


CVAT_SUBSETS = {"train": "Train", "val": "Validation", "test": "Test"}
ROBOFLOW_SUBSETS = {"train": "train", "val": "valid", "test": "test"}


def export_cvat_darknet(splits):
    files = make_yolo_files(splits, "obj_{}_data", "obj_{}_data", CVAT_SUBSETS)
    keys = ""
    for split, images in splits.items():
        subset = CVAT_SUBSETS[split]
        files[f"{subset}.txt"] = "".join(f"data/obj_{subset}_data/{name}\n" for name in images)
        keys += f"{subset} = data/{subset}.txt\n"
    return files | {
        "obj.names": "bolt\nnut\n",
        "obj.data": f"classes = 2\n{keys}names = data/obj.names\nbackup = backup/",
    }


def export_cvat_ultralytics(splits):
    files = make_yolo_files(splits, "images/{}", "labels/{}", CVAT_SUBSETS)
    description = {"path": ".", "names": dict(enumerate(NAMES))}
    for split, images in splits.items():
        subset = CVAT_SUBSETS[split]
        files[f"{subset}.txt"] = "".join(f"data/images/{subset}/{name}\n" for name in images)
        description[subset] = f"{subset}.txt"
    return files | {"data.yaml": yaml.dump(description)}


def export_cvat_coco(splits):
    files = {f"images/{CVAT_SUBSETS[split]}/{name}": None for split, name, _ in list_images(splits)}
    return files | {
        f"annotations/instances_{CVAT_SUBSETS[split]}.json": make_coco(images) for split, images in splits.items()
    }


def export_cvat_voc(splits):
    files = {"labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\nbolt:1,2,3::\nnut:4,5,6::\n"}
    for split, name, objects in list_images(splits):
        files[f"JPEGImages/{split}-task/{name}"] = None
        files[f"Annotations/{split}-task/{get_stem(name)}.xml"] = make_voc(f"{split}-task/{name}", objects)
    for split, images in splits.items():
        item_ids = [f"{split}-task/{get_stem(name)}" for name in images]
        files[f"ImageSets/Main/{CVAT_SUBSETS[split]}.txt"] = "\n".join(item_ids)
        files[f"ImageSets/Main/bolt_{CVAT_SUBSETS[split]}.txt"] = "".join(f"{item_id} -1\n" for item_id in item_ids)
    return files


def export_cvat_xml(splits):
    files = {}
    elements = ""
    for split, name, objects in list_images(splits):
        files[f"images/{CVAT_SUBSETS[split]}/{name}"] = None
        boxes = "".join(
            f'<box label="{label}" xtl="{x0}" ytl="{y0}" xbr="{x1}" ybr="{y1}"/>' for label, (x0, y0, x1, y1) in objects
        )
        elements += f'<image name="{name}" subset="{CVAT_SUBSETS[split]}" width="200" height="150">{boxes}</image>'
    return files | {"annotations.xml": f"<annotations><version>1.1</version>{elements}</annotations>"}


def export_roboflow_yolo(splits):
    description = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 2\nnames: ['bolt', 'nut']\n"
    files = make_yolo_files(splits, "{}/images", "{}/labels", ROBOFLOW_SUBSETS)
    return files | {"data.yaml": description, "README.roboflow.txt": "parts - v1\n"}


def export_roboflow_darknet(splits):
    class_lists = {f"{ROBOFLOW_SUBSETS[split]}/_darknet.labels": "bolt\nnut" for split in splits}
    return make_yolo_files(splits, "{}", "{}", ROBOFLOW_SUBSETS) | class_lists


def export_roboflow_coco(splits):
    categories = [{"id": index, "name": name, "supercategory": "parts"} for index, name in enumerate(NAMES, start=1)]
    categories.insert(0, {"id": 0, "name": "parts", "supercategory": "none"})
    files = {f"{ROBOFLOW_SUBSETS[split]}/{name}": None for split, name, _ in list_images(splits)}
    for split, images in splits.items():
        files[f"{ROBOFLOW_SUBSETS[split]}/_annotations.coco.json"] = make_coco(images, categories=categories)
    return files


def export_roboflow_voc(splits):
    files = {}
    for split, name, objects in list_images(splits):
        files[f"{ROBOFLOW_SUBSETS[split]}/{name}"] = None
        files[f"{ROBOFLOW_SUBSETS[split]}/{get_stem(name)}.xml"] = make_voc(name, objects, "roboflow.com", (1, 1))
    return files


def export_fiftyone_yolov4(splits):
    files = make_yolo_files(splits, "{}/data", "{}/data")
    for split, images in splits.items():
        files[f"{split}/obj.names"] = "bolt\nnut"
        files[f"{split}/images.txt"] = "\n".join(f"data/{name}" for name in images)
    return files


def export_fiftyone_yolov5(splits):
    description = {"path": "/home/someone/export", "names": dict(enumerate(NAMES))}
    description |= {split: f"./images/{split}/" for split in splits}
    return make_yolo_files(splits, "images/{}", "labels/{}") | {"dataset.yaml": yaml.dump(description)}


def export_fiftyone_coco(splits):
    files = {f"{split}/data/{name}": None for split, name, _ in list_images(splits)}
    return files | {f"{split}/labels.json": make_coco(images) for split, images in splits.items()}


def export_fiftyone_voc(splits):
    files = {}
    for split, name, objects in list_images(splits):
        files[f"{split}/data/{name}"] = None
        files[f"{split}/labels/{get_stem(name)}.xml"] = make_voc(name, objects)
    return files


def export_label_studio_yolo(splits):
    notes = {"categories": [{"id": 0, "name": "bolt"}], "info": {"contributor": "Label Studio"}}
    return make_yolo_files(splits, "{}/images", "{}/labels") | {"classes.txt": "bolt\nnut\n", "notes.json": notes}


def export_label_studio_coco(splits):
    files = {f"{split}/images/{name}": None for split, name, _ in list_images(splits)}
    prefix = "../../label-studio/media/upload/3/"
    return files | {f"{split}/result.json": make_coco(images, prefix) for split, images in splits.items()}


def export_label_studio_json(splits):
    files = {f"{split}/project-1.json": [] for split in splits}
    for split, name, objects in list_images(splits):
        values = [
            {"x": x0 / 2, "y": y0 / 1.5, "width": (x1 - x0) / 2, "height": (y1 - y0) / 1.5, "rectanglelabels": [label]}
            for label, (x0, y0, x1, y1) in objects
        ]
        results = [{"id": f"r{index}", "type": "rectanglelabels", "value": value} for index, value in enumerate(values)]
        files[f"{split}/project-1.json"].append(make_task(f"/data/upload/3/0a1b2c3d-{name}", results))
        files[f"{split}/{name}"] = None
    return files


def export_labelme(splits):
    files = {}
    for split, name, objects in list_images(splits):
        shapes = [{"label": label, "shape_type": "rectangle", "points": [box[2:], box[:2]]} for label, box in objects]
        files[f"{split}/{name}"] = None
        files[f"{split}/{get_stem(name)}.json"] = make_labelme(name, shapes)
    return files


def export_vocdevkit(splits):
    files = {}
    item_ids = {"trainval": []}
    for split, name, objects in list_images(splits):
        item_id = f"{split}_{get_stem(name)}"
        files[f"VOC2007/JPEGImages/{item_id}/{name}"] = None
        files[f"VOC2007/Annotations/{item_id}/{get_stem(name)}.xml"] = make_voc(name, objects, "The VOC2007", (1, 0))
        for subset in [split] if split == "test" else [split, "trainval"]:
            item_ids.setdefault(subset, []).append(f"{item_id}/{get_stem(name)}")
    return files | {f"VOC2007/ImageSets/Main/{subset}.txt": "\n".join(ids) for subset, ids in item_ids.items()}


EXPORTERS = {name.removeprefix("export_"): value for name, value in globals().items() if name.startswith("export_")}
