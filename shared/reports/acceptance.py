"""The report's section on the acceptance test: the outcome at each hole of the filled racks."""

from pathlib import Path
from typing import Any

from ..html.images import FAILURE_STYLE, BoxOverlay, EmbeddedImage, embed_image
from ..imaging.image_io import GreyMapping, read_image
from ..runtime.filesystem import read_json

RACK_IMAGE_PX = 900


def build_rack_sections(holes_path: Path, styles: dict[str, str]) -> list[dict[str, Any]]:
    """Return the racks in an acceptance test's `holes.json`, each with an annotated `image`."""
    return [rack | {"image": _embed_rack_image(rack, styles)} for rack in read_json(holes_path)]


def _embed_rack_image(rack: dict[str, Any], styles: dict[str, str]) -> EmbeddedImage:
    hole_overlays = [
        BoxOverlay(
            hole["box"],
            styles[hole["found"]] if hole["outcome"] == "right" else FAILURE_STYLE,
            f"{hole['hole']}: {hole['outcome']}",
        )
        for hole in rack["holes"]
        if hole["pattern"] or hole["found"]
    ]
    stray_overlays = [
        BoxOverlay(stray["box"], FAILURE_STYLE, f"{stray['found']}, not at a hole") for stray in rack["strays"]
    ]
    image_path = Path(rack["file"])
    grey = read_json(image_path.with_suffix(".json"))["grey"]
    image = read_image(image_path, None, GreyMapping(**grey) if grey else None)
    hole_boxes = [overlay.box for overlay in hole_overlays]
    return embed_image(image, hole_overlays + stray_overlays, crop_to=hole_boxes, max_side=RACK_IMAGE_PX)
