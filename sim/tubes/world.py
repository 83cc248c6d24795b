"""The ground truth of a cell with tubes and a rack."""

from dataclasses import dataclass, replace

import numpy as np

from ...shared.errors import InputError
from ...shared.geometry.transforms import transform_points
from ...shared.runtime.settings import MM
from ...shared.tubes.setup import TubeSetup
from ..model.perturbations import Perturbations
from ..model.surfaces import ScanSurface
from ..model.world import World
from .shapes import RackShape, TubeShape


@dataclass(frozen=True)
class PlacedTube:
    """A tube, and its pose in the frame of the hand or the rack that holds it."""

    shape: TubeShape
    T_holder_tube: np.ndarray

    @property
    def top(self) -> np.ndarray:
        """The centre (3,) of its cap's top, in the holder's frame."""
        return transform_points(self.T_holder_tube, np.array([0, 0, self.shape.length]))


class TubeWorld(World):
    """A `World` with `held_tubes` by arm, and a rack of `racked_tubes` at `T_base_rack`, which is None while absent.

    Raises `InputError` if a tube is wider than the rack's holes.
    """

    def __init__(self, setup: TubeSetup, perturbations: Perturbations, seed: int) -> None:
        super().__init__(setup, perturbations, seed)
        self.rack = RackShape.from_settings(setup.objects.rack)
        for name, tube in setup.objects.tubes.items():
            if tube.diameter_mm * MM >= self.rack.opening:
                raise InputError(
                    f"The {name} tube, {tube.diameter_mm:g} mm wide, does not fit the rack's "
                    f"{self.rack.opening / MM:.3g} mm holes; check objects.rack"
                )
        self.tube_types = {name: TubeShape.from_settings(name, tube) for name, tube in setup.objects.tubes.items()}
        self.held_tubes: dict[int, PlacedTube] = {}
        self.T_base_rack: np.ndarray | None = None
        self.racked_tubes: list[PlacedTube] = []

    def sample_tube(self, name: str, rng: np.random.Generator) -> TubeShape:
        """Return a new tube of the class `name`, with random manufacturing variation."""
        return self.tube_types[name].sample_variant(self.perturbations.cap_size, self.perturbations.cap_shade, rng)

    def list_tubes(self) -> list[TubeShape]:
        """Return the held tubes by arm, and then those in the rack."""
        return [shape for shape, _ in self._list_tube_poses()]

    def list_instance_classes(self) -> list[str]:
        """Return the class of each cap, in the order of `list_tubes`."""
        return [shape.name for shape in self.list_tubes()]

    def _list_tube_poses(self) -> list[tuple[TubeShape, np.ndarray]]:
        """Return each tube in the cell, with its `T_base_tube`."""
        holders = [(self.held_tubes[arm], self.compute_hand_pose(arm)) for arm in sorted(self.held_tubes)]
        if self.T_base_rack is not None:
            holders += [(tube, self.T_base_rack) for tube in self.racked_tubes]
        return [(tube.shape, T_base_holder @ tube.T_holder_tube) for tube, T_base_holder in holders]

    def _pose_objects(self) -> tuple[list[ScanSurface], list[ScanSurface]]:
        opaque = [] if self.T_base_rack is None else [self.rack.surface.transform(self.T_base_rack)]
        transparent = []
        for instance_id, (shape, T_base_tube) in enumerate(self._list_tube_poses(), start=1):
            opaque.append(replace(shape.cap.transform(T_base_tube), labels=shape.cap.labels + instance_id))
            (transparent if shape.nominal.clear else opaque).append(shape.body.transform(T_base_tube))
        return opaque, transparent
