"""Tube types for the twin that have the size of a taught type and another cap."""

import numpy as np
from inhand.shared.tubes.objects import Inlay
from inhand.sim.model.surfaces import compute_reflectance

# A cap differs clearly in grey if its top's mean reflectance differs by this factor from that of every taught cap of
# its length. That is 24% in 8-bit levels. Two caps of one type differ by about 10% in reflectance.
MIN_CLEAR_RATIO = 1.6
GREY_LEVELS = (15, 55, 90, 130, 165, 200, 245)
LENGTH_TOLERANCE_MM = 4.4
MIN_LIGHT_REFLECTANCE = 0.3


def change_cap(tube, **changes):
    """Return `tube` with these fields of its cap replaced."""
    return tube.model_copy(update={"cap": tube.cap.model_copy(update=changes)})


def add_tubes(setup, tubes):
    """Return `setup` with the further types `tubes`, by name."""
    labware = setup.objects.model_copy(update={"tubes": setup.objects.tubes | tubes})
    return setup.model_copy(update={"objects": labware})


def make_untaught_tubes(labware):
    """Return variants of the first type of each length, named `<group>: <variant> <taught type>`.

    The groups are `plain` and `close`, by their difference in grey, and `shape`.
    """
    names_by_length = {tube.length_mm: name for name, tube in reversed(labware.tubes.items())}
    variants = {}
    for name in names_by_length.values():
        tube = labware.tubes[name]
        other_recess = {"recess_diameter_mm": 0 if tube.cap.recess_diameter_mm else 7}
        finishes = [{}, {**other_recess, "ribs": 0}, {"gloss": 0.1}]
        for index, level in enumerate(GREY_LEVELS):
            variant = change_cap(tube, colour=(level,) * 3, ring=None, **finishes[index % len(finishes)])
            group = "plain" if _is_clearly_different(variant, labware) else "close"
            variants[f"{group}: grey {level} {name}"] = variant
        diameter_mm = tube.cap.diameter_mm
        inlay_colour = (40,) * 3 if compute_reflectance(tube.cap.colour) > MIN_LIGHT_REFLECTANCE else (230,) * 3
        shape_changes = {
            "other recess": other_recess,
            "wide recess": {"recess_diameter_mm": diameter_mm - 4},
            "narrow": {"diameter_mm": diameter_mm - 3},
            "ring": {"ring": Inlay(colour=inlay_colour, inner_mm=diameter_mm - 6, outer_mm=diameter_mm - 3)},
            "dot": {"ring": Inlay(colour=inlay_colour, outer_mm=5)},
        }
        for label, changes in shape_changes.items():
            variants[f"shape: {label} {name}"] = change_cap(tube, **changes)
    return variants


def _is_clearly_different(tube, labware):
    reflectance = _compute_mean_reflectance(tube.cap)
    return all(
        abs(np.log(reflectance / _compute_mean_reflectance(taught.cap))) >= np.log(MIN_CLEAR_RATIO)
        for taught in labware.tubes.values()
        if abs(taught.length_mm - tube.length_mm) < LENGTH_TOLERANCE_MM
    )


def _compute_mean_reflectance(cap):
    if cap.ring is None:
        return compute_reflectance(cap.colour)
    ring_fraction = (cap.ring.outer_mm**2 - cap.ring.inner_mm**2) / cap.diameter_mm**2
    return ring_fraction * compute_reflectance(cap.ring.colour) + (1 - ring_fraction) * compute_reflectance(cap.colour)
