"""Plots a sweep's scores: all rows side by side, and against each numeric key that was swept."""

import io
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCORE_TITLES = {"map50": "mAP50", "map50_95": "mAP50-95"}
# More would be unreadable.
MAX_ROWS = 60
MAX_SERIES = 10
_MIN_LOG_SCALE_RATIO = 10
_DECIMALS = 4
_NUMBER_PATTERN = re.compile(r"-?\d+\.?\d*(e-?\d+)?")
_FIGURE_WIDTH_IN = 10
_DPI = 110


class MetricSummary(NamedTuple):
    """A metric's mean over seeds, and its sample standard deviation if there are several."""

    mean: float
    std: float | None

    @classmethod
    def from_samples(cls, samples: Sequence[float]) -> MetricSummary:
        """Summarize at least one sample, rounded to four decimals."""
        std = round(statistics.stdev(samples), _DECIMALS) if len(samples) > 1 else None
        return cls(round(statistics.fmean(samples), _DECIMALS), std)


class ComparisonRow(NamedTuple):
    """The jobs of a sweep that share their `values` of the swept keys."""

    values: dict[str, str]
    finished_count: int
    failed_count: int
    paper_map50: float | None
    metrics: dict[str, MetricSummary]


def plot_comparison(rows: Sequence[ComparisonRow]) -> dict[str, bytes]:
    """Return PNG files by stem; none if no row has a mAP50."""
    scored_rows = [row for row in rows if "map50" in row.metrics]
    if not scored_rows:
        return {}
    from matplotlib import rc_context

    with rc_context({"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3}):
        figures = {"scores": _plot_rows(scored_rows[:MAX_ROWS])}
        for key in scored_rows[0].values:
            values = {row.values[key] for row in scored_rows}
            if len(values) > 1 and all(_NUMBER_PATTERN.fullmatch(value) for value in values):
                figures["by-" + re.sub(r"[^\w.]", "_", key)] = _plot_against_key(key, scored_rows)
        return {stem: _encode_figure(figure) for stem, figure in figures.items()}


def _format_label(row: ComparisonRow, excluded_key: str = "") -> str:
    items = [(key, value) for key, value in row.values.items() if key != excluded_key]
    return ", ".join(value if key == "row" else f"{key}={value}" for key, value in items)


def _create_figure(height_in: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure((_FIGURE_WIDTH_IN, height_in), layout="constrained")


def _get_means_and_errors(rows: Sequence[ComparisonRow], metric_name: str) -> tuple[list[float], list[float]]:
    metrics = [row.metrics[metric_name] for row in rows]
    return [metric.mean for metric in metrics], [metric.std or 0 for metric in metrics]


def _plot_rows(rows: Sequence[ComparisonRow]) -> Figure:
    figure = _create_figure(height_in=1.2 + 0.32 * len(rows))
    panels = figure.subplots(1, 2, sharey=True)
    row_indices = range(len(rows))
    for panel, (metric_name, title) in zip(panels, SCORE_TITLES.items(), strict=True):
        means, errors = _get_means_and_errors(rows, metric_name)
        panel.errorbar(means, row_indices, xerr=errors, fmt="o", label="this sweep")
        panel.set_xlabel(title)
    paper_points = [(row.paper_map50, index) for index, row in enumerate(rows) if row.paper_map50 is not None]
    if paper_points:
        panels[0].plot(*zip(*paper_points, strict=True), "x", label="the paper, on its own images")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    panels[0].set_yticks(row_indices, [_format_label(row) for row in rows])
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    return figure


def _plot_against_key(key: str, rows: Sequence[ComparisonRow]) -> Figure:
    figure = _create_figure(height_in=4)
    rows_by_series = defaultdict(list)
    for row in sorted(rows, key=lambda row: float(row.values[key])):
        rows_by_series[_format_label(row, excluded_key=key)].append(row)
    ticks = sorted({float(row.values[key]) for row in rows})
    x_scale = "log" if 0 < _MIN_LOG_SCALE_RATIO * ticks[0] < ticks[-1] else "linear"
    for panel, (metric_name, title) in zip(figure.subplots(1, 2), SCORE_TITLES.items(), strict=True):
        for label, series in list(rows_by_series.items())[:MAX_SERIES]:
            means, errors = _get_means_and_errors(series, metric_name)
            panel.errorbar([float(row.values[key]) for row in series], means, errors, fmt="o-", label=label)
        panel.set(xlabel=key, ylabel=title, xscale=x_scale)
        panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        panel.minorticks_off()
    if len(rows_by_series) > 1:
        figure.axes[0].legend()
    return figure


def _encode_figure(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_DPI, metadata={"Software": None})
    return buffer.getvalue()
