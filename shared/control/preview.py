"""The page that the operator reviews before the robot first moves."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..cell import Setup
from ..html.images import embed_image
from ..html.templates import render_page
from ..planning.model import CellModel
from ..runtime.filesystem import OutputDirectory
from ..runtime.sampling import sample_evenly

ROUTE_IMAGE_COUNT = 8
ROUTE_IMAGE_SIDE_PX = 400


def write_preview(
    output_directory: OutputDirectory,
    model: CellModel,
    setup: Setup,
    *,
    first_path: np.ndarray,
    route: Sequence[np.ndarray],
) -> Path:
    """Write `preview.html`, which shows `first_path` and a sample of the configurations in `route` that follow it."""
    midpoint = first_path[: len(first_path) // 2 + 1][-2:].mean(axis=0)
    waypoints = {"Now, as measured": first_path[0], "On the way": midpoint, "Then": first_path[-1]}
    page = render_page(
        "motion.html.j2",
        first_move_images=[
            embed_image(model.render_overview(joints), caption=caption) for caption, joints in waypoints.items()
        ],
        max_joint_travel_deg=np.degrees(np.abs(np.diff(first_path, axis=0)).sum(axis=0).max()),
        route_images=[
            embed_image(model.render_overview(joints), max_side=ROUTE_IMAGE_SIDE_PX)
            for joints in sample_evenly(list(route), ROUTE_IMAGE_COUNT)
        ],
        route_length=len(route),
        obstacles=setup.obstacles,
    )
    return output_directory.write_file("preview.html", page)
