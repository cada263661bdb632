"""The Parquet archive, read with in-memory DuckDB.

The files that the catalog lists hold each id once, so no query has duplicates to remove.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import polars as pl

from storage.catalog import open_catalog
from storage.writing import END_OF_TIME, Writer, files_spanning
from tunneling.errors import BorewiseError
from tunneling.rows import NO_TIME
from tunneling.tables import SCHEMAS

_RINGS = """
CREATE VIEW rings AS
SELECT machine, ring, count(*) AS cycles, min(start_time) AS start_time, max(end_time) AS end_time,
    first(chainage_m ORDER BY start_time) AS chainage_m,
    last(end_chainage_m ORDER BY start_time) AS end_chainage_m,
    sum(advance_mm) AS advance_mm, sum(duration_s) AS boring_s,
    weighted_avg(COLUMNS(['thrust_kn', 'torque_knm', 'speed_mm_min', 'rpm', 'penetration_mm_rev',
        'fpi', 'tpi', 'specific_energy_mj_m3']), coalesce(steady_s, 1))
FROM cycles WHERE ring IS NOT NULL GROUP BY machine, ring
"""


class Span(NamedTuple):
    """Times are None for a table without them."""

    first_ms: int | None
    last_ms: int | None
    rows: int


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def query(
        self,
        sql: str,
        params: Sequence[Any] | dict[str, Any] = (),
        machine: str | None = None,
        start_ms: int | None = None,
        end_ms: int | None = None,
    ) -> pl.DataFrame:
        """Run SQL. The tables hold only that machine, and those times (both ends included)."""
        with self.connect(sql, machine, start_ms, end_ms) as database:
            result = database.sql(sql, params=params or None)
            frame: pl.DataFrame = pl.DataFrame() if result is None else result.pl()
        return frame

    @contextmanager
    def connect(
        self,
        sql: str,
        machine: str | None = None,
        start_ms: int | None = None,
        end_ms: int | None = None,
    ) -> Iterator[duckdb.DuckDBPyConnection]:
        """A database with a view of each table that the SQL names, or of all if it names none."""
        named = set(re.findall(r"\w+", sql.lower())) & {*SCHEMAS, "rings"}
        if not named or "information_schema" in sql.lower():
            named = {*SCHEMAS, "rings"}
        tables = {"cycles" if name == "rings" else name for name in named}
        first_ms = NO_TIME if start_ms is None else start_ms
        last_ms = END_OF_TIME if end_ms is None else end_ms
        with open_catalog(self.folder) as catalog:
            files = {
                table: files_spanning(catalog, table, machine, first_ms, last_ms)
                for table in tables
            }
        try:
            with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
                database.execute("SET TimeZone = 'UTC'")
                for table, names in files.items():
                    view = self._relation(database, table, names)
                    if machine is not None:
                        mine = duckdb.ConstantExpression(machine)
                        view = view.filter(duckdb.ColumnExpression("machine") == mine)
                    for sign, time_ms in ((">=", start_ms), ("<=", end_ms)):
                        if time_ms is not None:
                            view = view.filter(f"time {sign} make_timestamptz({time_ms * 1000:d})")
                    view.create_view(table)
                if "rings" in named:
                    database.execute(_RINGS)
                yield database
        except duckdb.Error as error:
            raise BorewiseError(str(error)) from error

    def _relation(
        self, database: duckdb.DuckDBPyConnection, table: str, names: list[str]
    ) -> duckdb.DuckDBPyRelation:
        """The files, with null for any column of the table that none of them has."""
        kinds = {name: _sql_type(dtype) for name, dtype in SCHEMAS[table].items()}
        nulls = {name: f'NULL::{kind} AS "{name}"' for name, kind in kinds.items()}
        if not names:
            return database.sql(f"SELECT {', '.join(nulls.values())} WHERE false")
        # DuckDB takes each path as a pattern.
        folder = re.sub(r"[*?[]", r"[\g<0>]", str(self.folder / table))
        files = database.read_parquet(
            [f"{folder}/{name}" for name in names],
            union_by_name=table in ("samples", "track"),
            hive_partitioning=False,
        )
        absent = [null for name, null in nulls.items() if name not in files.columns]
        return files.project(", ".join(["*", *absent])) if absent else files

    def spans(self, table: str) -> dict[str, Span]:
        """What the table holds of each machine, from the catalog alone."""
        with open_catalog(self.folder) as catalog:
            found = catalog.execute(
                "SELECT machine, min(nullif(first_ms, ?1)), max(nullif(last_ms, ?1)), sum(rows)"
                " FROM spans WHERE of_table = ?2 GROUP BY machine",
                (NO_TIME, table),
            ).fetchall()
        return {machine: Span(*span) for machine, *span in found}

    def count(self, table: str, machine: str, first_ms: int = NO_TIME) -> int:
        """The machine's rows in the files that reach that time: an upper bound, for progress."""
        with open_catalog(self.folder) as catalog:
            sql = (
                "SELECT total(rows) FROM spans WHERE of_table = ? AND machine = ? AND last_ms >= ?"
            )
            return int(catalog.execute(sql, (table, machine, first_ms)).fetchone()[0])

    def start_of_newest(self, table: str, machine: str, count: int) -> int | None:
        """A ``start_ms`` that keeps the machine's newest so many rows, and spares older files."""
        with open_catalog(self.folder) as catalog:
            found: int | None = catalog.execute(
                "SELECT nullif(max(first_ms), ?) FROM (SELECT first_ms,"
                " sum(rows) OVER (ORDER BY first_ms DESC) AS newer FROM spans"
                " WHERE of_table = ? AND machine = ?) WHERE newer >= ?",
                (NO_TIME, table, machine, count),
            ).fetchone()[0]
        return found

    def revision(self, table: str) -> int:
        """Changes whenever the table's rows do."""
        with open_catalog(self.folder) as catalog:
            sql = "SELECT revision FROM revisions WHERE of_table = ?"
            return int((catalog.execute(sql, (table,)).fetchone() or (0,))[0])

    def notes(self, kind: str) -> dict[str, bytes]:
        """Each machine's note of that kind. Notes are stored in the same step as rows."""
        with open_catalog(self.folder) as catalog:
            sql = "SELECT machine, content FROM notes WHERE kind = ?"
            return dict(catalog.execute(sql, (kind,)).fetchall())

    def note_before(self, kind: str, machine: str, time_ms: int) -> tuple[int, bytes] | None:
        with open_catalog(self.folder) as catalog:
            found: tuple[int, bytes] | None = catalog.execute(
                "SELECT time_ms, content FROM notes WHERE kind = ? AND machine = ? AND time_ms < ?"
                " ORDER BY time_ms DESC LIMIT 1",
                (kind, machine, time_ms),
            ).fetchone()
        return found

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """All changes in the block become durable and visible together, or none does."""
        with open_catalog(self.folder, write=True) as catalog:
            writer = Writer(self.folder, catalog)
            try:
                yield writer
                writer.finish()
            except BaseException:
                writer.abandon()
                raise

    def add(self, table: str, frame: pl.DataFrame) -> int:
        """Store the rows whose ids are new, and return how many those were."""
        with self.writing() as writer:
            return writer.add(table, frame)


def _sql_type(dtype: Any) -> str:
    if isinstance(dtype, pl.List):
        return f"{_sql_type(dtype.inner)}[]"
    if dtype.is_numeric():
        return "BIGINT" if dtype.is_integer() else "DOUBLE"
    return "TIMESTAMPTZ" if dtype.is_temporal() else "BOOLEAN" if dtype == pl.Boolean else "VARCHAR"
