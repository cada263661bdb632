"""A query's result as CSV, streamed."""

from typing import BinaryIO

import polars as pl
import polars.selectors as cs

from storage.archive import Archive


def write_csv(archive: Archive, sql: str, out: BinaryIO) -> None:
    with archive.connect(sql) as database:
        result = database.sql(sql)
        if result is None:  # A statement with no result.
            return
        # CSV has no lists or intervals, so DuckDB spells those out.
        columns = ", ".join(
            f"#{place}::VARCHAR" if kind.id in _SPELLED_OUT else f"#{place}"
            for place, kind in enumerate(result.types, 1)
        )
        out.write(
            pl.DataFrame([result.columns], orient="row").write_csv(include_header=False).encode()
        )
        for batch in result.project(columns).to_arrow_reader(100_000):
            frame = pl.DataFrame(batch).with_columns(
                cs.datetime(time_zone="*").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
            )
            out.write(frame.write_csv(include_header=False).encode())


_SPELLED_OUT = (
    "list",
    "array",
    "struct",
    "map",
    "union",
    "interval",
    "blob",
    "time",
    "bit",
    "null",
)
