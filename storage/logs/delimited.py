"""CSV, TSV and other text with one row a line."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress, islice

import numpy as np
import polars as pl

from storage.logs import limits
from storage.logs.cells import Decimals, finite, raw_of_cells, raw_rows
from storage.logs.header import Header, IsName, find_header
from storage.logs.lines import Chunk, Cursor, TextFile
from tunneling.arrays import Ints
from tunneling.errors import BorewiseError
from tunneling.rows import RawRows

#: In order of preference: where a semicolon and a comma both fit, the comma marks decimals.
_SEPARATORS = "\t;|, "
_FEW_ROWS, _SAMPLE_ROWS = 10, limits.MOST_TITLE_ROWS + 30
_OVERLONG = "more fields than the header has"
csv.field_size_limit(max(csv.field_size_limit(), limits.MOST_LINE_BYTES))


def split_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the line on which it ends."""
    lines = (line.replace("\r", "") for line in io.StringIO(text, newline="\n"))
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, _join_dates(row) if separator == " " else row
    except csv.Error as error:
        raise BorewiseError("A quotation mark opens a cell that is never closed.") from error


def _join_dates(row: list[str]) -> list[str]:
    return re.sub(r"(\d+[-/.]\d+[-/.]\d+)\t(\d+:\d)", r"\1 \2", "\t".join(row)).split("\t")


def find_separator(text: str, is_name: IsName) -> str:
    """The one that yields most known names, and then the most rows of one width."""
    if stated := re.match(r'"?sep=([\t -~])"?\s*\n', text):
        return stated[1]

    def fit(separator: str) -> tuple[int, bool, int]:
        if separator not in text:
            return 0, False, 0
        rows = [row for _, row in islice(split_rows(text, separator), _SAMPLE_ROWS)]
        known = max(sum(map(is_name, set(row[: limits.MOST_COLUMNS]))) for row in rows)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        regular = max(widths.values(), default=0)
        return known, separator != " " and 2 * regular >= sum(map(bool, rows)), regular

    return max(_SEPARATORS, key=fit)


def _layout(head: str, is_name: IsName) -> tuple[str, Header, list[tuple[int, list[str]]]]:
    """The separator, the header and the first rows. Most files show them in a few lines."""
    for count in (_FEW_ROWS, _SAMPLE_ROWS):
        text = "\n".join(head.split("\n", count)[:count]) + "\n"
        separator = find_separator(text, is_name)
        sample = list(split_rows(text, separator))
        header = find_header([row for _, row in sample], is_name) or Header((), {}, 0, 0)
        if header.known >= 3 and header.body <= 2:
            break
    return separator, header, sample


