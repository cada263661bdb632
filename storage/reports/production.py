"""Meters, boring time and stops, for any period."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import msgspec
import numpy as np
import polars as pl

from storage.archive import Archive
from storage.health import Feed
from storage.reports.periods import DAY_MS, HOUR_MS, MINUTE_MS, Period
from storage.stops import StopReason
from tunneling.arrays import Floats, Ints
from tunneling.cycles.message import INSTANT
from tunneling.site import Machine

#: Regrips and the like. Nobody is asked to explain a stop shorter than this.
SHORT_STOP_MS = 10 * MINUTE_MS
SHORT_STOP, UNEXPLAINED = "Short stop", "No reason given"
#: Its start and end in milliseconds, and its meters.
_Push = tuple[int, int, float]


def logged_span(archive: Archive, machine: Machine) -> tuple[int, int] | None:
    """The first and last time of the log, less any stray time that the pipeline did not believe."""
    samples = archive.spans("samples").get(machine.name)
    if samples is None or samples.first_ms is None or samples.last_ms is None:
        return None
    if machine.row_is != "sample":
        return samples.first_ms, samples.last_ms
    track, note = archive.spans("track").get(machine.name), archive.notes("feed").get(machine.name)
    believed = [*(track[:2] if track else ())]
    believed += [msgspec.json.decode(note, type=Feed).last_row_ms] if note else []
    times_ms = [time_ms for time_ms in believed if time_ms is not None] or [samples.last_ms]
    first_ms = samples.first_ms
    if first_ms < (earliest_ms := min(times_ms) - 30 * DAY_MS):
        sql = "SELECT epoch_ms(min(time)) FROM samples"
        first_ms = archive.query(sql, (), machine.name, earliest_ms, min(times_ms)).item()
    return first_ms, max(times_ms)


@dataclass(frozen=True)
class Production:
    """A machine's pushes in time order. In a table of rings or cycles they last no time."""

    first_ms: int
    last_ms: int
    has_durations: bool
    starts_ms: Ints
    ends_ms: Ints
    advances_m: Floats
    #: The ticks, by which a push is split where a period ends within it.
    ticks_ms: Ints
    distances_m: Floats

    def totals(self, periods: Sequence[Period]) -> pl.DataFrame:
        """A row a period. Time before the log's first row or after its last does not count."""
        edges_ms = np.array([period[2:] for period in periods], np.int64).reshape(-1, 2)
        advance_m, boring_ms, cycles = (np.diff(sums).ravel() for sums in self._before(edges_ms))
        logged_ms = np.diff(edges_ms.clip(self.first_ms, self.last_ms)).ravel()
        totals = pl.DataFrame(
            {
                "date": pl.Series([period.day for period in periods], dtype=pl.Date),
                "shift": pl.Series([period.shift for period in periods], dtype=pl.String),
                "start_time": pl.Series(edges_ms[:, 0]).cast(INSTANT),
                "end_time": pl.Series(edges_ms[:, 1]).cast(INSTANT),
                "advance_m": pl.Series(advance_m, nan_to_null=True),
                "cycles": cycles,
            }
        )
        if not self.has_durations:
            return totals
        return totals.with_columns(
            boring_h=boring_ms / HOUR_MS,
            stopped_h=(logged_ms - boring_ms) / HOUR_MS,
            utilization_pct=(100 * pl.Series(boring_ms) / pl.Series(logged_ms)).fill_nan(None),
        )

    def _before(self, edges_ms: Ints) -> tuple[Floats, Floats, Ints]:
        """Meters, boring milliseconds and cycles begun before each edge."""
        begun = np.searchsorted(self.starts_ms, edges_ms)
        advance_m = np.cumsum([0.0, *self.advances_m])[begun]
        boring_ms = np.cumsum([0.0, *(self.ends_ms - self.starts_ms)])[begun]
        if len(self.starts_ms) and len(self.ticks_ms):
            push = np.maximum(begun - 1, 0)
            left_ms = np.where(begun > 0, np.maximum(self.ends_ms[push] - edges_ms, 0), 0)
            closing = np.searchsorted(self.ticks_ms, self.ends_ms[push])
            left_m = self.distances_m.take(closing, mode="clip") - np.interp(
                edges_ms, self.ticks_ms, self.distances_m
            )
            advance_m -= np.where(left_ms > 0, left_m.clip(0, self.advances_m[push]), 0)
            boring_ms -= left_ms
        return advance_m, boring_ms, begun

    def stops(self, start_ms: int, end_ms: int, reasons: Sequence[StopReason]) -> pl.DataFrame:
        """The time between pushes, cut to the period and wherever the reason changes."""
        begins = np.append(self.first_ms, self.ends_ms)
        ends = np.append(self.starts_ms, self.last_ms)
        entered: dict[int, list[StopReason]] = {}
        for entry in reasons:
            first = int(np.searchsorted(ends, entry.start_ms, "right"))
            beyond = first + 1 if entry.end_ms is None else np.searchsorted(begins, entry.end_ms)
            for stop in range(first, beyond):
                entered.setdefault(stop, []).append(entry)
        wanted = (begins < end_ms) & (ends > start_ms) & (begins < ends) & self.has_durations
        rows = [
            (max(from_ms, start_ms), min(to_ms, end_ms), *why)
            for stop in np.flatnonzero(wanted).tolist()
            for from_ms, to_ms, *why in _parts(begins[stop], ends[stop], entered.get(stop, []))
            if from_ms < end_ms and to_ms > start_ms
        ]
        schema = {"start": pl.Int64, "end": pl.Int64, "reason": pl.String, "note": pl.String}
        return pl.DataFrame(rows, schema, orient="row").select(
            start_time=pl.col("start").cast(INSTANT),
            end_time=pl.col("end").cast(INSTANT),
            duration_min=(pl.col("end") - pl.col("start")) / MINUTE_MS,
            reason="reason",
            note="note",
        )


