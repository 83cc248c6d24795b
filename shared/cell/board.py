"""The calibration board: a chessboard on a card, which a hand holds by its tab.

The board frame is at the centre of the chessboard, with x pointing away from the tab and z out of the printed side.
"""

from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw

from ..geometry.transforms import make_transform_from_rotation
from ..runtime.settings import MM

BOARD_NAME = "_board"  # what `Operator.hand_over` receives in place of a class name
SQUARE_COUNTS = (7, 6)
SQUARE_MM = 14
CORNER_COUNTS = (SQUARE_COUNTS[0] - 1, SQUARE_COUNTS[1] - 1)
BORDER_MM = 10
TAB_MM = 25
THICKNESS_MM = 3
GRIP_DEPTH_MM = 8  # from the tab's edge to the hand frame

_HALF_SIZE_MM = np.multiply(SQUARE_COUNTS, SQUARE_MM / 2)
_CARD_LOW_MM = (-_HALF_SIZE_MM[0] - BORDER_MM - TAB_MM, -_HALF_SIZE_MM[1] - BORDER_MM, -THICKNESS_MM)
_CARD_HIGH_MM = (*(_HALF_SIZE_MM + BORDER_MM), 0)
CARD_BOUNDS = np.array([_CARD_LOW_MM, _CARD_HIGH_MM]) * MM
T_HAND_BOARD = make_transform_from_rotation(
    np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]), (-CARD_BOUNDS[0, 0] - GRIP_DEPTH_MM * MM, THICKNESS_MM * MM / 2, 0)
)

_PIXELS_PER_METRE = 10_000
_METRES_PER_INCH = 0.0254
_PAGE_SIZE_PX = (1900, 1700)  # fits both A4 and Letter
_BOARD_CENTRE_PX = (1050, 650)


def get_black_squares() -> np.ndarray:
    """Return the low and high corner (N, 2, 2) of each black square, in metres in the board frame."""
    indices = np.array([index for index in np.ndindex(SQUARE_COUNTS) if sum(index) % 2 == 0])
    low_corners = indices * SQUARE_MM - _HALF_SIZE_MM
    return np.stack([low_corners, low_corners + SQUARE_MM], axis=1) * MM


def render_board_pdf() -> bytes:
    """Render the board at true scale, with its outline and printing instructions, as a one-page PDF."""
    page = Image.new("L", _PAGE_SIZE_PX, 255)
    draw = ImageDraw.Draw(page)
    for square in get_black_squares():
        draw.rectangle(_to_page_rectangle(square), fill=0)
    left, top, right, bottom = _to_page_rectangle(CARD_BOUNDS)
    draw.rectangle((left, top, right, bottom), outline=150, width=2)
    draw.text((left + 40, _BOARD_CENTRE_PX[1]), "grip\nhere", fill=120, font_size=40, anchor="lm")
    instructions = (
        f"Print at 100%: a square is {SQUARE_MM} mm. Glue the sheet flat on stiff card,\n"
        f"2 to {THICKNESS_MM + 1} mm thick, and cut along the grey line. Matte paper is best."
    )
    draw.text((left, bottom + 120), instructions, fill=0, font_size=42)
    buffer = BytesIO()
    page.save(buffer, "PDF", resolution=_PIXELS_PER_METRE * _METRES_PER_INCH, quality=100)
    return buffer.getvalue()


def _to_page_rectangle(bounds: np.ndarray) -> list[int]:
    """Convert a low and a high corner in the board frame to Pillow's inclusive (left, top, right, bottom)."""
    corners = np.rint(bounds[:, :2] * _PIXELS_PER_METRE + _BOARD_CENTRE_PX).astype(int)
    return [int(value) for value in (corners - [[0], [1]]).flat]
