"""Bands that keep their coverage as the ground changes (adaptive conformal inference).

Each side is the forecast's spread, times how large errors have lately been for their spread, times
a factor that grows at each miss on that side and shrinks at each hit. In the long run the factor
stands still only if that side is missed 5% of the time, whatever the errors' distribution.
"""

import math

import numpy as np

from tunneling.arrays import Floats, kernel
from tunneling.intervals.panel import COVERAGE

#: ``factors``.
BELOW, ABOVE, RECENT = range(3)
# A line of ``waiting``: a band whose load is not yet old enough to use.
_CLOCK_S, _LOAD, _EXPECTED, _SPREAD, _LOW, _HIGH = range(6)
NO_BANDS = np.empty((0, 6))
_MISS = (1 - COVERAGE) / 2


@kernel
def adapt_bands(
    clock_s: Floats,
    loads: Floats,
    expected: Floats,
    units: Floats,
    log_spreads: Floats,
    delay_s: float,
    memory_ticks: float,
    factors: Floats,
    waiting: Floats,
) -> tuple[Floats, Floats, Floats]:
    """The low and high ends, and the bands that still wait. Updates ``factors``."""
    queue = np.empty((len(waiting) + len(loads), waiting.shape[1]))
    for place in range(len(waiting)):
        for column in range(waiting.shape[1]):
            queue[place, column] = waiting[place, column]
    lows, highs = np.empty(len(loads)), np.empty(len(loads))
    known = 0
    for tick in range(len(loads)):
        place = len(waiting) + tick
        while known < place and not 0 <= clock_s[tick] - queue[known, _CLOCK_S] < delay_s:
            old = queue[known]
            known += 1
            size = abs(old[_LOAD] - old[_EXPECTED]) / old[_SPREAD]
            if math.isnan(size):
                continue
            recent = factors[RECENT]
            factors[RECENT] = max(recent + (min(size, 5 * recent) - recent) / memory_ticks, 0.05)
            for side in (BELOW, ABOVE):
                missed = old[_LOAD] < old[_LOW] if side == BELOW else old[_LOAD] > old[_HIGH]
                factor = factors[side] * math.exp(2 * (missed - _MISS) / memory_ticks)
                # Bounded, so that a frozen or wild sensor is soon forgotten once it is mended.
                factors[side] = min(max(factor, 0.5), 10.0)
        spread = units[tick] * math.exp(log_spreads[tick])
        width = spread * factors[RECENT]
        low = expected[tick] - factors[BELOW] * width
        lows[tick] = 0.0 if low < 0 else low
        highs[tick] = expected[tick] + factors[ABOVE] * width
        new = queue[place]
        new[_CLOCK_S], new[_LOAD], new[_EXPECTED] = clock_s[tick], loads[tick], expected[tick]
        new[_SPREAD], new[_LOW], new[_HIGH] = spread, lows[tick], highs[tick]
    return lows, highs, queue[known:].copy()
