"""A log's time cells to UTC."""

from datetime import UTC, datetime
from enum import IntEnum
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from storage.time_text import CLOCK, NONE, OFFSET, ORDERS, time_parts
from tunneling.arrays import Flags, Floats, Ints, kernel
from tunneling.errors import BorewiseError
from tunneling.rows import NO_TIME
from tunneling.site import DateOrder

DAY_MS = 86_400_000
#: 1980 to 2200. Before that lie zeros, counters and clocks that were never set.
_FIRST_DAY, _LAST_DAY = 3_652, 84_006
#: Spreadsheets count days from 1899-12-30. This is 1970.
_SERIAL_EPOCH = 25_569
#: A row this much older than the one before is out of order, not in the repeated hour.
_JITTER_MS = 300_000


class Problem(IntEnum):
    NONE = 0
    EMPTY = 1
    UNREADABLE = 2
    AMBIGUOUS = 3
    SKIPPED_HOUR = 4


REASONS = {
    Problem.EMPTY: "no time",
    Problem.UNREADABLE: "no readable date and time",
    Problem.AMBIGUOUS: "day and month could be either way round; set time.date_order",
    Problem.SKIPPED_HOUR: "a local time that daylight saving skips; check time_zone",
}


class Cells(NamedTuple):
    """One column of ``RawRows``."""

    numbers: Floats
    text: pl.Series | None = None

    def shown(self, place: int) -> str:
        text = None if self.text is None else self.text[place]
        return str(text or f"{self.numbers[place]:.15g}")[:60]


def parts_of(time: Cells, date: Cells | None = None) -> Ints:
    """As ``time_parts``, from cells that may be numbers, with the date perhaps apart."""
    parts = _column_parts(time)
    if date is not None:
        # A workbook gives a time of day as a fraction, or with a date in 1899.
        fraction = (time.numbers >= 0) & (time.numbers < 1)
        parts[CLOCK, fraction] = np.round(time.numbers[fraction] * DAY_MS)
        apart = (parts[:CLOCK].max(axis=0) < _FIRST_DAY) & (parts[CLOCK] != NONE)
        parts[:CLOCK, apart] = _column_parts(date)[:CLOCK, apart]
    return parts


def _column_parts(cells: Cells) -> Ints:
    text = cells.text
    parts = np.full((5, len(cells.numbers)), NONE) if text is None else time_parts(text)
    if _of_numbers(cells.numbers, parts):
        compact = np.flatnonzero(parts[0] == NONE + 1)
        parts[:, compact] = time_parts(
            pl.Series(cells.numbers[compact].astype(np.int64).astype(str))
        )
    return parts


