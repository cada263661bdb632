"""Small sheets, such as a geologist's mapping or a list of coordinates, as text cells."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from storage.logs import formats, limits
from storage.logs.cells import Decimals
from storage.logs.delimited import find_separator, split_rows
from storage.logs.files import WORKBOOKS, LogFile, blaming, files_in
from storage.logs.header import IsName, find_header, no_name, unique_tags
from storage.logs.text import decode
from tunneling.arrays import Floats
from tunneling.errors import BorewiseError

MOST_BYTES = 20_000_000
Grid = list[list[str]]


@dataclass(frozen=True)
class Table:
    #: Stripped text under unique names; null where a cell is empty. Empty rows are left out.
    cells: pl.DataFrame
    #: Each row's line in the file, counted from 1.
    lines: list[int]
    #: From a row of units under the names.
    units: dict[str, str]


def read_cells(path: Path | str, is_name: IsName = no_name) -> list[Grid]:
    """Every row of each sheet, titles and all. A workbook's dates come as ISO 8601."""
    with blaming(path):
        return [grid for file in files_in(Path(path)) for grid in _grids(file, is_name)]


def _grids(file: LogFile, is_name: IsName) -> list[Grid]:
    if file.suffix in WORKBOOKS:
        sheets = [_unmistakable(text, exact).rows() for _, text, exact in formats.sheets(file)]
        return [[[cell.strip() for cell in row] for row in rows] for rows in sheets]
    with file.open() as stream:
        data = stream.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise BorewiseError(f"A table may have at most {MOST_BYTES // 10**6} MB.")
    text = decode(data, is_name)
    rows = [row for _, row in split_rows(text, find_separator(text, is_name))]
    width = len(unique_tags([""] * max(map(len, rows), default=0)))
    if width * len(rows) > limits.MOST_SHEET_CELLS:
        raise BorewiseError(f"A table may have at most {limits.MOST_SHEET_CELLS:,} cells.")
    return [[[cell.strip() for cell in row] + [""] * (width - len(row)) for row in rows]]


def _unmistakable(text: pl.DataFrame, exact: pl.DataFrame) -> pl.DataFrame:
    """A stored 1.234 is spelled 1.2340, which no decimal comma beside it can make a thousand."""
    return text.select(
        pl.when(number.is_not_null())
        .then(cell.str.replace(r"^(-?\d{1,3}\.\d{3})$", "${1}0"))
        .otherwise(cell)
        .fill_null("")
        for cell, number in zip(text, exact, strict=True)
    )


def read_table(path: Path | str, is_name: IsName = no_name) -> Table:
    """The rows under the header with most names that ``is_name`` knows, on any sheet."""
    found = [
        (header, grid)
        for grid in read_cells(path, is_name)
        if (header := find_header(grid[: limits.MOST_TITLE_ROWS + 30], is_name))
    ]
    if not found:
        raise BorewiseError(f"{path}: It is empty.")
    header, grid = max(found, key=lambda each: each[0].known)
    names = grid[header.body - 1]
    rows = {
        line: [cell or None for cell in row[header.first :][: len(header.tags)]]
        for line, row in enumerate(grid[header.body :], header.body + 1)
        if any(row) and row != names
    }
    schema = dict.fromkeys(header.tags, pl.String)
    return Table(pl.DataFrame(list(rows.values()), schema, orient="row"), list(rows), header.units)


def read_numbers(*columns: pl.Series) -> Floats:
    """One line a column; NaN where a cell is no number. The columns share a decimal mark."""
    return Decimals().numbers(*(column.cast(pl.String) for column in columns))
