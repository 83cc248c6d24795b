"""The type of a colour in settings: a CSS name, `"#rrggbb"`, or `[red, green, blue]` from 0 to 255."""

from typing import Annotated, Any

from PIL import ImageColor
from pydantic import BeforeValidator, Field


def _parse_colour(value: Any) -> Any:
    if value is None:
        raise ValueError('it is empty; YAML takes # for a comment, so write such a colour in quotes: "#6fb4e8"')
    return ImageColor.getrgb(value)[:3] if isinstance(value, str) else value


Channel = Annotated[int, Field(ge=0, le=255)]
Colour = Annotated[tuple[Channel, Channel, Channel], BeforeValidator(_parse_colour)]