def _parts(
    begin_ms: int, end_ms: int, entries: list[StopReason]
) -> list[tuple[int, int, str, str]]:
    unexplained = SHORT_STOP if end_ms - begin_ms < SHORT_STOP_MS else UNEXPLAINED
    edges = {int(begin_ms), int(end_ms)}
    edges |= {at for e in entries for at in (e.start_ms, e.end_ms) if at and begin_ms < at < end_ms}
    parts: list[tuple[int, int, str, str]] = []
    for from_ms, to_ms in pairwise(sorted(edges)):
        covering = [e for e in entries if e.start_ms <= from_ms < (e.end_ms or end_ms)]
        why = (covering[-1].reason, covering[-1].note) if covering else (None, "")
        reason, note = why[0] or unexplained, why[1]
        since_ms = parts.pop()[0] if parts and parts[-1][2:] == (reason, note) else from_ms
        parts.append((since_ms, to_ms, reason, note))
    return parts


def by_reason(stops: pl.DataFrame) -> pl.DataFrame:
    grouped = stops.group_by("reason").agg(
        stops=pl.len(), stopped_h=pl.col("duration_min").sum() / 60
    )
    return grouped.sort("stopped_h", "reason", descending=[True, False])


def read_production(
    archive: Archive, machine: Machine, start_ms: int, end_ms: int
) -> Production | None:
    """Good for periods within those times. None if the machine has no rows with times."""
    if (span := logged_span(archive, machine)) is None:
        return None
    cycles = archive.query(
        "SELECT epoch_ms(time), epoch_ms(coalesce(end_time, time)), advance_mm / 1000,"
        " provisional FROM cycles WHERE time IS NOT NULL ORDER BY time",
        machine=machine.name,
    )
    pushes: list[_Push] = cycles.drop("provisional").rows()
    ticks = pl.DataFrame(schema={"ms": pl.Int64, "distance_m": pl.Float64})
    if has_durations := machine.row_is == "sample":
        paused = [pushes.pop()] if pushes and cycles["provisional"][-1] else []
        pushes += _open_push(archive, machine, pushes[-1][1] if pushes else span[0] - 1, paused)
        sql = "SELECT epoch_ms(time) AS ms, distance_m FROM track"
        ticks = archive.query(sql, (), machine.name, start_ms - DAY_MS, end_ms + DAY_MS).sort("ms")
    starts_ms, ends_ms, advances_m = np.array(pushes, float).reshape(-1, 3).T
    # A table may leave some advances out. One that gives none has no meters, rather than zero.
    advances_m = advances_m if np.isnan(advances_m).all() else np.nan_to_num(advances_m)
    return Production(
        span[0],
        int(ends_ms.max(initial=span[1])),
        has_durations,
        starts_ms.astype(np.int64),
        ends_ms.astype(np.int64),
        advances_m,
        ticks["ms"].to_numpy(),
        ticks["distance_m"].to_numpy(),
    )


def _open_push(
    archive: Archive, machine: Machine, after_ms: int, paused: list[_Push]
) -> list[_Push]:
    """The push under way is no stop, though it becomes a cycle only when it ends. One that has
    ``paused`` is a provisional cycle already, and may have gone on since."""
    sql = "SELECT epoch_ms(time) AS ms, distance_m, phase = 'idle' AS idle FROM track ORDER BY time"
    ticks = archive.query(sql, machine=machine.name, start_ms=after_ms + 1)
    gap = pl.col("ms").diff().fill_null(0) > 1000 * (machine.cycles.gap_s + machine.cadence_s)
    run = (pl.col("idle") | gap).cum_sum()
    ticks = ticks.filter(run == run.max(), ~pl.col("idle"))
    if ticks.is_empty():
        return paused
    start_ms, end_ms = ticks["ms"][0], ticks["ms"][-1]
    advance_m = ticks["distance_m"][-1] - ticks["distance_m"][0]
    if paused and start_ms <= paused[0][1]:
        return [(paused[0][0], max(end_ms, paused[0][1]), max(advance_m, paused[0][2]))]
    is_cycle = 1000 * advance_m >= machine.cycles.min_advance_mm
    return [*paused, (start_ms, end_ms, advance_m)] if is_cycle else paused
