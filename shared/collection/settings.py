"""The settings of the `film` stage."""

from typing import Annotated

from pydantic import Field

from ..runtime.settings import Settings


class FilmSettings(Settings):
    """How many UV pairs to film, and how to light them."""

    takes: Annotated[int, Field(ge=1, le=1000)] = 6
    """The number of takes, each on a new background."""
    pairs: Annotated[int, Field(ge=1, le=10_000)] = 60
    """The number of frame pairs in each take."""
    dark: bool = False
    """Whether the regular lamp is off for the UV frames."""
