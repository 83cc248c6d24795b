"""Compares the jobs of a sweep, in `table.csv`, and in `table.html` with plots."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..html.images import make_data_uri
from ..html.templates import render_page
from ..runtime.filesystem import OutputDirectory
from ..runtime.stage_cache import Result
from ..runtime.tables import encode_csv
from .plots import ComparisonRow, MetricSummary, plot_comparison

# The column title of each summary key that is compared.
ACCURACY_TITLES = {
    "map50": "mAP50",
    "map50_95": "mAP50-95",
    "mask_map50": "mask mAP50",
    "iou": "IoU",
    "hole_accuracy": "hole accuracy",
}
COST_TITLES = {
    "captures_per_class": "captures per class",
    "in_hand_seconds": "in-hand seconds",
    "rack_seconds": "rack seconds",
    "handovers": "handovers",
    "images": "images",
}


class JobOutcome(NamedTuple):
    """One job of a sweep."""

    name: str
    values: dict[str, str]
    """The overrides that distinguish it from the other jobs."""
    paper: float | None
    """The mAP50 that the paper reports for it."""
    summary: Result | None
    """None if it failed."""
    error: str


def write_comparison(output_directory: OutputDirectory, jobs: Sequence[JobOutcome]) -> Result:
    """Write the tables and plots, and return the sweep's summary.

    Jobs that differ only in their seed form one row, with the mean and standard deviation of each metric.
    """
    swept_keys = list(dict.fromkeys(key for job in jobs for key in job.values if key != "seed"))
    jobs_by_values = defaultdict(list)
    for job in jobs:
        jobs_by_values[tuple(job.values.get(key, "") for key in swept_keys)].append(job)
    rows = [
        _aggregate_jobs(dict(zip(swept_keys, values, strict=True)), group) for values, group in jobs_by_values.items()
    ]
    metric_names = list(dict.fromkeys(name for row in rows for name in row.metrics))
    plots = plot_comparison(rows)
    for name, png in plots.items():
        output_directory.write_file(f"{name}.png", png)
    page = render_page(
        "comparison.html.j2",
        swept_keys=swept_keys,
        rows=rows,
        metric_titles={name: _get_metric_title(name) for name in metric_names},
        has_paper_scores=any(row.paper_map50 is not None for row in rows),
        failed_jobs=[job for job in jobs if job.summary is None],
        scored_on=sorted({(job.summary or {}).get("scored_on", "") for job in jobs} - {""}),
        plot_uris=[make_data_uri(png, "image/png") for png in plots.values()],
    )
    return {
        "jobs": len(jobs),
        "failed": sum(row.failed_count for row in rows),
        "table": str(output_directory.write_file("table.csv", _encode_table(swept_keys, metric_names, rows))),
        "report": str(output_directory.write_file("table.html", page)),
    }


def _get_metric_title(name: str) -> str:
    return (ACCURACY_TITLES | COST_TITLES).get(name, name.replace("ap50 ", "AP50 ", 1))


def _aggregate_jobs(values: dict[str, str], jobs: list[JobOutcome]) -> ComparisonRow:
    summaries = [job.summary for job in jobs if job.summary is not None]
    samples_by_metric = defaultdict(list)
    for summary in summaries:
        for name, value in _extract_metrics(summary).items():
            samples_by_metric[name].append(value)
    return ComparisonRow(
        values=values,
        finished_count=len(summaries),
        failed_count=len(jobs) - len(summaries),
        paper_map50=jobs[0].paper,
        metrics={name: MetricSummary.from_samples(samples) for name, samples in samples_by_metric.items()},
    )


def _extract_metrics(summary: Result) -> dict[str, float]:
    """Return a job's metrics by column name, in column order."""
    rendered_scores = summary.get("rendered", {})
    return {
        **{name: summary[name] for name in ACCURACY_TITLES if name in summary},
        **{f"ap50 {class_name}": ap50 for class_name, ap50 in summary.get("ap50", {}).items()},
        **{f"map50 {kind}": scores["map50"] for kind, scores in rendered_scores.items() if "map50" in scores},
        **{name: summary[name] for name in COST_TITLES if name in summary},
        "seconds": sum(summary["seconds"].values()),
    }


def _encode_table(swept_keys: list[str], metric_names: list[str], rows: list[ComparisonRow]) -> bytes:
    metric_columns = [column for name in metric_names for column in (name, f"{name}_sd")]
    table: list[list[Any]] = [[*swept_keys, "jobs", "failed", "paper_map50", *metric_columns]]
    for row in rows:
        metric_cells = [cell for name in metric_names for cell in row.metrics.get(name, (None, None))]
        table.append([*row.values.values(), row.finished_count, row.failed_count, row.paper_map50, *metric_cells])
    return encode_csv(table)
