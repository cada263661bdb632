"""Recorded rows into the sensors topic, under the site's own tags."""

import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from kafka import KafkaProducer
from kafka.errors import KafkaError

from storage.archive import Archive
from storage.logs.importing import read_rows
from storage.logs.summary import Summary
from storage.progress import progress_bar
from storage.samples import read_samples, rows_of, samples_frame
from storage.writing import TIME_MS
from streams.connection import Connection
from streams.records import MOST_ROWS
from streams.topics import Topics
from tunneling.channels import CHANNELS, source_tag
from tunneling.cycles.summaries import drive_order
from tunneling.identity import REPEAT_TAG
from tunneling.rows import gathered
from tunneling.site import Machine

_RECORD_BYTES = 400_000
#: Rows that fall due within this long of each other travel in one record.
_PACE_STEP_S = 0.05


def tagged_rows(machine: Machine, samples: pl.DataFrame, repeats: Any = None) -> pl.Series:
    """Each sample as the JSON that gives the same sample again. Times go as epoch milliseconds."""
    source = samples.drop("id", "machine", "time", *CHANNELS, strict=False)
    numbers = {source_tag(each.name): each for each in source if each.dtype == pl.Float64}
    cells = {tag: each for tag, each in numbers.items() if each.null_count() < len(each)}
    if repeats is None and samples["time"].n_unique() < len(samples):
        same = samples.select("time", pl.col(each.name for each in cells.values()).cast(pl.Float32))
        repeats = same.select(pl.int_range(pl.len()).over(pl.all())).to_series()
    for text in source:
        if text.dtype == pl.String and text.null_count() < len(text):
            tag = text.name.removesuffix(" (text)")
            cells[tag] = text.fill_null(cells[tag].cast(pl.String)) if tag in cells else text
    if machine.time:
        cells = {machine.time.column: samples["time"].to_physical()} | cells
    if repeats is not None and repeats.sum():
        cells[REPEAT_TAG] = pl.Series(repeats)
    return pl.DataFrame(cells).to_struct().struct.json_encode()


class Replayer:
    """``speed`` is a multiple of the recorded pace; 0 is flat out."""

    def __init__(self, producer: Any, topics: Topics, machine: Machine, speed: float) -> None:
        self._producer, self._topics, self._machine, self._speed = producer, topics, machine, speed
        self._last_ms: int | None = None
        self._due_at = 0.0

    def send(self, samples: pl.DataFrame, repeats: Any = None) -> Iterator[int]:
        """Yields the rows of each record as it goes. All are safe in Kafka at the end."""
        rows = tagged_rows(self._machine, samples, repeats)
        due_at = self._schedule(samples.select(TIME_MS).to_series().to_numpy())
        most = int(np.clip(_RECORD_BYTES // rows.str.len_bytes().to_numpy().max(), 1, MOST_ROWS))
        name, sends, start = self._machine.name, [], 0
        while start < len(rows):
            time.sleep(max(due_at[start] - time.monotonic(), 0))
            until = max(time.monotonic(), due_at[start] + _PACE_STEP_S)
            stop = min(int(np.searchsorted(due_at, until, "right")), start + most)
            record = ",".join(rows[start:stop])
            sends.append(
                self._producer.send(
                    self._topics["sensors"],
                    key=name.encode(),
                    value=(record if stop == start + 1 else f"[{record}]").encode(),
                    partition=self._topics.partition("sensors", name),
                )
            )
            # Waiting on an older record bounds the memory, and stops at the first failure.
            if len(sends) > 16:
                sends.pop(0).get()
            yield stop - start
            start = stop
        for send in sends:
            send.get()

    def send_archive(self, archive: Archive, first_ms: int, last_ms: int) -> int:
        """Returns how many rows were sent."""
        machine, sent = self._machine, 0
        blocks: Iterable[pl.DataFrame] = read_samples(archive, machine.name, first_ms, last_ms)
        if machine.row_is != "sample" and (blocks := list(blocks)):
            table = pl.concat(blocks, how="diagonal_relaxed")
            blocks = [table[drive_order(machine, rows_of(table))]]
        with progress_bar("Sending", archive.count("samples", machine.name, first_ms)) as bar:
            for samples in blocks:
                for count in self.send(samples):
                    sent += count
                    bar.update(count)
        return sent

    def _schedule(self, times_ms: Any) -> Any:
        """When each row is due. Of a gap in the log, only the first minutes are waited for."""
        if not self._speed:
            return np.zeros(len(times_ms))
        if self._last_ms is None:
            self._last_ms, self._due_at = times_ms[0], time.monotonic()
        steps_s = np.diff(times_ms.astype(float), prepend=self._last_ms) / 1000
        due_at = self._due_at + steps_s.clip(0, self._machine.cycles.gap_s).cumsum() / self._speed
        self._last_ms, self._due_at = times_ms[-1], due_at[-1]
        return due_at


@contextmanager
def staged(paths: Sequence[Path], machine: Machine, summary: Summary) -> Iterator[Archive]:
    """The logs in a temporary archive, which orders their rows and holds each once."""
    with tempfile.TemporaryDirectory(prefix="borewise-") as folder:
        archive = Archive(Path(folder))
        for rows in gathered(each.rows for _, each in read_rows(paths, machine, summary)):
            archive.add("samples", samples_frame([(machine.name, rows)]))
        yield archive


@contextmanager
def producing(connection: Connection) -> Iterator[Any]:
    try:
        # One request at a time: a new topic can refuse the first and take the second.
        producer = KafkaProducer(
            **connection.options, acks="all", max_in_flight_requests_per_connection=1
        )
        try:
            yield producer
        finally:
            producer.close(timeout=5)
    except KafkaError as error:
        raise connection.failure(error) from error
