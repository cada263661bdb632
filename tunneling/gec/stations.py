"""Stations: the machine's mean response over a short length of steady boring.

Ground changes by the meter, not by the second. On stations, a log with a tick every 6 mm and a
table with a row a cycle look alike.
"""

import zlib

import numpy as np

from tunneling.arrays import Floats, Ints, State, kernel
from tunneling.ticks import Phase, Ticks

DRIVE = ("thrust_kn", "torque_knm", "speed_mm_min", "rpm", "penetration_mm_rev")
#: A station's first values, as the crew calls them. Its other columns follow under their own names.
KEY_VALUES = (
    *("thrust", "torque", "speed", "rpm", "penetration"),
    *("thrust power", "cutter power", "FPI", "TPI", "torque per thrust"),
)
_DRIVE, _KEY = len(DRIVE), len(KEY_VALUES)


class Stations:
    """With ``length_m`` 0, each steady tick is a station."""

    def __init__(self, columns: tuple[str, ...], length_m: float, state: State | None = None):
        self._sources, self._length_m = (*DRIVE, *columns), length_m
        self._names: tuple[str, ...] | None = None
        self._lines = np.empty(0, np.int64)
        #: Tells whether a saved state is about the same columns.
        self.key = zlib.crc32("\n".join(self._sources).encode())
        if state and state["key"] == self.key:
            self._open = np.array(state["open"])
        else:
            # Each source's sum and count, then the number of the last station and a spare.
            self._open = np.zeros((len(self._sources) + 1, 2))
            self._open[-1, 0] = np.nan

    def follow(self, ticks: Ticks) -> tuple[Floats, Ints]:
        """A row of values for each station that these ticks close, and the ticks that do."""
        if ticks.names != self._names:
            lines = {name: line for line, name in enumerate(ticks.names)}
            self._lines = np.array([lines.get(name, -1) for name in self._sources], np.int64)
            self._names = ticks.names
        closing = _closing(ticks.distance_m, ticks.phase, self._length_m, self._open[-1])
        return _means(ticks.means, ticks.phase, self._lines, closing, self._open), closing

    def save(self) -> State:
        return {"key": self.key, "open": self._open.copy()}


@kernel
def _closing(distance_m: Floats, phase: Ints, length_m: float, last: Floats) -> Ints:
    closing, count = np.empty(len(phase), np.int64), 0
    for tick in range(len(phase)):
        number = np.floor(distance_m[tick] / length_m) if length_m else np.nan
        if phase[tick] == Phase.STEADY and number != last[0]:
            last[0], closing[count] = number, tick
            count += 1
    return closing[:count]


@kernel
def _means(means: Floats, phase: Ints, lines: Ints, closing: Ints, sums: Floats) -> Floats:
    values = np.empty((len(closing), len(lines) + _KEY - _DRIVE))
    for source, line in enumerate(lines):
        column = source if source < _DRIVE else source + _KEY - _DRIVE
        total, count, station = sums[source, 0], sums[source, 1], 0
        for tick in range(len(phase)):
            if line >= 0 and phase[tick] == Phase.STEADY and np.isfinite(means[line, tick]):
                total, count = total + means[line, tick], count + 1
            if station < len(closing) and tick == closing[station]:
                values[station, column] = total / count
                total, count, station = 0.0, 0.0, station + 1
        sums[source, 0], sums[source, 1] = total, count
    for row in values:
        thrust, torque, speed, rpm = row[0], row[1], row[2], row[3]
        if np.isnan(row[4]):
            row[4] = speed / rpm
        # Crews ease off in poor rock, which shows in the two powers sooner than in the loads.
        row[5], row[6] = thrust * speed, torque * rpm
        row[7], row[8], row[9] = thrust / row[4], torque / row[4], torque / thrust
        for column in range(_KEY):
            if np.isinf(row[column]):
                row[column] = np.nan
    return values
