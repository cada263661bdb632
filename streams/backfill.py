"""Rows into the archive and through the pipeline, with no broker.

Rows are archived first. The pipeline then runs over the archive in time order, from the last saved
state before the earliest of them, so any order of imports gives the same cycles. A note stored with
the rows says from where that is still owed, which makes an import safe to kill.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import polars as pl
from filelock import FileLock, Timeout

from storage.compaction import compact
from storage.drives import archived_rows
from storage.logs.importing import read_rows
from storage.logs.summary import Summary
from storage.mapping_store import load_mapping
from storage.progress import progress_bar
from storage.project import Project
from storage.samples import samples_frame
from storage.writing import END_OF_TIME, TIME_MS, Writer
from streams.archiver import feed_of, store_outputs
from streams.checkpoints import seal, unseal
from tunneling.errors import BorewiseError
from tunneling.model import TASKS
from tunneling.pipeline import Outputs, Pipeline
from tunneling.rows import NO_TIME, Rows, gathered
from tunneling.site import Machine

#: One saved state is kept for each stretch of machine time this long.
_STATE_EVERY_MS = 6 * 3_600_000
_ISSUED = {*TASKS, "alerts"}


class Backfill:
    def __init__(self, project: Project, machine: Machine) -> None:
        self._project, self._archive, self._machine = project, project.archive, machine
        self._settings = project.store_machine(machine)

    def import_logs(self, paths: Sequence[Path], summary: Summary) -> int:
        """Returns how many rows were new. What was archived before an error is processed."""
        with self._alone():
            others = self._other_conversions()
            for other in others:
                if (other.time, other.time_zone) != (self._machine.time, self._machine.time_zone):
                    self._withdraw(paths, other)
            blocks = (converted.rows for _, converted in read_rows(paths, self._machine, summary))
            try:
                added = self._store(blocks, replace=bool(others))
            except BorewiseError:
                self._recompute(live=False)
                raise
            self._recompute(live=False)
            return added

    def add(self, blocks: Iterable[Rows], live: bool) -> int:
        """Returns how many rows were new. ``live`` marks the advice on the newest as issued."""
        with self._alone():
            added = self._store(blocks, replace=False)
            self._recompute(live)
            return added

    def recompute_all(self) -> None:
        with self._alone():
            with self._archive.writing() as writer:
                writer.note("owed from", self._machine.name, b"%d" % NO_TIME)
            self._recompute(live=False)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        lock = FileLock(self._project.folder / "import.lock")
        with progress_bar("Waiting for another import", None, "s") as bar:
            while not lock.is_locked:
                try:
                    lock.acquire(timeout=1)
                except Timeout:
                    bar.update()
        try:
            yield
        finally:
            lock.release()

    def _other_conversions(self) -> list[Machine]:
        """The settings of earlier imports, where those would read a log differently."""
        used = self._archive.notes("imported with").get(self._machine.name, b"").decode().split()
        machines = {
            msgspec.json.encode((each.time, each.time_zone, each.channels)): (version, each)
            for version in (*used, self._settings)
            for each in [self._project.stored_machine(version)]
        }
        with self._archive.writing() as writer:
            versions = " ".join(version for version, _ in machines.values())
            writer.note("imported with", self._machine.name, versions.encode())
        return [each for version, each in machines.values() if version != self._settings]

    def _withdraw(self, paths: Sequence[Path], former: Machine) -> None:
        """Take out these logs' rows where they stand under another time zone or date format."""
        # Logs that the former settings cannot read were never imported with them.
        with suppress(BorewiseError):
            for _, converted in read_rows(paths, former):
                if len(converted.rows):
                    owed_ms = self._owed_from()
                    with self._archive.writing() as writer:
                        self._remove(writer, converted.rows)
                        self._owe(writer, converted.rows, owed_ms)

    def _remove(self, writer: Writer, rows: Rows) -> None:
        same = pl.col("id").is_in(pl.Series(rows.id).implode())
        span = int(rows.time_ms.min()), int(rows.time_ms.max())
        writer.remove("samples", self._machine.name, *span, same)

    def _store(self, blocks: Iterable[Rows], replace: bool) -> int:
        added, owed_ms = 0, self._owed_from()
        for rows in gathered(blocks):
            frame = samples_frame([(self._machine.name, rows)])
            with self._archive.writing() as writer:
                if replace:
                    self._remove(writer, rows)
                added += writer.add("samples", frame)
                owed_ms = self._owe(writer, rows, owed_ms)
        return added

    def _owed_from(self) -> int:
        return int(self._archive.notes("owed from").get(self._machine.name, END_OF_TIME))

    def _owe(self, writer: Writer, rows: Rows, owed_ms: int) -> int:
        is_log = self._machine.row_is == "sample"
        owed_ms = min(owed_ms, int(rows.time_ms.min()) if is_log else NO_TIME)
        writer.note("owed from", self._machine.name, b"%d" % owed_ms)
        return owed_ms

    def _recompute(self, live: bool) -> None:
        name, archive = self._machine.name, self._archive
        if (owed_ms := self._owed_from()) == END_OF_TIME:
            return
        pipeline, first_ms = self._resume(owed_ms)
        tracked = archive.spans("track").get(name)
        is_new = TIME_MS.gt(tracked.last_ms or NO_TIME) if tracked else pl.lit(True)
        # The old outputs go in the same step as the first new ones come, so that pages never blink.
        stale = [(first_ms, pipeline.tracker.now_ms, pipeline.tracker.open_since_ms)]

        @contextmanager
        def storing(outputs: Outputs) -> Iterator[Writer]:
            frames = outputs.frames()
            for table in frames.keys() & _ISSUED if live else ():
                frames[table] = frames[table].with_columns(live=is_new)
            with archive.writing() as writer:
                if stale:
                    self._clear(writer, *stale.pop())
                store_outputs(writer, frames, {name: feed_of(pipeline.tracker, time.time())})
                yield writer

        with progress_bar("Cutting cycles", archive.count("samples", name, first_ms)) as bar:
            for rows in archived_rows(archive, self._machine, first_ms):
                with storing(pipeline.feed(rows)) as writer:
                    if self._machine.row_is == "sample":
                        last_ms = int(rows.time_ms[-1])
                        writer.drop_notes("state", name, last_ms - last_ms % _STATE_EVERY_MS)
                        writer.note("state", name, seal((self._settings, pipeline.save())), last_ms)
                        writer.note("owed from", name, b"%d" % (last_ms + 1))
                bar.update(len(rows))
        with storing(pipeline.pause()) as writer:
            writer.drop_notes("owed from", name)
        compact(archive)

    def _resume(self, owed_ms: int) -> tuple[Pipeline, int]:
        """The pipeline as it stood last before that time, and the time of its next row."""
        machine = self._machine
        saved_ms, sealed = self._archive.note_before("state", machine.name, owed_ms) or (0, b"")
        settings, state = unseal(sealed) or (None, None)
        if settings != self._settings:
            saved_ms, state = NO_TIME - 1, None
        pipeline = Pipeline(machine, state)
        pipeline.configure(machine, self._project.served_models(machine))
        pipeline.set_mapping(load_mapping(self._archive, machine))
        return pipeline, saved_ms + 1

    def _clear(
        self, writer: Writer, first_ms: int, clock_ms: int | None, open_since_ms: int | None
    ) -> None:
        """Remove what is about to be computed again. Advice issued live stays as it was issued."""
        name, from_ms = self._machine.name, NO_TIME if clock_ms is None else clock_ms + 1
        writer.drop_notes("state", name, first_ms)
        writer.remove("cycles", name, open_since_ms or from_ms, END_OF_TIME)
        writer.remove("track", name, from_ms, END_OF_TIME)
        for table in _ISSUED:
            writer.remove(table, name, from_ms, END_OF_TIME, ~pl.col("live"))
