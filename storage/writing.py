"""Changes to the archive, within one transaction of its catalog. Files are never edited."""

import sqlite3
import time
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from storage.files import atomic_write
from tunneling.rows import NO_TIME

END_OF_TIME = 2**63 - 1
#: Rows without a time sort, and are looked up, as if at the dawn of time.
TIME_MS = pl.col("time").to_physical().fill_null(NO_TIME)
#: Each machine with its first time, last time and number of rows.
_Spans = Sequence[tuple[str, int, int, int]]


def files_spanning(
    catalog: sqlite3.Connection, table: str, machine: str | None, first_ms: int, last_ms: int
) -> list[str]:
    """The files with rows in that time, earliest first."""
    of_machine = "" if machine is None else "AND machine = :machine"
    found = catalog.execute(
        f"SELECT file FROM spans WHERE of_table = :table {of_machine} AND last_ms >= :first"
        " AND first_ms <= :last GROUP BY file ORDER BY min(first_ms), max(last_ms), file",
        {"table": table, "machine": machine, "first": first_ms, "last": last_ms},
    )
    return [name for (name,) in found]


def read_file(path: Path, columns: list[str] | None = None) -> pl.DataFrame:
    try:
        return pl.read_parquet(path, columns=columns, glob=False, hive_partitioning=False)
    except pl.exceptions.PolarsError as error:
        raise OSError(f"{path} is damaged: {error}") from error


def _spans(frame: pl.DataFrame) -> _Spans:
    spans = frame.group_by("machine").agg(first=TIME_MS.min(), last=TIME_MS.max(), rows=pl.len())
    return spans.rows()


class Writer:
    def __init__(self, folder: Path, catalog: sqlite3.Connection) -> None:
        self._folder, self._catalog = folder, catalog
        self._written: list[Path] = []
        self._changed: set[str] = set()
        self.retired: set[str] = set()

    def add(self, table: str, frame: pl.DataFrame) -> int:
        """Store the rows whose ids are new, and return how many those were."""
        if frame["id"].n_unique() < len(frame):
            frame = frame.unique(["machine", "id"], keep="first", maintain_order=True)
        spans = _spans(frame)
        for name in self._overlapping(table, spans):
            held = read_file(self._folder / table / name, ["machine", "id"])
            frame, spans = frame.join(held, ["machine", "id"], "anti", maintain_order="left"), []
        if len(frame):
            self.store(table, frame, spans)
            self._changed.add(table)
        return len(frame)

    def add_cycles(self, cycles: pl.DataFrame) -> None:
        """A cycle replaces a provisional one of its id. A closed cycle stays as it is."""
        cycles = cycles.sort(~pl.col("provisional"), maintain_order=True).unique(
            "id", keep="last", maintain_order=True
        )
        revised = pl.col("provisional") & pl.col("id").is_in(cycles["id"].implode())
        self._remove("cycles", self._overlapping("cycles", _spans(cycles)), revised)
        self.add("cycles", cycles)

    def remove(
        self, table: str, machine: str, first_ms: int, last_ms: int, where: pl.Expr | bool = True
    ) -> None:
        names = files_spanning(self._catalog, table, machine, first_ms, last_ms)
        doomed = (pl.col("machine") == machine) & TIME_MS.is_between(first_ms, last_ms) & where
        self._remove(table, names, doomed)

    def _remove(self, table: str, names: Iterable[str], doomed: pl.Expr) -> None:
        for name in names:
            path = self._folder / table / name
            is_doomed = read_file(path, list(set(doomed.meta.root_names()))).select(doomed)
            if is_doomed.to_series().any():
                self.retire(name)
                self._changed.add(table)
                if not is_doomed.to_series().all():
                    self.store(table, read_file(path).filter(~is_doomed.to_series()))

    def _overlapping(self, table: str, spans: _Spans) -> set[str]:
        """An id fixes its row's time, so no other files can hold these ids."""
        return {
            name
            for machine, first_ms, last_ms, _ in spans
            for name in files_spanning(self._catalog, table, machine, first_ms, last_ms)
        }

    def store(self, table: str, frame: pl.DataFrame, spans: _Spans = ()) -> None:
        """Write a file of rows that the table does not hold."""
        path = self._folder / table / f"{time.time_ns():x}-{uuid.uuid4().hex[:8]}.parquet"
        self._written.append(path)
        with atomic_write(path) as temporary:
            try:
                frame.write_parquet(temporary, compression="zstd", compression_level=1)
            except pl.exceptions.PolarsError as error:
                raise OSError(f"{path}: {error}") from error
        self._catalog.execute(
            "INSERT INTO files VALUES (?, ?, ?, NULL)", (path.name, table, len(frame) * frame.width)
        )
        self._catalog.executemany(
            "INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?)",
            ((path.name, table, *span) for span in spans or _spans(frame)),
        )

    def retire(self, name: str) -> None:
        """Take a file out of its table. It stays on disk a while, for readers that listed it."""
        self._catalog.execute("UPDATE files SET retired_at = ? WHERE name = ?", (time.time(), name))
        self._catalog.execute("DELETE FROM spans WHERE file = ?", (name,))
        self.retired.add(name)

    def note(self, kind: str, machine: str, content: bytes, time_ms: int = 0) -> None:
        sql = "INSERT OR REPLACE INTO notes VALUES (?, ?, ?, ?)"
        self._catalog.execute(sql, (kind, machine, time_ms, content))

    def drop_notes(self, kind: str, machine: str, from_ms: int = NO_TIME) -> None:
        sql = "DELETE FROM notes WHERE kind = ? AND machine = ? AND time_ms >= ?"
        self._catalog.execute(sql, (kind, machine, from_ms))

    def finish(self) -> None:
        self._catalog.executemany(
            "INSERT INTO revisions VALUES (?, 1) ON CONFLICT DO UPDATE SET revision = revision + 1",
            ((table,) for table in self._changed),
        )

    def abandon(self) -> None:
        for path in self._written:
            path.unlink(missing_ok=True)
