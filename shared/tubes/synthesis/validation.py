"""Checks that the records of cut-outs and scans hold the data that geometric pasting needs."""

from collections.abc import Sequence

from ...cutouts.record import Cutout
from ...errors import InputError
from ...runtime.settings import MM

REQUIRED_VIEW_KEYS = {"camera", "T_base_cam", "T_base_projector", "T_cam_hand", "box"}
MAX_HOLE_WIDTH_RATIO = 3  # to the diameter of the widest tube


def check_geometry(cutouts: Sequence[Cutout], scans: Sequence[Cutout], onto: str) -> None:
    """Raise `InputError` for the first record that cannot be pasted `onto` a rack, tray or table."""
    for cutout in cutouts:
        if not cutout.box_xywh or REQUIRED_VIEW_KEYS - set(cutout.view):
            raise InputError(
                f"{cutout.path} has no recorded camera pose, which synth=geometric needs; "
                "use cut-outs with the .json files that `inhand cut captures=` wrote, or synth=rack or synth=random"
            )
        if onto == "rack" and "tube" not in cutout.view:
            raise InputError(
                f"{cutout.path} is not a tube, so it cannot stand in a hole; set synth.onto=tray or synth.onto=table"
            )
    for scan in scans:
        if ("work_area" if onto == "table" else "holes") not in scan.view:
            raise InputError(f"{scan.path} has no recorded geometry; cut the captures again")
        if onto == "rack" and not scan.view["holes"]:
            raise InputError(f"No holes were found in {scan.path}; check objects.rack, or set synth.onto=table")
    if onto == "rack":
        hole_width = scans[0].view["hole_width"]
        max_diameter = max(cutout.view["tube"]["diameter"] for cutout in cutouts)
        if hole_width > MAX_HOLE_WIDTH_RATIO * max_diameter:
            raise InputError(
                f"No tube would stand up in a hole {hole_width / MM:.0f} mm wide; for a tray, set synth.onto=tray"
            )
