"""Finding the loads that stay outside their bands."""

import math

import numpy as np

from tunneling.arrays import Floats, kernel

# One load in ten is outside by design, so a run must be this long to mean something.
_LEAST_TICKS = 3
# With the group pressures known, a thrust band is under 1% wide. So small a miss is no news.
_LEAST_SHARE = 0.05
# A new alert of one kind needs this many ticks since the last.
_QUIET_TICKS = 60

_SIDE, _PUSH, _SINCE_S, _TICKS, _QUIET_BELOW, _QUIET_ABOVE = range(6)
NO_EXCURSION = np.zeros(6)


@kernel
def find_excursions(
    clock_s: Floats,
    pushes: Floats,
    loads: Floats,
    expected: Floats,
    lows: Floats,
    highs: Floats,
    after_s: float,
    run: Floats,
) -> list[int]:
    """The ticks at which an alert is due. Updates ``run``."""
    due = []
    for tick in range(len(loads)):
        error = loads[tick] - expected[tick]
        if math.isnan(error):
            continue
        side = int(loads[tick] > highs[tick]) - int(loads[tick] < lows[tick])
        if abs(error) < _LEAST_SHARE * expected[tick]:
            side = 0
        # A stop is not time spent outside. In a table, which has no clock, each row is a push.
        if side != run[_SIDE] or (after_s > 0 and pushes[tick] != run[_PUSH]):
            run[_SIDE], run[_PUSH], run[_SINCE_S], run[_TICKS] = (
                side,
                pushes[tick],
                clock_s[tick],
                0,
            )
        run[_TICKS] += 1
        run[_QUIET_BELOW] -= 1
        run[_QUIET_ABOVE] -= 1
        quiet = _QUIET_ABOVE if side > 0 else _QUIET_BELOW
        if side and run[_TICKS] >= _LEAST_TICKS and clock_s[tick] - run[_SINCE_S] >= after_s:
            if run[quiet] < 0:
                due.append(tick)
            run[quiet] = _QUIET_TICKS
    return due
