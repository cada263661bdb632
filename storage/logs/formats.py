"""JSON Lines, Parquet and workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import partial

import msgspec
import numpy as np
import polars as pl

from storage.logs import limits
from storage.logs.cells import Decimals, finite, raw_rows
from storage.logs.errors import DamagedFileError
from storage.logs.files import LogFile, check_whole
from storage.logs.header import Header, IsName, find_header, unique_tags
from storage.logs.lines import Cursor, TextFile
from tunneling.arrays import Floats, Ints
from tunneling.errors import BorewiseError
from tunneling.rows import RawRows

_Row = dict[str, float | str | bool | None]
_JSON = msgspec.json.Decoder(_Row | list[_Row])


def json_blocks(text: TextFile, cursor: Cursor, size: int, decimals: Decimals) -> Iterator[RawRows]:
    """A line is a flat object, or an array of them, as on the input topics."""
    # Python objects take several times the room of their text.
    for chunk in text.chunks(cursor, 0, 20_000, min(size, limits.BLOCK_BYTES // 6)):
        rows: list[_Row] = []
        lines: list[int] = []
        faults = {}
        for number, line in enumerate(chunk.data.split(b"\n"), chunk.first_line):
            line = line.strip().removesuffix(b",")
            if line in (b"", b"[", b"]"):
                continue
            try:
                # Python writes an empty cell as NaN, which is not JSON.
                record = _JSON.decode(re.sub(rb'": ?NaN', b'":null', line))
            except (ValueError, msgspec.DecodeError, RecursionError):
                faults[len(rows)], record = "not a flat JSON object on one line", {}
            rows += record if isinstance(record, list) else [record]
            lines += [number] * (len(rows) - len(lines))
        names = list(dict.fromkeys(name for row in rows for name in row))
        tags = unique_tags(names)
        step = limits.BLOCK_CELLS // (len(tags) + 1)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            numbers, cells = np.empty((len(tags), len(some))), {}
            for place, name in enumerate(names):
                column = [row.get(name) for row in some]
                if set(map(type, column)) <= {float, type(None)}:
                    numbers[place] = np.array(column, float)
                else:
                    words = [None if cell is None else str(cell) for cell in column]
                    cells[tags[place]] = pl.Series(words, dtype=pl.String)
                    numbers[place] = decimals.numbers(cells[tags[place]])[0]
            faulty = {at - start: why for at, why in faults.items() if 0 <= at - start < step}
            where = np.array(lines[start : start + step])
            yield raw_rows(tags, numbers, cells, text.file, where, faulty)


def parquet_blocks(file: LogFile, decimals: Decimals, size: int) -> Iterator[RawRows]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with file.open() if file.plain else io.BytesIO(file.whole()) as stream:
            table = pq.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
            tags = unique_tags(table.schema_arrow.names)
            if nested := [
                each.name for each in table.schema_arrow if pa.types.is_nested(each.type)
            ]:
                raise BorewiseError(f"The column {nested[0]!r} is nested. A cell holds one value.")
            start = 1
            rows = max(1, min(limits.BLOCK_CELLS, size // 6) // (len(tags) + 1))
            for batch in table.iter_batches(rows, use_threads=False):
                numbers, cells = np.empty((len(tags), len(batch))), {}
                for line, tag, array in zip(numbers, tags, batch.columns, strict=True):
                    column = pl.Series(array)
                    if column.dtype.is_numeric():
                        line[:] = column.cast(pl.Float64).to_numpy()
                    else:
                        timed = column.dtype.is_temporal()
                        cells[tag] = column.dt.to_string() if timed else column.cast(pl.String)
                        line[:] = np.nan if timed else decimals.numbers(cells[tag])[0]
                yield raw_rows(
                    tags, finite(numbers), cells, file, np.arange(len(batch)) + start, {}
                )
                start += len(batch)
    except pa.ArrowException as error:
        raise DamagedFileError(f"It is damaged or incomplete ({error}).") from error


def _check_workbook(data: bytes) -> None:
    """Before the reader sets aside room for every cell up to a sheet's last."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        check_whole(sum(part.file_size for part in book.infolist()))
        for name in book.namelist():
            if "worksheets/" not in name or not name.endswith(".xml"):
                continue
            cells = pl.Series([book.read(name).decode(errors="replace")])
            places = cells.str.extract_all(r'r="[A-Z]+\d+"[^>/]*>').explode().drop_nulls()
            rows = places.str.extract(r"(\d+)").cast(pl.Float64).to_numpy().max(initial=0)
            letters = places.str.extract("([A-Z]+)").unique()
            columns = max(
                (
                    sum((ord(c) - 64) * 26**at for at, c in enumerate(each[::-1]))
                    for each in letters
                ),
                default=0,
            )
            if rows * columns > limits.MOST_SHEET_CELLS:
                raise BorewiseError(
                    f"A sheet spans {rows:,.0f} rows and {columns:,} columns; the limit is "
                    f"{limits.MOST_SHEET_CELLS:,} cells. Save it as CSV."
                )


def sheets(file: LogFile) -> Iterator[tuple[str, pl.DataFrame, pl.DataFrame]]:
    """Each sheet's name, its cells as text, and those that are numbers, with all their digits."""
    import fastexcel

    data = file.whole()
    _check_workbook(data)
    try:
        book = fastexcel.read_excel(data)
        for name in book.sheet_names:
            load = partial(book.load_sheet, name, header_row=None, skip_rows=0)
            text = load(dtypes="string").to_polars()
            if text.width:
                exact = load(dtypes="float").to_polars()
                if any(column.str.contains(r"\d,\d").any() for column in text):
                    # Beside 1,5 the text 1.000 is a thousand. No text can be read as a boolean.
                    stored = load(dtypes="boolean").to_polars()
                    exact = exact.select(
                        pl.when(column.is_not_null()).then(pl.nth(place))
                        for place, column in enumerate(stored)
                    )
                yield name, text, exact
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise DamagedFileError(f"It is not a workbook that can be read ({cause}).") from error


def sheet_header(text: pl.DataFrame, is_name: IsName) -> Header | None:
    return find_header(text.head(limits.MOST_TITLE_ROWS + 30).fill_null("").rows(), is_name)


def sheet_rows(
    text: pl.DataFrame, exact: pl.DataFrame, header: Header, decimals: Decimals, file: str
) -> RawRows:
    tags, which = header.tags, slice(header.first, header.first + len(header.tags))
    columns = text[header.body :].get_columns()[which]
    numbers: Floats = exact[header.body :].to_numpy(order="fortran", writable=True).T[which]
    # A stored number has a point whatever the workbook's language. Text may have a comma.
    cells = pl.concat([column.rename("") for column in columns])
    numbers = np.ascontiguousarray(numbers)
    typed = cells.cast(pl.Float64, strict=False).is_null() | pl.Series(np.isnan(numbers.ravel()))
    numbers[typed.to_numpy().reshape(numbers.shape)] = decimals.numbers(cells.filter(typed))[0]
    lines: Ints = np.arange(header.body, len(text)) + 1
    return raw_rows(tags, finite(numbers), dict(zip(tags, columns, strict=True)), file, lines, {})
