"""The report's sections on data collection in a cell: captures, planned poses and cut-outs."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..cell.recording import list_captures
from ..cell.setup import Setup
from ..cutouts.record import Cutout
from ..cutouts.review import CutoutReview
from ..html.images import EmbeddedImage, embed_image
from ..imaging.image_io import read_image
from ..planning.model import CellModel
from ..planning.plan import ViewPlan
from ..runtime.sampling import sample_evenly
from ..runtime.stage_cache import Stage

MAX_CUTOUTS_PER_CLASS = 24
MAX_REJECTED_IMAGES = 24
MAX_RACK_IMAGES = 6
OVERVIEW_PX = 800
RACK_THUMBNAIL_PX = 240
POSE_AXIS_LENGTH_MM = 75
MM_PER_METRE = 1000


def build_collection_sections(model: CellModel, setup: Setup, stages: dict[str, Stage]) -> dict[str, Any]:
    """Return the `sections` of `write_report` for the stages `collect`, `cut` and, if present, `plan`."""
    cell_images = _embed_sample_capture(stages["collect"].path)
    sections = _build_cutout_sections(stages["cut"])
    if "plan" in stages:
        plan = ViewPlan.load(stages["plan"].path)
        overview = model.render_overview(plan.frames[0])
        cell_images.insert(0, embed_image(overview, caption="The cell, at the handover pose", max_side=OVERVIEW_PX))
        sections["pose_map"] = _build_pose_map(plan, model, setup)
    return sections | {"cell_images": cell_images}


def _embed_sample_capture(capture_directory: Path) -> list[EmbeddedImage]:
    in_hand_captures = [stored for stored in list_captures(capture_directory) if stored.record.situation.held]
    capture = in_hand_captures[len(in_hand_captures) // 3].load()
    near, far = np.nanpercentile(capture.depth, (1, 99))
    levels = np.nan_to_num(np.clip((far - capture.depth) / (far - near), 0, 1) * 255).astype(np.uint8)
    depth_rgb = cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)[..., ::-1] * np.isfinite(capture.depth)[..., None]
    return [
        embed_image(capture.to_image(), caption="A capture"),
        embed_image(depth_rgb, caption="Its depth; black is unmeasured"),
    ]


def _build_pose_map(plan: ViewPlan, model: CellModel, setup: Setup) -> dict[str, Any]:
    """Return a top view in SVG coordinates, in millimetres: the base frame's y points right, and its x down."""
    routes = []
    for arm_index, chain in enumerate(model.chains):
        T_base_hands = chain.compute_hand_pose(plan.frames[:, arm_index])
        positions = T_base_hands[:, [1, 0], 3] * MM_PER_METRE
        axes = T_base_hands[:, [1, 0], 2] * POSE_AXIS_LENGTH_MM
        routes.append(np.hstack([positions, axes]).round(1).tolist())
    grid = [
        (y * MM_PER_METRE, x * MM_PER_METRE, int(sum(valid_counts)))
        for x, y, _, *valid_counts in plan.positions.tolist()
    ]
    arm_names = [chain.name for chain in model.chains]
    return {"work_area": setup.work_area, "grid": grid, "routes": routes, "arm_names": arm_names}


def _build_cutout_sections(cut_stage: Stage) -> dict[str, Any]:
    cutouts, rack_scans = CutoutReview(cut_stage.path).read_cutouts()
    cutout_images = {}
    for class_name in cut_stage.result["cutouts"]:
        samples = sample_evenly([cutout for cutout in cutouts if cutout.name == class_name], MAX_CUTOUTS_PER_CLASS)
        cutout_images[class_name] = [embed_image(cutout.read_rgba()) for cutout in samples]
    rejections = [entry for entry in cut_stage.result["skipped"] if "picture" in entry][:MAX_REJECTED_IMAGES]
    return {
        "cutout_images": cutout_images,
        "rack_images": [_embed_foreground(scan) for scan in sample_evenly(rack_scans, MAX_RACK_IMAGES)],
        "rejected_images": [
            embed_image(read_image(cut_stage.path / entry["picture"]), caption=entry["reason"]) for entry in rejections
        ],
    }


def _embed_foreground(scan: Cutout) -> EmbeddedImage:
    rgba = scan.read_rgba()
    x, y, width, height = cv2.boundingRect(rgba[..., 3].copy())
    return embed_image(rgba, crop_to=[(x, y, x + width, y + height)], max_side=RACK_THUMBNAIL_PX)
