"""Cycles and ticks by Borewise's default rules: for blocks of rows, and for one row at a time."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.peers.tags import CHAINAGE, CHANNELS, PENETRATION, RPM, SPEED, THRUST, TORQUE

Array = NDArray[Any]
CADENCE_MS, STOPPED_MS, CYCLE_GAP_MS, LEAST_ADVANCE_MM = 10_000, 5_000, 46_000, 20
_LONG_AGO = -(10**15)


class Ticks(NamedTuple):
    time_ms: Array
    boring: Array
    #: Ticks × channels: the tick's own row, and the mean of the boring rows since the tick before.
    latest: Array
    means: Array


def summary(time_ms: Array, values: Array) -> list[dict[str, Any]]:
    """The cycle that one push's boring rows make, or none if it was a false start."""
    advance_mm = values[:, SPEED].sum() / 60
    if advance_mm < LEAST_ADVANCE_MM:
        return []
    at_pace = np.flatnonzero(values[:, SPEED] >= 0.95 * np.median(values[:, SPEED]))
    steady = values[at_pace[0] : at_pace[-1] + 1, : PENETRATION + 1]
    means, spreads = steady.mean(axis=0), steady.std(axis=0)
    times = ("time", "steady_time", "shutdown_time", "end_time")
    cycle = dict(zip(times, time_ms[[0, at_pace[0], at_pace[-1], -1]].tolist(), strict=True))
    cycle |= {"chainage_m": values[0, CHAINAGE], "advance_mm": advance_mm}
    for name, mean, spread in zip(CHANNELS, means, spreads, strict=False):
        cycle |= {name: mean, f"{name}_std": spread}
    thrust, torque, penetration = means[[THRUST, TORQUE, PENETRATION]]
    cycle |= {"fpi": thrust / 49 / penetration, "tpi": torque / 49 / penetration}
    cycle["specific_energy"] = (thrust + 2000 * np.pi * torque / penetration) / 38_800
    return [cycle]


class BlockCutter:
    def __init__(self) -> None:
        self._boring_ms = self._event_ms = _LONG_AGO
        self._stopped = True
        self._push_ms, self._push = np.empty(0, np.int64), np.empty((0, CHAINAGE + 1))

    def feed(self, time_ms: Array, values: Array) -> tuple[Ticks, list[dict[str, Any]]]:
        boring = (values[:, SPEED] > 0.1) & (values[:, RPM] > 0.1) & (values[:, THRUST] > 0)
        return self._ticks(time_ms, values, boring), self._cycles(time_ms, values, boring)

    def _ticks(self, time_ms: Array, values: Array, boring: Array) -> Ticks:
        boring_ms = np.maximum.accumulate(np.where(boring, time_ms, self._boring_ms))
        stopped = time_ms - boring_ms >= STOPPED_MS
        events = np.flatnonzero(boring | (stopped & ~np.append(self._stopped, stopped[:-1])))
        event_ms = np.append(self._event_ms, time_ms[events])
        firsts = np.flatnonzero((np.diff(event_ms // CADENCE_MS) != 0) | ~boring[events])
        self._boring_ms, self._stopped, self._event_ms = boring_ms[-1], stopped[-1], event_ms[-1]
        rows, starts = events[firsts], np.append(0, firsts + 1)[:-1]
        if not len(rows):
            return Ticks(time_ms[rows], boring[rows], values[rows], values[rows])
        sums = np.add.reduceat(values[events[: firsts[-1] + 1]], starts)
        return Ticks(
            time_ms[rows], boring[rows], values[rows], sums / (firsts + 1 - starts)[:, None]
        )

    def _cycles(self, time_ms: Array, values: Array, boring: Array) -> list[dict[str, Any]]:
        push_ms = np.append(self._push_ms, time_ms[boring])
        push = np.concatenate([self._push, values[boring, : CHAINAGE + 1]])
        edges = [0, *np.flatnonzero(np.diff(push_ms, append=time_ms[-1]) > CYCLE_GAP_MS) + 1]
        self._push_ms, self._push = push_ms[edges[-1] :], push[edges[-1] :]
        return [
            cycle
            for first, last in itertools.pairwise(edges)
            for cycle in summary(push_ms[first:last], push[first:last])
        ]


class RowCutter:
    """Plain Python, which for one row is many times as fast as NumPy."""

    def __init__(self) -> None:
        self._tick_ms, self._advised, self._since = _LONG_AGO, False, 0
        self._push_ms: list[int] = []
        self._push: list[tuple[float, ...]] = []

    def feed(
        self, time_ms: int, row: tuple[float, ...]
    ) -> tuple[Ticks | None, list[dict[str, Any]]]:
        boring, cycles = row[SPEED] > 0.1 and row[RPM] > 0.1 and row[THRUST] > 0, []
        idle_ms = time_ms - self._push_ms[-1] if self._push_ms else 0
        if idle_ms > CYCLE_GAP_MS:
            cycles = summary(np.array(self._push_ms), np.array(self._push))
            self._push_ms, self._push, self._since = [], [], 0
        if boring:
            self._push_ms.append(time_ms)
            self._push.append(row)
            due = time_ms // CADENCE_MS != self._tick_ms // CADENCE_MS
        else:
            due = self._advised and idle_ms >= STOPPED_MS
        if not due:
            return None, cycles
        means = np.mean(self._push[self._since :] or [row], axis=0, keepdims=True)
        self._tick_ms, self._advised, self._since = time_ms, boring, len(self._push)
        return Ticks(np.array([time_ms]), np.array([boring]), np.array([row]), means), cycles
