"""One run of the pipeline over a machine's archived rows, from a saved state onward."""

import time

import polars as pl

from storage.mapping_store import load_mapping
from storage.project import Project
from storage.writing import END_OF_TIME, TIME_MS, Writer
from streams.archiver import feed_of, store_outputs
from streams.checkpoints import seal, unseal
from tunneling.model import TASKS
from tunneling.pipeline import Outputs, Pipeline
from tunneling.rows import NO_TIME, Rows
from tunneling.site import Machine

#: The note that says from what time a machine's outputs are still to be computed.
OWED = "owed from"
#: One saved state is kept for each stretch of machine time this long.
_STATE_EVERY_MS = 6 * 3_600_000
#: Outputs gather up to this many ticks, which makes files that need no merging.
_TICKS_A_FILE = 100_000
_ISSUED = {*TASKS, "alerts"}


class Recomputation:
    """Resumes last before ``owed_ms``. ``live`` marks advice on the newest rows as issued."""

    def __init__(
        self, project: Project, machine: Machine, settings: str, owed_ms: int, live: bool
    ) -> None:
        self._archive, self._machine, self._settings = project.archive, machine, settings
        saved_ms, sealed = self._archive.note_before("state", machine.name, owed_ms) or (0, b"")
        saved_settings, state = unseal(sealed) or (None, None)
        if saved_settings != settings:
            saved_ms, state = NO_TIME - 1, None
        #: It must be fed every archived row from this time on, in order.
        self.next_ms = saved_ms + 1
        self._pipeline = Pipeline(machine, state)
        self._pipeline.configure(machine, project.served_models(machine))
        self._pipeline.set_mapping(load_mapping(self._archive, machine))
        tracker = self._pipeline.tracker
        self._stale = [(self.next_ms, tracker.now_ms, tracker.open_since_ms)]
        self._outputs = Outputs()
        self._tracked_to_ms = self._last_ms("track")
        #: What a worker adds beyond this time, while this runs, is left alone. Ticks reach further
        #: than samples when a corrected time zone has moved those back.
        self._archived_to_ms = max(
            self._last_ms("samples"), self._tracked_to_ms + int(machine.cadence_s * 1000)
        )
        self._live = live

    def _last_ms(self, table: str) -> int:
        span = self._archive.spans(table).get(self._machine.name)
        return NO_TIME if span is None or span.last_ms is None else span.last_ms

    def feed(self, rows: Rows) -> None:
        self._outputs.extend(self._pipeline.feed(rows))
        self.next_ms = int(rows.time_ms[-1]) + 1
        ticks = sum(len(block["key"]) for block in self._outputs.blocks.get("track", ()))
        if ticks > _TICKS_A_FILE:
            self.store(finished=False)

    def store(self, finished: bool) -> None:
        """The outputs so far and the state after them, in one step."""
        name, pipeline = self._machine.name, self._pipeline
        if finished:
            self._outputs.extend(pipeline.pause())
        frames, self._outputs = self._outputs.frames(), Outputs()
        for table in frames.keys() & _ISSUED if self._live else ():
            frames[table] = frames[table].with_columns(live=TIME_MS.gt(self._tracked_to_ms))
        with self._archive.writing() as writer:
            if self._stale:  # Only now, so that pages never find their tables empty.
                self._clear(writer, *self._stale.pop())
            store_outputs(writer, frames, {name: feed_of(pipeline.tracker, time.time())})
            if self._machine.row_is == "sample" and self.next_ms != NO_TIME:
                last_ms = self.next_ms - 1
                writer.drop_notes("state", name, last_ms - last_ms % _STATE_EVERY_MS)
                writer.note("state", name, seal((self._settings, pipeline.save())), last_ms)
                writer.note(OWED, name, b"%d" % self.next_ms)
            if finished:
                writer.drop_notes(OWED, name)

    def _clear(
        self, writer: Writer, first_ms: int, clock_ms: int | None, open_since_ms: int | None
    ) -> None:
        """Remove what is being computed again. Advice issued live stays as it was issued."""
        name, from_ms = self._machine.name, NO_TIME if clock_ms is None else clock_ms + 1
        writer.drop_notes("state", name, first_ms)
        to_ms = self._archived_to_ms if self._machine.row_is == "sample" else END_OF_TIME
        ended = pl.col("end_time").to_physical().fill_null(NO_TIME) <= to_ms
        writer.remove("cycles", name, open_since_ms or from_ms, to_ms, ended)
        writer.remove("track", name, from_ms, to_ms)
        for table in _ISSUED:
            writer.remove(table, name, from_ms, to_ms, ~pl.col("live"))
