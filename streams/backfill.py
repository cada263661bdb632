"""Rows into the archive and through the pipeline, with no broker.

Rows are archived first. The pipeline then runs over the archive in time order, from the last saved
state before the earliest of them, so any order of imports gives the same cycles. A note stored with
the rows says from where that is still owed, which makes an import safe to kill.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from filelock import FileLock, Timeout

from storage.compaction import compact
from storage.drives import archived_rows
from storage.logs.importing import read_rows
from storage.logs.summary import Summary
from storage.progress import progress_bar
from storage.project import Project
from storage.samples import samples_frame
from storage.writing import END_OF_TIME, Writer
from streams.recomputing import OWED, Recomputation
from tunneling.errors import BorewiseError
from tunneling.rows import NO_TIME, Rows, gathered
from tunneling.site import Machine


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
            return self._take(blocks, live=False, replace=bool(others))

    def add(self, blocks: Iterable[Rows], live: bool) -> int:
        """Returns how many rows were new. ``live`` marks the advice on the newest as issued."""
        with self._alone():
            return self._take(blocks, live)

    def recompute_all(self) -> None:
        with self._alone():
            with self._archive.writing() as writer:
                writer.note(OWED, self._machine.name, b"%d" % NO_TIME)
            self._finish(None, live=False)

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

    def _take(self, blocks: Iterable[Rows], live: bool, replace: bool = False) -> int:
        added, run, may_go_straight = 0, None, self._machine.row_is == "sample"
        try:
            for rows in _read_ahead(gathered(blocks)):
                if may_go_straight and run is None:
                    run = self._start_at_end(live)
                if run and (rows.time_ms[0] < run.next_ms or (np.diff(rows.time_ms) < 0).any()):
                    run.store(finished=False)
                    run = None
                may_go_straight = run is not None
                owed_ms, frame = self._owed_from(), samples_frame([(self._machine.name, rows)])
                with self._archive.writing() as writer:
                    if replace:
                        self._remove(writer, rows)
                    added += writer.add("samples", frame)
                    self._owe(writer, rows, owed_ms)
                if run:
                    run.feed(rows)
        except BorewiseError:
            self._finish(run, live)
            raise
        self._finish(run, live)
        return added

    def _start_at_end(self, live: bool) -> Recomputation | None:
        """For rows that follow all those archived, which then need not be read back."""
        if self._owed_from() != END_OF_TIME:
            return None
        run = Recomputation(self._project, self._machine, self._settings, END_OF_TIME, live)
        return None if self._archive.count("samples", self._machine.name, run.next_ms) else run

    def _finish(self, run: Recomputation | None, live: bool) -> None:
        if run is None:
            if (owed_ms := self._owed_from()) == END_OF_TIME:
                return
            run = Recomputation(self._project, self._machine, self._settings, owed_ms, live)
            count = self._archive.count("samples", self._machine.name, run.next_ms)
            with progress_bar("Cutting cycles", count) as bar:
                for rows in _read_ahead(archived_rows(self._archive, self._machine, run.next_ms)):
                    run.feed(rows)
                    bar.update(len(rows))
        run.store(finished=True)
        compact(self._archive)

    def _owed_from(self) -> int:
        return int(self._archive.notes(OWED).get(self._machine.name, END_OF_TIME))

    def _owe(self, writer: Writer, rows: Rows, owed_ms: int) -> None:
        first_ms = int(rows.time_ms.min()) if self._machine.row_is == "sample" else NO_TIME
        writer.note(OWED, self._machine.name, b"%d" % min(owed_ms, first_ms))


def _read_ahead(blocks: Iterator[Rows]) -> Iterator[Rows]:
    """The same blocks, each made on a second thread while the one before is in use."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, blocks, None)
        while (rows := coming.result()) is not None:
            coming = reader.submit(next, blocks, None)
            yield rows
