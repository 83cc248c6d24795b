"""The pattern that tubes are sorted into: the default one, or one that a user wrote in a spreadsheet."""

import csv
import re
from pathlib import Path

import numpy as np

from ...datasets.records import normalize_class_name
from ...errors import InputError
from ...runtime.settings import read_lines, suggest_choice
from ..pattern import RackPattern

MAX_FILE_BYTES = 1_000_000
DELIMITERS = ",;\t"
EMPTY_CELL_VALUES = ("", "-", "–", ".", "empty")
LIST_COLUMNS = {"hole", "type"}


def make_spaced_pattern(holes: np.ndarray, type_names: list[str]) -> RackPattern:
    """Fill every other hole of every other row, which leaves clearance for the fingers. The types alternate by column.

    `holes` (N, 2) are in the rack frame.
    """
    names = [
        None if row % 2 or column % 2 else type_names[column // 2 % len(type_names)]
        for row, column in RackPattern(holes, []).grid_indices
    ]
    return RackPattern(holes, names)


def read_pattern(path: Path, holes: np.ndarray, type_names: list[str]) -> RackPattern:
    """Read a pattern for the rack with `holes` (N, 2) from a CSV file.

    The file is a grid like the rack, with or without row letters and column numbers, or a list with the columns `hole`
    and `type`. Raises `InputError` if it does not fit the rack, names a type outside `type_names`, or names no tube.
    """
    rows = _read_rows(path)
    layout = RackPattern(holes, [])
    header_index = next((index for index, row in enumerate(rows) if set(map(str.casefold, row)) >= LIST_COLUMNS), None)
    cells = _parse_grid(rows, layout, path) if header_index is None else _parse_list(rows[header_index:], layout, path)
    names = [_parse_type(cells.get(label, ""), type_names, f"{path}, hole {label}") for label in layout.labels]
    if not any(names):
        raise InputError(f"{path} names no tube; write a type in at least one hole")
    return RackPattern(holes, names)


def _read_rows(path: Path) -> list[list[str]]:
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} must be a CSV file of at most 1 MB; check the path")
    read_lines(path)  # reports a wrong encoding; its lines are stripped of tabs, which are delimiters here
    text = path.read_text("utf-8-sig")
    lines = (line for line in text.splitlines() if line.strip(" "))
    try:
        rows = list(csv.reader(lines, delimiter=max(DELIMITERS, key=text.count)))
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file ({error}); save the spreadsheet as CSV") from None
    return [list(map(normalize_class_name, row)) for row in rows]


def _parse_type(cell: str, type_names: list[str], location: str) -> str | None:
    """Return the type that `cell` names in any letter case, or None for an empty hole."""
    cell = cell.removeprefix("'")  # spreadsheets mark text with it
    if cell in type_names:
        return cell
    if type_name := {name.casefold(): name for name in type_names}.get(cell.casefold()):
        return type_name
    if cell.casefold() in EMPTY_CELL_VALUES:
        return None
    raise InputError(f"{location}: there is no type {cell}; {suggest_choice(cell, type_names)}")


def _parse_list(rows: list[list[str]], layout: RackPattern, path: Path) -> dict[str, str]:
    """Return the `type` cell by hole label. The first of `rows` is the header."""
    header = [cell.casefold() for cell in rows[0]]
    cells = {}
    for row in filter(any, rows[1:]):
        values = dict(zip(header, row, strict=False))
        label = re.sub(r"(?<=[A-Z])[ 0]+", "", values.get("hole", "").upper())  # `a 01` is A1
        if label not in layout.labels or label in cells:
            raise InputError(f"{path}: `{label}` is listed twice, or is not a hole of the rack; correct that row")
        cells[label] = values.get("type", "")
    return cells


def _parse_grid(rows: list[list[str]], layout: RackPattern, path: Path) -> dict[str, str]:
    """Return the cell by hole label. If a row has the column numbers, only the cells below those count."""
    grid = layout.to_grid()
    column_count = len(grid[0])
    column_labels = [str(index + 1) for index in range(column_count)]
    header_index = next(
        (index for index, row in enumerate(rows) if list(filter(str.isdigit, row)) == column_labels), None
    )
    if header_index is not None:
        labelled_rows = [dict(zip(rows[header_index], row, strict=False)) for row in rows[header_index + 1 :]]
        rows = [[row.get(label, "") for label in column_labels] for row in labelled_rows]
    while len(rows) > len(grid) and not any(rows[-1]):
        rows = rows[:-1]
    if len(rows) != len(grid) or any(any(row[column_count:]) for row in rows):
        raise InputError(
            f"{path} has {len(rows)} rows of up to {max(map(len, rows), default=0)}, and the rack {len(grid)} of "
            f"{column_count}; mark an empty row with a -"
        )
    labels = layout.labels
    return {
        labels[hole_index]: cell
        for grid_row, row in zip(grid, rows, strict=True)
        for hole_index, cell in zip(grid_row, row, strict=False)
        if hole_index is not None
    }
