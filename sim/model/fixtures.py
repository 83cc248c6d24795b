"""The static bodies around the robot: the table, the scanner, its frame, and the user's obstacles."""

from dataclasses import dataclass

import numpy as np
import trimesh

from ...shared.cell import Setup
from ...shared.planning.model import TABLE_NAME
from ...shared.runtime.settings import MM
from .surfaces import IS_TABLE, ScanSurface, make_box_mesh

# All lengths are in metres.
TABLE_THICKNESS = 0.04
POST_X = -0.40
POST_Y = 0.17
PROFILE_HALF_WIDTH = 0.03
BEAM_OVERHANG = 0.06
HOUSING_MARGIN = 0.035  # around the lenses
HOUSING_TOP = 0.085  # above the lenses
HOUSING_BOTTOM = 0.008  # also above them, so that it occludes neither

TABLE_COLOUR = (125, 120, 115)
SCANNER_COLOUR = (45, 45, 48)
FRAME_COLOUR = (190, 192, 196)
OBSTACLE_COLOUR = (230, 130, 40)


@dataclass(frozen=True)
class Fixture:
    """A convex body in the base frame. `is_obstacle` marks those of `cell.obstacles`."""

    name: str
    mesh: trimesh.Trimesh
    colour: tuple[int, int, int]
    is_obstacle: bool = False

    def make_surface(self) -> ScanSurface:
        """Return its mesh with a metallic finish."""
        surface = ScanSurface.from_mesh(self.mesh, self.colour, gloss=1.2, shininess=70)
        surface.materials[:, IS_TABLE] = self.name == TABLE_NAME
        return surface


def build_fixtures(setup: Setup, T_base_cam: np.ndarray | None = None) -> list[Fixture]:
    """Return the fixtures of `setup`, with the scanner at `T_base_cam`, or else at its nominal pose."""
    low, high = setup.table.bounds
    fixtures = [Fixture(TABLE_NAME, make_box_mesh((*low, -TABLE_THICKNESS), (*high, 0)), TABLE_COLOUR)]
    fixtures += _build_scanner_fixtures(setup, T_base_cam)
    for name, obstacle in setup.obstacles.items():
        low, high = obstacle.bounds
        mesh = make_box_mesh(low, np.maximum(high, low + MM))  # a wall may have no thickness
        fixtures.append(Fixture(name, mesh, OBSTACLE_COLOUR, is_obstacle=True))
    return fixtures


def _build_scanner_fixtures(setup: Setup, T_base_cam: np.ndarray | None) -> list[Fixture]:
    """Return the scanner's housing, and the two posts and beams that hold it from behind the robot."""
    T_base_bar = setup.sensor.T_base_bar
    if T_base_cam is not None:
        T_base_bar = T_base_cam @ np.linalg.inv(setup.sensor.get_nominal_calibration().T_base_cam) @ T_base_bar
    half_length = setup.sensor.baseline_mm * MM / 2 + HOUSING_MARGIN
    housing = make_box_mesh(
        (-half_length, -HOUSING_MARGIN, -HOUSING_TOP), (half_length, HOUSING_MARGIN, -HOUSING_BOTTOM)
    )
    fixtures = [Fixture("the scanner", housing.apply_transform(T_base_bar), SCANNER_COLOUR)]
    scanner_x, _, scanner_height = T_base_bar[:3, 3]
    top = scanner_height + HOUSING_TOP
    half = PROFILE_HALF_WIDTH
    for y in (-POST_Y, POST_Y):
        post = make_box_mesh((POST_X - half, y - half, 0), (POST_X + half, y + half, top))
        beam = make_box_mesh((POST_X - half, y - half, top), (scanner_x + BEAM_OVERHANG, y + half, top + 2 * half))
        fixtures += [Fixture("the scanner's frame", mesh, FRAME_COLOUR) for mesh in (post, beam)]
    return fixtures
