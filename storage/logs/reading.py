"""Logs as blocks of rows under the site's own tag names."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from storage.logs import formats, limits
from storage.logs.cells import Decimals
from storage.logs.delimited import Delimited
from storage.logs.files import JSON_LINES, PARQUET, WORKBOOKS, LogFile, blaming, find_files
from storage.logs.header import IsName, is_one_of
from storage.logs.lines import Cursor, TextFile
from storage.progress import progress_bar
from tunneling.rows import RawRows
from tunneling.site import FileSettings, Machine

Paths = Iterable[Path | str] | Path | str


class LogReader:
    """One file. Each call of ``blocks`` reads it from the start, or from a cursor."""

    def __init__(
        self, file: LogFile, is_name: IsName, settings: FileSettings, growing: bool = False
    ) -> None:
        self.file = file
        #: From a row of units under the header, once a block has been read.
        self.units: dict[str, str] = {}
        self._is_name, self._settings, self._growing = is_name, settings, growing
        self._delimited: Delimited | None = None

    @classmethod
    def of(cls, file: LogFile, machine: Machine, growing: bool = False) -> "LogReader":
        names = (*machine.columns, *(machine.time.columns if machine.time else ()))
        return cls(file, is_one_of(names), machine.files, growing)

    def blocks(
        self, cursor: Cursor | None = None, size: int = limits.BLOCK_BYTES
    ) -> Iterator[RawRows]:
        with blaming(self.file):
            yield from filter(len, self._blocks(cursor or Cursor(), size))

    def _blocks(self, cursor: Cursor, size: int) -> Iterator[RawRows]:
        decimals = Decimals(self._settings.decimal)
        if self.file.suffix in PARQUET:
            yield from formats.parquet_blocks(self.file, decimals, size)
        elif self.file.suffix in WORKBOOKS:
            yield from _workbook(self)
        elif self._delimited:
            yield from self._delimited.blocks(cursor, size)
        else:
            text = TextFile(self.file, self._is_name, self._settings.encoding, self._growing)
            if self.file.suffix in JSON_LINES or text.head.startswith('{"'):
                yield from formats.json_blocks(text, cursor, size, decimals)
            else:
                self._delimited = Delimited(text, self._is_name, self._settings.decimal)
                self.units = self._delimited.header.units
                yield from self._delimited.blocks(cursor, size)

    def sheets(self) -> Iterator[RawRows]:
        """Those with the log's header, such as one a day, and not the notes beside them."""
        decimals = Decimals(self._settings.decimal)
        sheets = [
            (name, text, exact, header)
            for name, text, exact in formats.sheets(self.file)
            if (header := formats.sheet_header(text, self._is_name))
        ]
        most = max((header.known for *_, header in sheets), default=0)
        for name, text, exact, header in sheets:
            if 2 * header.known > most or not most:
                self.units = header.units
                where = f"{self.file}, sheet {name}" if len(sheets) > 1 else str(self.file)
                yield formats.sheet_rows(text, exact, header, decimals, where)


@lru_cache(maxsize=1)
def _workbook(reader: LogReader) -> list[RawRows]:
    """The last one is kept, since a workbook is parsed whole even for a look at its head."""
    return list(reader.sheets())


def reading_bar(files: Iterable[LogFile]) -> Any:
    return progress_bar("Reading", sum(file.unzipped_bytes for file in files), "B")


def with_progress(reader: LogReader, bar: Any) -> Iterator[RawRows]:
    cursor, shown, size = Cursor(), 0, reader.file.unzipped_bytes
    for raw in reader.blocks(cursor):
        yield raw
        done = 0 if reader.file.gzipped else cursor.offset
        bar.update(done - shown)
        shown = done
    bar.update(size - shown)


def read_logs(paths: Paths, machine: Machine) -> Iterator[RawRows]:
    """Files and folders as written, in the order of their names. See also ``read_rows``."""
    files = find_files(paths)
    with reading_bar(files) as bar:
        for file in files:
            yield from with_progress(LogReader.of(file, machine), bar)
