"""Rows to and from the archive's ``samples`` table."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from storage.archive import Archive
from storage.catalog import open_catalog
from storage.writing import END_OF_TIME, TIME_MS, read_file
from tunneling.cycles.message import INSTANT
from tunneling.rows import NO_TIME, Rows, join_rows


def samples_frame(blocks: Sequence[tuple[str, Rows]]) -> pl.DataFrame:
    """Blocks of rows, each with its machine's name, as one frame."""
    rows = join_rows([block for _, block in blocks])
    owner = np.repeat(np.arange(len(blocks)), [len(block) for _, block in blocks])
    time = pl.Series("time", rows.time_ms)
    if (untimed := rows.time_ms == NO_TIME).any():
        time = time.scatter(np.flatnonzero(untimed), None)
    columns = [
        pl.Series("id", rows.id),
        pl.Series("machine", [name for name, _ in blocks]).gather(owner),
        time.cast(INSTANT),
        *(
            pl.Series(*named, nan_to_null=True)
            for named in zip(rows.names, rows.values, strict=True)
        ),
        *(series.alias(name) for name, series in rows.text.items()),
    ]
    return pl.DataFrame(columns)


def read_samples(
    archive: Archive, machine: str, first_ms: int = NO_TIME, last_ms: int = END_OF_TIME
) -> Iterator[pl.DataFrame]:
    """A machine's samples in time order, a file at a time. Equal times are never split."""
    with open_catalog(archive.folder) as catalog:
        files = catalog.execute(
            "SELECT file, first_ms FROM spans WHERE of_table = 'samples' AND machine = ?"
            " AND last_ms >= ? AND first_ms <= ? ORDER BY first_ms, last_ms, file",
            (machine, first_ms, last_ms),
        ).fetchall()
    wanted = (pl.col("machine") == machine) & TIME_MS.is_between(first_ms, last_ms)
    carried = pl.DataFrame()
    for place, (name, _) in enumerate(files):
        frame = read_file(archive.folder / "samples" / name).filter(wanted)
        if len(carried):
            frame = pl.concat([carried, frame], how="diagonal_relaxed")
        if not frame["time"].is_sorted():
            frame = frame.sort("time", maintain_order=True)
        next_ms = files[place + 1][1] if place + 1 < len(files) else END_OF_TIME
        settled = frame.select((next_ms > TIME_MS).sum()).item()
        frame, carried = frame[:settled], frame[settled:]
        if settled:
            yield frame


def rows_of(samples: pl.DataFrame) -> Rows:
    """Without the text, and without the columns that only other machines have."""
    lines = [
        series
        for series in samples.iter_columns()
        if series.dtype == pl.Float64 and series.null_count() < len(series)
    ]
    values = np.empty((len(lines), len(samples)))
    for line, series in zip(values, lines, strict=True):
        line[:] = series.to_numpy()
    return Rows(
        samples.select(TIME_MS).to_series().to_numpy(writable=True),
        samples["id"].to_numpy(writable=True),
        tuple(series.name for series in lines),
        values,
    )
