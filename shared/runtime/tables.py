"""Parsing users' numeric tables, such as CSV files from spreadsheets and teach pendants, and encoding CSV files."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path

import numpy as np

from ..errors import InputError
from .settings import MM, read_lines
from .units import METRES_PER_UNIT

MAX_TABLE_BYTES = 10_000_000
MAX_HEADING_LINES = 100
MAX_HEADING_LENGTH = 100
MAX_POSITION_M = 10  # a larger coordinate is taken to be in millimetres
UNIT_PATTERNS = {
    "mm": "mm|millimet(er|re)s?",
    "cm": "cm|centimet(er|re)s?",
    "m": "m|met(er|re)s?",
    "in": "in|inch(es)?",
    "deg": "deg|degrees?|°",
    "rad": "rad|radians?",
}
POSITION_HEADING = re.compile(r"(?:.*_)?(?:t|p|pos|trans)?([xyz])(?:_.*)?")
NUMBER_PATTERN = re.compile(r"[-+]?\.?\d[\d.eE+-]*")
NumberedLines = list[tuple[int, str]]


@dataclass(frozen=True)
class TableColumn:
    """A column's `values` (N,), and the key of `UNIT_PATTERNS` that its heading contains, if any."""

    values: np.ndarray
    unit: str | None


def check_table_file(path: Path) -> None:
    """Raise `InputError` unless `path` is a file of at most `MAX_TABLE_BYTES`."""
    if not path.is_file() or path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} must be a file of at most {MAX_TABLE_BYTES // 10**6} MB; check the path")


def read_table_lines(path: Path) -> NumberedLines:
    """Return the non-blank lines of `path` with their line numbers, and without trailing comments.

    In a line delimited by semicolons or tabs, decimal commas become points.
    """
    check_table_file(path)
    lines = [
        (line_number, re.sub(r"(?<=.)#(\s.*)?$", "", line).replace("−", "-")) for line_number, line in read_lines(path)
    ]
    return [(line_number, _convert_decimal_commas(line.rstrip())) for line_number, line in lines]


def _convert_decimal_commas(line: str) -> str:
    cells = re.split(r"([;\t])", line)
    if len(cells) == 1 or any(re.fullmatch(r'[\s"]*[-+]?\d*\.\d+[\s"]*', cell) for cell in cells):
        return line
    return "".join(re.sub(r'^([\s"]*[-+]?\d+),(\d+(?:[eE][-+]?\d+)?[\s"]*)$', r"\1.\2", cell) for cell in cells)


def parse_rows(path: Path, lines: NumberedLines, widths: tuple[int, ...]) -> np.ndarray:
    """Parse `lines` from `path` into an array (N, W), with values separated by spaces, commas or semicolons.

    Raises `InputError`, naming the line, unless every row has the same width W and that is one of `widths`.
    """
    rows = []
    for line_number, line in _select_data_lines(path, lines):
        rows.append(_parse_row(path, line_number, line, _split_tokens(line), (len(rows[0]),) if rows else widths))
    return np.array(rows)


def _select_data_lines(path: Path, lines: NumberedLines) -> NumberedLines:
    """Drop comments, empty rows, and leading titles that contain no number."""
    content = (
        (line_number, line) for line_number, line in lines if _split_tokens(line) and not re.match(r"#(\s|$)", line)
    )
    if data_lines := list(
        dropwhile(lambda entry: not any(map(NUMBER_PATTERN.match, _split_tokens(entry[1]))), content)
    ):
        return data_lines
    raise InputError(f"{path} holds no numbers")


def _split_tokens(line: str) -> list[str]:
    return re.findall(r"[^\s,;\"\[\]]+", line)


def _parse_row(path: Path, line_number: int, line: str, tokens: list[str], widths: tuple[int, ...]) -> list[float]:
    try:
        row = [float(token) for token in tokens]
    except ValueError:
        raise InputError(f"{path}, line {line_number}: `{line:.60}` is not all numbers") from None
    if len(row) not in widths or not np.isfinite(row).all():
        hint = ", with a decimal point and no decimal comma" if len(row) > widths[0] and "," in line else ""
        raise InputError(f"{path}, line {line_number}: it must hold {' or '.join(map(str, widths))} numbers{hint}")
    return row


def identify_position_axis(heading: str) -> str | None:
    """Return the axis that a heading such as `x`, `tx` or `pose_position_x` names."""
    return match[1] if (match := POSITION_HEADING.fullmatch(heading)) else None


def parse_columns(
    path: Path, lines: NumberedLines, identify: Callable[[str], str | None], min_column_count: int = 3
) -> dict[str, TableColumn] | None:
    """Return the table's columns by key, or None if it has no header.

    The header is the last line before the data that names x, y and z, and at least `min_column_count` keys in all.
    `identify` maps a heading, in snake case and without its unit, to a key, or to None for a column to ignore.
    """
    leading_lines = takewhile(lambda entry: not _is_data_row(entry[1]), lines[:MAX_HEADING_LINES])
    for index, (_, line) in reversed(list(enumerate(leading_lines))):
        line = line.lstrip("#% ")
        delimiter = max(";\t,", key=line.count) if re.search("[;\t,]", line) else " "
        # Between spaces, a unit in brackets belongs to the word before it.
        titles = _split_cells(re.sub(r"(?<! ) +(?=[\[(])", "", line) if delimiter == " " else line, delimiter)
        headings = [_parse_heading(title[:MAX_HEADING_LENGTH]) for title in titles]
        indices_by_key = defaultdict(list)
        for column_index, (name, _) in enumerate(headings):
            if key := identify(name):
                indices_by_key[key].append(column_index)
        if indices_by_key.keys() >= set("xyz") and len(indices_by_key) >= min_column_count:
            indices = {key: _choose_column(path, key, options, headings) for key, options in indices_by_key.items()}
            rows = _parse_cells(path, lines[index + 1 :], delimiter, list(indices.values()), len(titles))
            return {
                key: TableColumn(values, headings[indices[key]][1]) for key, values in zip(indices, rows.T, strict=True)
            }
    return None


def _is_data_row(line: str) -> bool:
    """Return whether `line` is a data row: at least three of its tokens, and at least half, are numbers."""
    tokens = _split_tokens(line)
    number_count = sum(bool(NUMBER_PATTERN.fullmatch(token)) for token in tokens)
    return not line.startswith("#") and number_count >= max(3, len(tokens) / 2)


def _split_cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # a cell over its size limit
        return [line]


def _parse_heading(title: str) -> tuple[str, str | None]:
    """Split a column's `title` into its name in snake case and its unit."""
    words = re.findall(r"[^\W_]+|°", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower())
    units = {word: unit for word in words[1:] for unit, pattern in UNIT_PATTERNS.items() if re.fullmatch(pattern, word)}
    # In "x in mm" and "x in base", "in" is a preposition.
    candidates = [unit for word, unit in units.items() if word != "in" or words[-1] == "in"]
    return "_".join(words[:1] + [word for word in words[1:] if word not in units]), next(reversed(candidates), None)


def _choose_column(path: Path, key: str, indices: list[int], headings: list[tuple[str, str | None]]) -> int:
    """Return the one of `indices` to use for `key`. A column called `x` takes precedence over `normal_x`."""
    candidates = [index for index in indices if headings[index][0] == key] or indices
    if len(candidates) > 1:
        names = " and ".join(headings[index][0] for index in candidates[:4])
        raise InputError(f"{path}: the columns {names} could each be {key}; delete or rename all but one")
    return candidates[0]


def _parse_cells(path: Path, lines: NumberedLines, delimiter: str, indices: list[int], title_count: int) -> np.ndarray:
    lines = _select_data_lines(path, lines)
    cell_rows = [_split_cells(line, delimiter) for _, line in lines]
    # Below a title such as "points x y z in metres", no row has a cell for the other words.
    if max(map(len, cell_rows)) <= len(indices):
        return parse_rows(path, lines, (len(indices),))
    rows = []
    for (line_number, line), cells in zip(lines, cell_rows, strict=True):
        if len(cells) <= max(indices) or any(cells[title_count:]):
            hint = "; use a decimal point and no decimal comma" if len(cells) > title_count and "," in line else ""
            raise InputError(
                f"{path}, line {line_number}: it has {len(cells)} cells, and the heading {title_count}{hint}"
            )
        rows.append(
            _parse_row(path, line_number, line, [cells[index].strip("[] ") for index in indices], (len(indices),))
        )
    return np.array(rows)


def convert_to_metres(positions: np.ndarray) -> np.ndarray:
    """Convert `positions` that are in metres or millimetres. A robot cell's size makes the unit unambiguous."""
    return positions * MM if np.abs(positions).max() > MAX_POSITION_M else positions


def get_positions(columns: dict[str, TableColumn]) -> np.ndarray:
    """Return the x, y and z `columns` as positions (N, 3) in metres. A unit in one heading applies to all."""
    axes = [columns[axis] for axis in "xyz"]
    positions = np.column_stack([column.values for column in axes])
    scales = [METRES_PER_UNIT.get(column.unit) for column in axes]  # type: ignore
    if (default_scale := next(filter(None, scales), None)) is None:
        return convert_to_metres(positions)
    return positions * [scale or default_scale for scale in scales]


def read_points(path: Path) -> np.ndarray:
    """Read points (N, 3) in metres, from three numbers per line or from the columns headed x, y and z."""
    lines = read_table_lines(path)
    columns = parse_columns(path, lines, identify_position_axis)
    return get_positions(columns) if columns else convert_to_metres(parse_rows(path, lines, (3,)))


def encode_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """Encode `rows` as a CSV file for spreadsheets, in UTF-8 and with formulas escaped."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [_escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode("utf-8-sig")  # without the byte order mark, Excel garbles accents


def _escape_formula(value: str) -> str:
    """Prefix an apostrophe to a `value` that a spreadsheet would evaluate as a formula."""
    is_number = value.removeprefix("-").replace(".", "", 1).isdigit()
    return f"'{value}" if value.lstrip().startswith(tuple("=+-@")) and not is_number else value
