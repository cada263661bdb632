"""Rows and outputs on their way into the archive."""

import time

import msgspec
import polars as pl

from storage.archive import Archive
from storage.health import Feed
from storage.samples import samples_frame
from storage.writing import Writer
from tunneling.advice import Columns
from tunneling.cycles.tracker import Tracker
from tunneling.pipeline import Outputs
from tunneling.rows import Rows
from tunneling.tables import PUBLISHED
from tunneling.ticks import PHASE_NAMES


def feed_of(tracker: Tracker, received_at: float) -> Feed:
    phase = PHASE_NAMES[tracker.phase]
    return Feed(received_at, tracker.now_ms, phase, tracker.period_s, time.time())


def store_outputs(writer: Writer, frames: dict[str, pl.DataFrame], feeds: dict[str, Feed]) -> None:
    for table, frame in frames.items():
        if table == "cycles":
            writer.add_cycles(frame)
        else:
            writer.add(table, frame)
    for machine, feed in feeds.items():
        writer.note("feed", machine, msgspec.json.encode(feed))


class Unarchived:
    """What a worker has made since it last wrote to the archive."""

    def __init__(self) -> None:
        self.samples: list[tuple[str, Rows]] = []
        self.cells = 0
        self.outputs = Outputs()
        #: How many of each table's blocks have been handed out for publishing.
        self._published = dict.fromkeys(PUBLISHED, 0)
        self.feeds: dict[str, Feed] = {}

    def add_samples(self, machine: str, rows: Rows) -> None:
        self.samples.append((machine, rows))
        self.cells += rows.values.size

    def take_unpublished(self) -> dict[str, list[Columns]]:
        unpublished = {}
        for table, count in self._published.items():
            if blocks := self.outputs.blocks.get(table, [])[count:]:
                unpublished[table], self._published[table] = blocks, count + len(blocks)
        return unpublished

    def __bool__(self) -> bool:
        return bool(self.samples or self.outputs.blocks or self.feeds)

    def store(self, archive: Archive) -> None:
        """Durable on return. Storing the same again changes nothing."""
        frames = self.outputs.frames()
        if self.samples:
            frames["samples"] = samples_frame(self.samples)
        with archive.writing() as writer:
            store_outputs(writer, frames, self.feeds)
