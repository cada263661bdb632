"""Logs to rows of channels, with all that only a whole file can settle."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from storage.convert import Converted, Plan, convert, plan_for
from storage.logs.checks import check_ranges, check_stated_units, doubts, wordy_columns
from storage.logs.errors import NotALogError
from storage.logs.files import blaming, find_files
from storage.logs.reading import LogReader, Paths, reading_bar, with_progress
from storage.logs.summary import Summary
from storage.progress import progress_bar
from storage.times import DAY_MS, OrderEvidence, UnclearDatesError, parts_of
from tunneling.arrays import Floats
from tunneling.errors import BorewiseError
from tunneling.identity import RepeatCounter, repeated
from tunneling.rows import NO_TIME, RawRows, Rows
from tunneling.site import DateOrder, Machine

#: Enough of a file to show its columns, its dates and when it starts.
_HEAD_BYTES = 64_000
#: How far to look for boring, to check the units before the first row is handed on.
_MOST_CHECKED_BLOCKS = 12
_HOUR_MS = 3_600_000


@dataclass
class FileState:
    """What one block of a file hands on to the next."""

    date_order: DateOrder | None = None
    after_ms: int | None = None
    counter: RepeatCounter = field(default_factory=RepeatCounter)


class LogImport:
    """One file, looked over: it has the machine's columns, and this is where it starts."""

    def __init__(
        self, reader: LogReader, machine: Machine, summary: Summary, settled: bool = False
    ) -> None:
        """``settled`` where an earlier look has found the order of its dates."""
        self.reader, self._machine, self._summary = reader, machine, summary
        #: Its first time, else ring or chainage.
        self.start = np.inf
        self.newest_first = False
        self.dates = OrderEvidence()
        head = next(reader.blocks(size=_HEAD_BYTES), None)
        with blaming(reader.file):
            if head is None:
                raise NotALogError("It has no rows.")
            plan = plan_for(machine, head.tags)
            self._check_columns(plan, head.tags)
            self._head = _excerpt(head, plan)
            stated = machine.time.date_order if machine.time else None
            self._weigh_dates([head])
            if not settled and not stated and self.dates.rows and len(self.dates.orders()) > 1:
                self._weigh_dates(reader.blocks())
            if stated and stated not in self.dates.orders():
                raise BorewiseError(
                    f"Dates such as {self.dates.example!r} do not fit the site file's "
                    f"time.date_order, {stated!r}."
                )

    def _check_columns(self, plan: Plan, tags: tuple[str, ...]) -> None:
        machine = self._machine
        has = f"Its columns are: {_listed(tags)}."
        if not tags:
            raise NotALogError("It is not JSON Lines, which has one flat object on each line.")
        if not len(plan.terms):
            raise NotALogError(
                f"It has none of the site file's columns ({_listed(machine.columns)}). {has}"
            )
        if machine.time and plan.time is None and machine.row_is == "sample":
            raise BorewiseError(f"It has no time column {machine.time.column!r}. {has}")
        check_stated_units(plan, tags, self.reader.units)
        if plan.missing:
            self._note(f"These columns of the site file are missing: {_listed(plan.missing)}.")

    def _weigh_dates(self, blocks: Iterable[RawRows]) -> None:
        """Reads on only while the dates leave their order open."""
        self.dates = OrderEvidence()
        for raw in blocks:
            plan = plan_for(self._machine, raw.tags)
            if time := plan.cells(raw, plan.time):
                date = plan.cells(raw, plan.date)
                self.dates.add(parts_of(time, date), date or time)
            if len(self.dates.orders()) == 1:
                return

    def settle(self, orders_beside: set[DateOrder]) -> FileState:
        """Fixes the order of its dates, where it starts and which way it runs."""
        with blaming(self.reader.file):
            stated = self._machine.time.date_order if self._machine.time else None
            state = FileState(None if stated else self.dates.settle(orders_beside))
            if state.date_order:
                parts = {"d": "day", "m": "month", "y": "year"}
                order = ", ".join(parts[letter] for letter in state.date_order)
                self._note(f"Dates are read as {order}.")
            converted = convert(self._machine, self._head, None, state.date_order)
            self._check_times(converted)
        places = _places(self._machine, converted.rows)
        if len(places):
            steps = np.diff(places)
            self.newest_first = (steps < 0).sum() > max(1, 4 * (steps > 0).sum())
            self.start = float(np.median(places[:5]))
        return state

    def _check_times(self, converted: Converted) -> None:
        unread = [why for _, why in converted.set_aside if why.startswith("no readable")]
        if len(unread) > max(2, 9 * len(converted.kept)) or (unread and not len(converted.kept)):
            raise BorewiseError(
                f"Its rows have {unread[0]}. The time column needs a date and a time, or seconds "
                "since 1970; for a date in a column of its own, set time.date_column."
            )
        times = converted.rows.time_ms
        if self._machine.row_is == "sample" and len(times) > 30:
            if (times % 10**6 == 0).all() and len(set(times)) < len(times) // 4:
                raise BorewiseError(
                    "Its times are rounded, as when a spreadsheet writes 1.5105E+12. "
                    "Export it again."
                )
            if times[0] % (_HOUR_MS // 4) == 0 and not (np.diff(times) % DAY_MS).any():
                raise BorewiseError(
                    "Its time column has dates but no time of day. Where that stands apart, write "
                    'time = { column = "...", date_column = "..." } in the site file.'
                )

    def check_units(self, raw: RawRows) -> bool:
        with blaming(raw.file):
            return check_ranges(plan_for(self._machine, raw.tags), raw)

    def convert(self, raw: RawRows, state: FileState, before_ms: int | None) -> Converted:
        """The next block. ``before_ms`` is where the file before this one ended."""
        self.check_units(raw)
        converted = convert(self._machine, raw, state.after_ms, state.date_order)
        if state.after_ms is None and len(converted.rows) and converted.rows.time_ms[0] != NO_TIME:
            converted = self._opening(raw, state, converted, before_ms)
        if any(why.startswith("day and month") for _, why in converted.set_aside):
            raise UnclearDatesError(
                f"{raw.file}: Its dates change their form part way, to one in which day and month "
                "could be either way round. Set time.date_order in the site file."
            )
        rows = converted.rows
        if len(rows):
            state.after_ms = None if rows.time_ms[-1] == NO_TIME else int(rows.time_ms[-1])
            repeats = state.counter.count(rows.time_ms, rows.id)
            rows = replace(rows, id=repeated(rows.id, repeats))
            converted = replace(converted, rows=rows, repeats=converted.repeats + repeats)
        for doubt in chain(doubts(self._machine, rows), wordy_columns(self._machine, raw, rows)):
            self._note(doubt)
        return converted

    def _opening(
        self, raw: RawRows, state: FileState, early: Converted, before_ms: int | None
    ) -> Converted:
        """A file may start in either pass of the hour that daylight saving repeats."""
        first_ms = int(early.rows.time_ms[0])
        first = raw.take(early.kept[:1])
        second_ms = convert(
            self._machine, first, first_ms + _HOUR_MS, state.date_order
        ).rows.time_ms
        if second_ms[0] == first_ms:
            return early
        late = convert(self._machine, raw, first_ms + _HOUR_MS, state.date_order)
        jumps = [np.abs(np.diff(each.rows.time_ms)).max(initial=0) for each in (early, late)]
        if jumps[0] != jumps[1]:
            return early if jumps[0] < jumps[1] else late
        follows = before_ms is not None and 0 <= second_ms[0] - before_ms < _HOUR_MS // 6
        return late if follows else early

    def _note(self, text: str) -> None:
        self._summary.note(self.reader.file, text)


def _excerpt(head: RawRows, plan: Plan) -> RawRows:
    """The mapped columns of a few rows, since a folder may hold thousands of files."""
    spread = np.linspace(0, len(head) - 1, 40).astype(np.int64)
    head = head.take(np.union1d(np.arange(min(len(head), 5)), spread))
    lines = sorted(set(plan.lines.values()))
    tags = tuple(head.tags[line] for line in lines)
    # Rebuilt from a list, a series lets go of the block's text.
    text = {t: pl.Series(head.text[t].to_list(), dtype=pl.String) for t in tags if t in head.text}
    return replace(head, tags=tags, numbers=head.numbers[lines], text=text)


def _listed(names: Iterable[str]) -> str:
    *first, more = [*(name[:40] for name in islice(names, 9)), ""][:9]
    return ", ".join(map(repr, first)) + (", ..." if more else "")


def _places(machine: Machine, rows: Rows) -> Floats:
    """What grows along the drive."""
    timed = np.where(rows.time_ms == NO_TIME, np.nan, rows.time_ms)
    for places in (timed, rows.column("ring"), rows.column("chainage_m") * machine.direction):
        if np.isfinite(places).any():
            return places[np.isfinite(places)]
    return np.empty(0)


def backward(blocks: Iterable[RawRows]) -> Iterator[RawRows]:
    """Last row first. The blocks wait on disk, since the file may not fit in memory."""
    with tempfile.TemporaryDirectory(prefix="borewise-") as folder:
        waiting = []
        for count, raw in enumerate(blocks):
            raw = raw.take(np.arange(len(raw))[::-1])
            text = io.BytesIO()
            pl.DataFrame(raw.text).write_ipc(text)
            path = Path(folder, f"{count}.npz")
            packed = np.frombuffer(text.getvalue(), np.uint8)
            np.savez(path, numbers=raw.numbers, lines=np.asarray(raw.lines), text=packed)
            waiting.append((path, raw.tags, raw.file, raw.faults))
        for path, tags, file, faults in reversed(waiting):
            with np.load(path) as saved:
                cells = pl.read_ipc(saved["text"].tobytes()).to_dict()
                yield RawRows(tags, saved["numbers"], cells, file, saved["lines"], faults)


def known_orders(imports: Iterable[LogImport]) -> set[DateOrder]:
    """The date orders that fit every one of these files."""
    orders = [each.dates.orders() for each in imports]
    return set.intersection(*orders) if orders else set()


def read_rows(
    paths: Paths, machine: Machine, summary: Summary | None = None
) -> Iterator[tuple[RawRows, Converted]]:
    """Files and folders in the order of their first rows, whatever their names.

    Every file's columns and dates, and the units of the first boring, are checked before the
    first block is yielded.
    """
    summary = Summary() if summary is None else summary
    files, imports, others = find_files(paths), [], []
    with progress_bar("Checking", len(files), "files") as bar:
        for file in files:
            try:
                imports.append(LogImport(LogReader.of(file, machine), machine, summary))
            except NotALogError as error:
                if not file.found:
                    raise
                others.append(error)
                cause = str(error).removeprefix(f"{file}: ").split(" (")[0].removesuffix(".")
                summary.note(file, f"Skipped. {cause}.")
            bar.update()
    if not imports:
        raise others[0]
    orders = known_orders(imports)
    settled = sorted([(each, each.settle(orders)) for each in imports], key=lambda x: x[0].start)
    blocks = ((each, raw) for each, _ in settled for raw in each.reader.blocks(size=4_000_000))
    any(each.check_units(raw) for each, raw in islice(blocks, _MOST_CHECKED_BLOCKS))
    del blocks

    before_ms = None
    with reading_bar(each.reader.file for each in imports) as bar:
        for each, state in settled:
            raws = with_progress(each.reader, bar)
            for raw in backward(raws) if each.newest_first else raws:
                converted = each.convert(raw, state, before_ms)
                summary.add(raw, converted)
                yield raw, converted
            before_ms = state.after_ms
