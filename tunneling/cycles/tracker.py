"""Rows in, ticks and cycles out, with bounded memory."""

from functools import lru_cache
from typing import Any

import numpy as np

from tunneling.advice import Columns
from tunneling.arrays import Floats, Ints, State
from tunneling.channels import ATTITUDE, CHANNELS, DRIVE
from tunneling.cycles import pushes
from tunneling.cycles.clock import CLOCK, admit
from tunneling.cycles.distance import chainage, chainage_source, new_odometer
from tunneling.cycles.message import DEVIATION_OF, indices
from tunneling.cycles.stages import STAGES, STEADY_CHANNELS
from tunneling.cycles.summaries import read_summaries
from tunneling.rows import NO_TIME, Rows, join_rows
from tunneling.site import Machine, unmapped
from tunneling.ticks import Phase, Ticks

#: Guidance readings ahead of the sensors wait for them. Beyond this many, the furthest are let go.
_MOST_WAITING_READINGS = 4_000
_NO_READINGS = np.empty((0, 1 + len(pushes.GUIDED)))
_NO_PLACES = np.empty(0, np.int64)


class Tracker:
    """One machine's place in its cycle and on its drive."""

    def __init__(self, machine: Machine, state: State | None = None) -> None:
        self._machine = machine
        limits = machine.cycles
        self._settings = np.array(
            [
                limits.min_advance_mm,
                limits.dropout_s * 1000,
                limits.gap_s * 1000,
                max(machine.cadence_s * 1000, 1),
                machine.direction,
            ]
        )
        self._records = {
            "clock": np.zeros(1, CLOCK),
            "push": pushes.new_push(),
            "odometer": new_odometer(),
            "stages": np.zeros(1, STAGES),
        }
        state = state or {}
        for name, content in state.get("records", {}).items():
            self._records[name] = np.frombuffer(bytearray(content), self._records[name].dtype)
        self._names: tuple[str, ...] = tuple(state.get("names", ()))
        self._sums: Floats = np.array(state.get("sums", np.zeros((0, 2))))
        self._readings: Floats = state.get("readings", _NO_READINGS)
        self._last_summary: State = dict(state.get("last_summary", {}))
        self._waiting: Rows | None = None
        if waiting := state.get("waiting"):
            self._waiting = Rows(waiting[0], waiting[1], tuple(waiting[2]), waiting[3])
        self._source_names: tuple[str, ...] = ()
        #: Sensor rows passed over as late or repeated since this object was made.
        self.passed_over = 0

    def save(self) -> State:
        row = self._waiting
        return {
            "records": {name: record.tobytes() for name, record in self._records.items()},
            "names": self._names,
            "sums": self._sums.copy(),
            "readings": self._readings,
            "last_summary": dict(self._last_summary),
            "waiting": row and (row.time_ms, row.id, row.names, row.values),
        }

    @property
    def now_ms(self) -> int | None:
        clock = self._records["clock"][0]
        return int(clock["now_ms"]) if clock["started"] else None

    @property
    def open_since_ms(self) -> int | None:
        push = self._records["push"][0]
        return int(push["start_ms"]) if push["open"] else None

    @property
    def period_s(self) -> float:
        """The time between its last two rows."""
        return float(self._records["push"][0]["period_ms"]) / 1000

    @property
    def phase(self) -> Phase:
        push = self._records["push"][0]
        return Phase(push["phase"]) if push["advised"] else Phase.IDLE

    def feed(self, rows: Rows) -> tuple[Ticks, Columns | None]:
        """The ticks among these rows, and the cycles that they close."""
        if rows.names != self._source_names:
            self._learn_names(rows.names)
        if self._machine.row_is != "sample":
            lines = _lines(rows.names, self._names)
            return read_summaries(self._machine, rows, self._names, lines, self._last_summary)

        rows, used, readings, reading_rows = self._admit(rows)
        ticks, cycles, counting = pushes.follow_rows(
            self._records["push"],
            self._records["odometer"],
            self._records["stages"],
            rows.time_ms,
            used,
            rows.values,
            _lines(rows.names, pushes.INPUTS),
            readings,
            reading_rows,
            self._settings,
        )
        marks = np.ascontiguousarray(ticks.T)
        places, phase, push_ms = marks[4:7].astype(np.int64)
        latest, means = pushes.tick_values(
            rows.values, _lines(rows.names, self._names), used, counting, places, self._sums
        )
        if len(places):
            latest[: len(ATTITUDE)] = marks[8:]
        time_ms = rows.time_ms[used[places]]
        return Ticks(
            key=time_ms,
            time_ms=time_ms,
            distance_m=marks[1],
            chainage_m=chainage(self._machine, *marks[:4]) if len(places) else marks[0],
            ring=marks[2],
            phase=phase,
            push=push_ms,
            guidance_age_s=marks[7],
            names=self._names,
            latest=latest,
            means=means,
        ), (self._describe(cycles, provisional=False) if len(cycles) else None)

    def open_cycle(self) -> Columns | None:
        """The push under way as a provisional cycle, if it has gone far enough to be one."""
        push = self._records["push"][0]
        if not push["open"] or push["advance_mm"] < self._machine.cycles.min_advance_mm:
            return None
        cycles = np.empty((1, pushes.CYCLE_SIZE))
        pushes.write_cycle(push, self._records["stages"][0], cycles[0])
        return self._describe(cycles, provisional=True)

    def _learn_names(self, source_names: tuple[str, ...]) -> None:
        """Attitude comes first, and a name once seen keeps its line."""
        self._source_names = source_names
        channels = (name for name in source_names if name in CHANNELS)
        names = (*ATTITUDE, *self._names, *channels, *unmapped(self._machine, source_names))
        self._names = tuple(dict.fromkeys(names))
        self._sums = np.pad(self._sums, ((0, len(self._names) - len(self._sums)), (0, 0)))

    def _admit(self, rows: Rows) -> tuple[Rows, Ints, Floats, Ints]:
        """The block, the sensor rows in it to use, and the guidance readings due at each."""
        waiting = -1
        if self._waiting is not None:
            rows, waiting = join_rows([self._waiting, rows]), 0
        drive = _lines(rows.names, DRIVE)
        is_reading = np.isnan(rows.values[drive[drive >= 0]]).all(axis=0)
        (sensors,) = np.nonzero(~is_reading)
        used, released_by, left = admit(
            self._records["clock"],
            rows.time_ms[sensors],
            rows.id[sensors],
            waiting,
            int(self._settings[2]),
        )
        self.passed_over += len(sensors) - len(used) - (left >= 0)
        self._waiting = None
        if left >= 0:
            row = sensors[left : left + 1]
            self._waiting = Rows(rows.time_ms[row], rows.id[row], rows.names, rows.values[:, row])
        used = sensors[used]
        if len(sensors) == len(rows) and not len(self._readings):
            return rows, used, _NO_READINGS, _NO_PLACES

        # A reading is due at the first sensor row that both follows it and is not earlier.
        (arrived,) = np.nonzero(is_reading)
        new = [rows.time_ms[arrived], *(rows.column(name)[arrived] for name in pushes.GUIDED)]
        readings = np.concatenate([self._readings, np.column_stack(new)])
        arrived = np.concatenate([np.full(len(self._readings), -1), arrived])
        due = np.maximum(
            np.searchsorted(sensors[released_by], arrived),
            np.searchsorted(np.maximum.accumulate(rows.time_ms[used]), readings[:, 0]),
        )
        order = np.lexsort((readings[:, 0], due))
        readings, due = readings[order], due[order]
        self._readings = readings[due == len(used)][:_MOST_WAITING_READINGS]
        return rows, used, readings, due

    def _describe(self, cycles: Floats, provisional: bool) -> Columns:
        lines = np.ascontiguousarray(cycles.T)
        start_ms, end_ms = lines[pushes.CYCLE_TIMES : pushes.CYCLE_TIMES + 2].astype(np.int64)
        steady_from_s, steady_to_s, *statistics = lines[pushes.CYCLE_STAGES :]
        duration_s = (end_ms - start_ms) / 1000
        means = dict(zip(STEADY_CHANNELS, statistics[::2], strict=True))
        start, end = lines[pushes.CYCLE_START :][:4], lines[pushes.CYCLE_END :][:4]

        def instant(since_start_s: Floats) -> Any:
            since_ms = np.rint(np.nan_to_num(since_start_s) * 1000).astype(np.int64)
            return np.where(np.isnan(since_start_s), NO_TIME, start_ms + since_ms)

        return {
            "key": start_ms,
            "time": start_ms,
            "start_time": start_ms,
            "steady_time": instant(steady_from_s),
            "shutdown_time": instant(steady_to_s),
            "end_time": end_ms,
            "provisional": np.full(len(cycles), provisional),
            "ring": start[2],
            "chainage_m": chainage(self._machine, *start),
            "end_chainage_m": chainage(self._machine, *end),
            "chainage_source": chainage_source(self._machine),
            "advance_mm": lines[pushes.CYCLE_ADVANCE],
            "duration_s": duration_s,
            "startup_s": steady_from_s,
            "steady_s": steady_to_s - steady_from_s,
            "shutdown_s": duration_s - steady_to_s,
            **means,
            **{DEVIATION_OF[name]: statistics[2 * at + 1] for at, name in enumerate(means)},
            **indices(
                self._machine, means["thrust_kn"], means["torque_knm"], means["penetration_mm_rev"]
            ),
        }


@lru_cache(maxsize=256)
def _lines(names: tuple[str, ...], wanted: tuple[str, ...]) -> Ints:
    line_of = {name: line for line, name in enumerate(names)}
    return np.array([line_of.get(name, -1) for name in wanted], np.int64)
