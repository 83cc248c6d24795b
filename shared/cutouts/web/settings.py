"""Settings for cutting from web images. The filters' defaults are those of *Scrape, Cut, Paste and Learn*."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ...runtime.settings import NonNegative, Positive, Settings, UnitInterval, UserPath

MAX_URLS = 5000
SearchEngine = Literal["bing", "google", "baidu"]


class WebSettings(Settings):
    """The keys below `web.`: the search, the download limits and the image filters."""

    name: str | None = None
    """The class name. Unset, it is the query, or the name of the `urls` file. For several classes, cut each one and
    copy the class directories into one directory."""
    engines: Annotated[tuple[SearchEngine, ...], Field(min_length=1)] = ("bing", "google", "baidu")
    """The search engines that `query` is sent to."""
    results: Annotated[int, Field(ge=1, le=1000)] = 100
    """The maximum number of URLs from each engine, at most 1,000."""
    least_kb: NonNegative = 80
    """The minimum size of an image file, in kilobytes. Smaller files are skipped."""
    border_variance: Positive = 50
    """The limit on the variance of an image's outer 2%, in squared 8-bit levels. A uniform border indicates a plain
    background."""
    half_transparent: UnitInterval = 0.1
    """The limit on the fraction of a cut-out that is under 95% opaque. Raise it for thin objects."""
    select: Literal["all", "detector", "hand"] = "all"
    """Which filtered images are kept: `all`; with `detector`, those in which `web.weights` detects one object; with
    `hand`, those that you move from `_candidates/<class>/` to `<class>/`."""
    weights: UserPath | None = None
    """The detector's weights file, for `web.select=detector`."""
    min_score: UnitInterval = 0.5
    """The minimum confidence of a detection, for `web.select=detector`."""
    timeout_s: Annotated[float, Field(gt=0, le=600)] = 20
    """The time limit for one download, including up to 5 redirects, in seconds."""
    most_mb: Annotated[float, Field(gt=0, le=200)] = 25
    """The maximum size of one download, in megabytes."""
    per_second: Annotated[float, Field(gt=0, le=100)] = 2
    """The maximum number of requests to one host per second."""
    trusted_hosts: tuple[str, ...] = ()
    """The hosts that may be in a private network. No other host there is contacted, even through a redirect."""

    @model_validator(mode="after")
    def _check_detector_weights(self) -> Self:
        if (self.select == "detector") != (self.weights is not None):
            raise ValueError("web.select=detector and web.weights=FILE go together; give both or neither")
        return self