class Delimited:
    def __init__(self, text: TextFile, is_name: IsName, decimal: str | None) -> None:
        self._text = text
        self._separator, self.header, sample = _layout(text.head, is_name)
        self._skip = sample[self.header.body - 1][0] if self.header.tags else 0
        if re.search(r"\r[^\r\n]", "\n".join(text.head.split("\n", self._skip)[: self._skip])):
            raise BorewiseError("Its lines end in different ways. Save it again in a text editor.")
        self.decimals = Decimals(decimal)
        rows = [row[self.header.first :] for _, row in sample[self.header.body :]]
        cells = list({cell for row in rows for cell in row} - {""})
        words = set(cells)
        with suppress(BorewiseError):  # The first block may yet show the decimal mark.
            numbers = self.decimals.numbers(pl.Series(cells, dtype=pl.String))[0]
            words = set(compress(cells, np.isnan(numbers)))
        #: The columns known to hold text. The rest are parsed straight into numbers.
        self._wordy = {
            tag
            for row in rows
            for tag, cell in zip(self.header.tags, row, strict=False)
            if cell in words
        }
        text.head = ""  # A folder may hold thousands of files.

    def blocks(self, cursor: Cursor, size: int) -> Iterator[RawRows]:
        if self.header.tags:
            most_lines = limits.BLOCK_CELLS // (len(self.header.tags) + 2)
            for chunk in self._text.chunks(cursor, self._skip, most_lines, size):
                yield from self._parse(chunk)

    def _parse(self, chunk: Chunk) -> Iterator[RawRows]:
        data, lines = chunk.data, np.arange(chunk.lines) + chunk.first_line
        if not data.endswith(b"\n"):  # The file's last line, which may be cut short.
            start = data.rfind(b"\n") + 1
            if data.count(b'"', start) % 2 == 0:
                last = data[start:].rstrip(b"\x1a").decode(errors="replace")
                rows = [row for _, row in split_rows(last, self._separator)]
                if rows and len(rows[0]) < self.header.first + len(self.header.tags):
                    if start:
                        yield from self._parse(Chunk(data[:start], lines[0], len(lines) - 1))
                    yield self._of_rows(rows, lines[-1:], True)
                    return
        raw = self._with_polars(data, lines) if self._separator != " " else None
        if raw is not None:
            yield raw
            return
        every = split_rows(data.decode(errors="replace"), self._separator)
        while some := list(islice(every, 300_000 // len(self.header.tags))):
            ends = np.array([end for end, _ in some]) + chunk.first_line - 1
            yield self._of_rows([row for _, row in some], ends, False)

    def _with_polars(self, data: bytes, lines: Ints) -> RawRows | None:
        """None where stray quotes or cells of several lines need the slower reader."""
        tags = self.header.tags
        quick = not self.decimals.commas
        frame = self._frame(data, self._wordy) if quick else None
        if frame is None:
            quick, frame = False, self._frame(data, set(tags))
        if frame is None or len(frame) != len(lines):
            return None
        *columns, extra = frame.get_columns()[self.header.first :]
        overlong = (extra.str.strip_chars() != "").arg_true() if extra.count() else ()
        faults = dict.fromkeys(overlong, _OVERLONG)
        if not quick:
            raw = raw_of_cells(tags, columns, self.decimals, self._text.file, lines, faults)
            self._wordy |= set(raw.text)
            return raw
        numbers = np.empty((len(tags), len(frame)))
        cells = {}
        for line, tag, column in zip(numbers, tags, columns, strict=True):
            if tag in self._wordy:
                cells[tag] = column
                line[:] = self.decimals.numbers(column)[0]
            else:
                line[:] = column.to_numpy()
        if self.decimals.commas:  # Shown only now, in a column of text.
            return self._with_polars(data, lines)
        return raw_rows(tags, finite(numbers), cells, self._text.file, lines, faults)

    def _frame(self, data: bytes, wordy: set[str]) -> pl.DataFrame | None:
        kinds = [pl.String if tag in wordy else pl.Float64 for tag in self.header.tags]
        kinds = [pl.String] * self.header.first + kinds + [pl.String]
        try:
            return pl.read_csv(
                data,
                has_header=False,
                separator=self._separator,
                schema={str(place): kind for place, kind in enumerate(kinds)},
                encoding="utf8-lossy",
                truncate_ragged_lines=True,
                missing_columns="insert",
                extra_columns="ignore",
            )
        except pl.exceptions.PolarsError:
            return None

    def _of_rows(self, rows: list[list[str]], lines: Ints, cut: bool) -> RawRows:
        tags, first = self.header.tags, self.header.first
        end = first + len(tags)
        faults = {place: _OVERLONG for place, row in enumerate(rows) if "".join(row[end:]).strip()}
        for line, row in zip(lines, rows, strict=True):
            if "\n" in "".join(row) and any(cell.count(self._separator) >= end - 1 for cell in row):
                raise BorewiseError(
                    f"Before line {line}, a quotation mark opens a cell that takes in whole rows. "
                    "Remove it."
                )
        if cut and "".join(rows[0]).strip():
            faults[0] = "the last line is cut short"
        columns = zip(*((row + [""] * end)[first:end] for row in rows), strict=True)
        cells = [pl.Series(values=column, dtype=pl.String).replace("", None) for column in columns]
        return raw_of_cells(tags, cells, self.decimals, self._text.file, lines, faults)