@kernel
def _of_numbers(numbers: Floats, parts: Ints) -> int:
    """Tells the kinds apart by size. Marks and counts those such as 20171113001217."""
    compact = 0
    for row in range(len(numbers)):
        number = numbers[row]
        if 1.98e7 <= number < 2.2e7 or 1.98e13 <= number < 2.2e13:
            parts[0, row] = NONE + 1
            compact += 1
            continue
        if _FIRST_DAY <= number - _SERIAL_EPOCH < _LAST_DAY:
            # Ten decimals of a day, as spreadsheets write them, are good to 10 ms.
            time_ms = round((number - _SERIAL_EPOCH) * (DAY_MS // 10)) * 10
        elif 1e8 <= number < 1e19:
            scale = (
                1e3 if number < 1e11 else 1 if number < 1e14 else 1e-3 if number < 1e17 else 1e-6
            )
            time_ms = round(number * scale)
            parts[OFFSET, row] = 0
        else:
            continue
        parts[0, row] = parts[1, row] = parts[2, row] = time_ms // DAY_MS
        parts[CLOCK, row] = time_ms % DAY_MS
    return compact


@cache
def _zone(name: str) -> tuple[Ints, Ints]:
    """The instants from which the zone has a new offset, and those offsets, in milliseconds."""
    zone = ZoneInfo(name)

    def offset(second: int) -> int:
        shift = datetime.fromtimestamp(second, zone).utcoffset()
        return round(shift.total_seconds()) if shift else 0

    step = 14 * 86_400
    starts, offsets = [0], [offset(0)]
    for end in range(step, _LAST_DAY * 86_400, step):
        if offset(end) != offsets[-1]:
            low, high = end - step, end
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset(middle) == offsets[-1] else (low, middle)
            starts.append(high)
            offsets.append(offset(high))
    return np.array([*starts, 2**40]) * 1000, np.array([*offsets, 0]) * 1000


def to_utc(
    parts: Ints, zone: str, order: DateOrder | None, after_ms: int | None, counted: Flags
) -> tuple[Ints, Ints]:
    """Each row's time, or ``NO_TIME`` and a ``Problem``.

    In the hour that daylight saving repeats, a time is the first of its two instants that does not
    lie before the last ``counted`` row.
    """
    line = -1 if order is None else ORDERS.index(order)
    return _to_utc(parts, line, *_zone(zone), NONE if after_ms is None else after_ms, counted)


@kernel
def _to_utc(
    parts: Ints, line: int, starts: Ints, offsets: Ints, after_ms: int, counted: Flags
) -> tuple[Ints, Ints]:
    times, problems = np.full(len(counted), NO_TIME), np.zeros(len(counted), np.int64)
    span = 0
    for row in range(len(counted)):
        day = parts[line, row] if line >= 0 else max(parts[0, row], parts[1, row], parts[2, row])
        if not _FIRST_DAY <= day < _LAST_DAY:
            problems[row] = Problem.UNREADABLE.value
            continue
        for other in range(3 if line < 0 else 0):
            if parts[other, row] != day and parts[other, row] != NONE:
                problems[row] = Problem.AMBIGUOUS.value
        if problems[row]:
            continue
        wall = day * DAY_MS + max(parts[CLOCK, row], 0)
        if parts[OFFSET, row] != NONE:
            time = wall - parts[OFFSET, row]
        else:
            # The first span that has not ended by this time on the wall.
            while span > 0 and wall < starts[span] + offsets[span - 1]:
                span -= 1
            while wall >= starts[span + 1] + offsets[span]:
                span += 1
            time, second = wall - offsets[span], wall - offsets[span + 1]
            if time < starts[span] and parts[CLOCK, row] != NONE:
                problems[row] = Problem.SKIPPED_HOUR.value
                continue
            if second >= starts[span + 1] and time < after_ms - _JITTER_MS:
                time = second
        times[row] = time = max(time, starts[span]) if parts[CLOCK, row] == NONE else time
        after_ms = time if counted[row] else after_ms
    return times, problems


class OrderEvidence:
    """What a file's dates show about the order of day, month and year."""

    def __init__(self) -> None:
        self._fits = np.zeros(3, np.int64)
        self._midnights = np.zeros(3, np.int64)
        self._differ = np.zeros((3, 3), np.bool_)
        self._last = np.empty((5, 0), np.int64)
        #: A date that can be read in more than one way, or else one that is not year first.
        self.example = ""
        self.rows = 0

    def add(self, parts: Ints, dates: Cells) -> None:
        days = parts[:CLOCK]
        telling = (days != days[0]).any(axis=0)
        if not telling.any():
            return
        self.example = self.example or dates.shown(int(telling.argmax()))
        self.rows += int(telling.sum())
        self._fits += (days[:, telling] != NONE).sum(axis=1)
        self._differ |= (days[:, None] != days[None]).any(axis=2)
        parts = np.concatenate([self._last, parts[:, days.max(axis=0) != NONE]], axis=1)
        self._last = parts[:, -1:].copy()
        # From late evening to early morning, a log goes on to the next day, not the next month.
        night = np.abs(np.diff(parts[CLOCK])) > DAY_MS * 23 // 24
        self._midnights += (np.abs(np.diff(parts[:CLOCK])[:, night]) == 1).sum(axis=1)

    def orders(self) -> set[DateOrder]:
        """Those that fit; all three where no date needs one."""
        best = self._fits.max()
        if best < 0.98 * self.rows:
            raise BorewiseError(
                f"Some dates, such as {self.example!r}, are day first and others month first. "
                "A spreadsheet does that to dates in another country's order. Export it again."
            )
        fitting = self._fits == best
        fitting &= self._midnights == self._midnights[fitting].max()
        return {order for order, fits in zip(ORDERS, fitting, strict=True) if fits}

    def settle(self, others: set[DateOrder] | None = None) -> DateOrder | None:
        """The one order that is left, with that of the files beside it; None if none is needed."""
        orders = self.orders()
        if not self.rows:
            return None
        orders = orders & (others or orders) or orders
        lines = [ORDERS.index(order) for order in sorted(orders)]
        if self._differ[np.ix_(lines, lines)].any():
            raise UnclearDatesError(
                f"In dates such as {self.example!r}, day and month could be either way round. "
                "Write them year first, or set time.date_order in the site file to "
                f"{' or '.join(map(repr, sorted(orders)))}."
            )
        return min(orders)


class UnclearDatesError(BorewiseError):
    """More dates may settle it."""


def read_times(cells: pl.Series, zone: str, order: DateOrder | None = None) -> Ints:
    """A sheet's column of text as UTC; ``NO_TIME`` where a cell is not a time."""
    column = Cells(cells.cast(pl.Float64, strict=False).to_numpy(writable=True), cells)
    parts = parts_of(column)
    if order is None:
        evidence = OrderEvidence()
        evidence.add(parts, column)
        order = evidence.settle()
    return to_utc(parts, zone, order, None, np.zeros(len(cells), np.bool_))[0]


def local_text(time_ms: int, zone: str) -> str:
    return f"{datetime.fromtimestamp(time_ms / 1000, UTC).astimezone(ZoneInfo(zone)):%F %T}"
