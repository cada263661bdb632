"""A load as a linear function of the panel settings, whose weights drift with the ground.

A Kalman filter follows the weights. Besides its forecast, each tick gets the features from which
boosted trees correct it. Those are counted in recent errors, so that they carry over to ground
with other loads than any seen in training.
"""

import math
from typing import NamedTuple

import numpy as np

from tunneling.arrays import Floats, kernel
from tunneling.intervals.panel import (
    CLOCK_S,
    FIRST_GROUP,
    MEAN_RPM,
    PHASE,
    PUSH,
    RPM,
    SPEED,
)

#: ``tuning``: a tick's drift of the level and of the other weights, as variances over that of the
#: noise; the gain of the terms that follow the cutterhead's angle; the error unit (a mean
#: absolute error) to start from, and the smallest.
LEVEL_DRIFT, WEIGHT_DRIFT, ANGLE_GAIN, FIRST_UNIT, LEAST_UNIT = range(5)
FEATURES = 30
#: The terms besides the settings: level, 6 smoothed settings, penetration, start, 4 of the angle.
EXTRA_TERMS = 13

# Memories, in ticks, of the smoothed settings, and of the loads and errors that are known.
_SETTING_MEMORIES = (2.0, 6.0, 24.0)
_KNOWN_MEMORIES = (1.0, 5.0, 30.0, 300.0)
# ``memory`` has a line for each of these, with one column a memory...
_SPEEDS, _PRESSURES, _OLD_SPEEDS, _OLD_PRESSURES, _LOADS, _ERRORS, _SIZES = range(7)
# ...and two lines of single values.
_TIMES, _OTHERS = 7, 8
_LAST_S, _PUSH_START_S, _STOP_S, _KNOWN_S = range(4)
_PUSH, _ANGLE, _OLD_RPM, _NOISE, _DOUBTED = range(5)
# A line of ``waiting``, a tick whose load is not yet old enough to use. Its terms come last.
_CLOCK_S, _LOAD, _FORECAST, _PRESSURE, _JUMP, _EXTREME, _TERMS = range(7)


class Regression(NamedTuple):
    """What training found for one load."""

    #: Of each setting. The scale is infinite for one that training never saw.
    center: Floats
    scale: Floats
    tuning: Floats
    #: The filter as training left it.
    weights: Floats
    covariance: Floats


class Filter(NamedTuple):
    """What one machine's regression remembers. ``regress`` updates all but ``waiting`` in place."""

    weights: Floats
    covariance: Floats
    #: The last value of each setting.
    held: Floats
    memory: Floats
    waiting: Floats


def start_filter(regression: Regression) -> Filter:
    memory = np.full((9, 5), np.nan)
    memory[_SIZES] = memory[_OTHERS, _NOISE] = regression.tuning[FIRST_UNIT]
    memory[_OTHERS, _ANGLE] = 0.0
    waiting = np.empty((0, _TERMS + len(regression.weights)))
    return Filter(
        regression.weights.copy(),
        regression.covariance.copy(),
        regression.center.copy(),
        memory,
        waiting,
    )


def regress(
    table: Floats, load_column: int, delay_s: float, regression: Regression, state: Filter
) -> tuple[Floats, Floats, Floats, Filter]:
    """Forecasts (NaN until a load is known), their error units, their features, the next state."""
    forecasts, units, features, waiting = _regress(
        table, load_column, delay_s, regression.center, regression.scale, regression.tuning, *state
    )
    return forecasts, units, features, Filter(*state[:-1], waiting)


@kernel
def _regress(
    table: Floats,
    load_column: int,
    delay_s: float,
    center: Floats,
    scale: Floats,
    tuning: Floats,
    weights: Floats,
    covariance: Floats,
    held: Floats,
    memory: Floats,
    waiting: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    forecasts, units = np.empty(len(table)), np.empty(len(table))
    features = np.empty((len(table), FEATURES))
    gain = np.empty(len(weights))
    queue = np.empty((len(waiting) + len(table), waiting.shape[1]))
    for place in range(len(waiting)):
        for column in range(waiting.shape[1]):
            queue[place, column] = waiting[place, column]
    known = 0
    for tick in range(len(table)):
        place, row = len(waiting) + tick, table[tick]
        # After the clock was set back, all that waits is old.
        while known < place and not 0 <= row[CLOCK_S] - queue[known, _CLOCK_S] < delay_s:
            if not math.isnan(queue[known, _LOAD]):
                _learn(queue[known], tuning, weights, covariance, memory, gain)
            known += 1
        entry = queue[place]
        _describe(row, center, scale, tuning[ANGLE_GAIN], held, memory, entry)
        forecast = 0.0
        for term in range(len(weights)):
            forecast += weights[term] * entry[_TERMS + term]
        if math.isnan(memory[_TIMES, _KNOWN_S]):
            forecast = np.nan
        entry[_LOAD], entry[_FORECAST], forecasts[tick] = row[load_column], forecast, forecast
        unit = max(memory[_SIZES, 3], tuning[LEAST_UNIT])
        units[tick] = unit
        _fill_features(row, entry, memory, unit, features[tick])
    return forecasts, units, features, queue[known:].copy()


@kernel
def _smooth(means: Floats, memories: tuple[float, ...], value: float) -> None:
    for place in range(len(memories)):
        old = means[place]
        means[place] = value if math.isnan(old) else old + (value - old) / memories[place]


@kernel
def _describe(
    row: Floats,
    center: Floats,
    scale: Floats,
    angle_gain: float,
    held: Floats,
    memory: Floats,
    entry: Floats,
) -> None:
    """Write the tick's terms into its entry."""
    terms, times, others = entry[_TERMS:], memory[_TIMES], memory[_OTHERS]
    step_s = row[CLOCK_S] - times[_LAST_S]
    # A log whose idle rows were removed shows a short stop only as a hole.
    if row[PUSH] != others[_PUSH] or step_s > 75:
        times[_PUSH_START_S], times[_STOP_S] = row[CLOCK_S], step_s
    elif not math.isnan(row[MEAN_RPM]):
        others[_ANGLE] = (others[_ANGLE] + step_s * row[MEAN_RPM] * math.pi / 30) % (2 * math.pi)
    times[_LAST_S], others[_PUSH] = row[CLOCK_S], row[PUSH]

    # Pressures that collapse while the machine keeps its speed are a glitch of the logger, unless
    # the next tick says the same.
    first, fall = FIRST_GROUP - SPEED, 0.0
    for setting in range(first, len(held)):
        fall += row[SPEED + setting] - 0.6 * held[setting]
    doubted = fall < 0 and row[SPEED] > 0.5 * held[0] and step_s <= 75 and others[_DOUBTED] != 1
    others[_DOUBTED] = doubted

    pressure, groups = 0.0, max(len(held) - first, 1)
    entry[_JUMP] = entry[_EXTREME] = 0.0
    for setting in range(len(held)):
        before = held[setting]
        if not math.isnan(row[SPEED + setting]) and not (doubted and setting >= first):
            held[setting] = row[SPEED + setting]
        terms[1 + setting] = min(max((held[setting] - center[setting]) / scale[setting], -8), 8)
        if setting >= first:
            pressure += terms[1 + setting] / groups
            # A group that jumps, or reads far from the usual, is often a gauge out of step.
            entry[_JUMP] = max(entry[_JUMP], abs(held[setting] - before) / scale[setting])
            entry[_EXTREME] = max(entry[_EXTREME], abs(terms[1 + setting]))
    _smooth(memory[_SPEEDS], _SETTING_MEMORIES, terms[1])
    _smooth(memory[_PRESSURES], _SETTING_MEMORIES, pressure)
    entry[_CLOCK_S], entry[_PRESSURE], terms[0] = row[CLOCK_S], pressure, 1.0

    extra = terms[1 + len(held) :]
    for place in range(3):
        extra[place], extra[3 + place] = memory[_SPEEDS, place], memory[_PRESSURES, place]
    # Cutting forces grow about as the root of penetration.
    penetration = held[0] / center[0] / max(held[RPM - SPEED] / center[RPM - SPEED], 0.2)
    extra[6] = 5 * (math.sqrt(min(max(penetration, 0), 9)) - 1)
    extra[7] = 5 * math.exp((times[_PUSH_START_S] - row[CLOCK_S]) / 30)
    # In a mixed face the load swings once or twice a turn of the cutterhead.
    for swings in (1, 2):
        extra[6 + 2 * swings] = angle_gain * math.sin(swings * others[_ANGLE])
        extra[7 + 2 * swings] = angle_gain * math.cos(swings * others[_ANGLE])


@kernel
def _learn(
    entry: Floats, tuning: Floats, weights: Floats, covariance: Floats, memory: Floats, gain: Floats
) -> None:
    """One Kalman step, on a load that is now old enough."""
    terms, load, others = entry[_TERMS:], entry[_LOAD], memory[_OTHERS]
    surprise, variance = load, 1.0
    for term in range(len(weights)):
        gain[term] = 0.0
    for term in range(len(weights)):
        surprise -= weights[term] * terms[term]
        for other in range(len(weights)):
            gain[other] += covariance[term, other] * terms[term]
    for term in range(len(weights)):
        variance += gain[term] * terms[term]
    if math.isnan(memory[_TIMES, _KNOWN_S]):
        weights[0] += surprise  # The stored level is that of other ground.
        surprise = 0.0
    else:
        # A spike must not throw the weights. A lasting change gets in as the noise estimate grows.
        noise = max(others[_NOISE], tuning[LEAST_UNIT])
        most = 5 * noise * math.sqrt(variance)
        surprise = min(max(surprise, -most), most)
        others[_NOISE] = noise + (abs(surprise) / math.sqrt(variance) - noise) / 20
    share = 1 / variance
    for term in range(len(weights)):
        weights[term] += gain[term] * share * surprise
        for other in range(len(weights)):
            covariance[term, other] -= gain[term] * gain[other] * share
        if term == 0:
            covariance[0, 0] += tuning[LEVEL_DRIFT]
        elif covariance[term, term] < 1:  # Else it grows for ever while a setting stands still.
            covariance[term, term] += tuning[WEIGHT_DRIFT]

    memory[_TIMES, _KNOWN_S], others[_OLD_RPM] = entry[_CLOCK_S], terms[1 + RPM - SPEED]
    _smooth(memory[_OLD_SPEEDS], _KNOWN_MEMORIES, terms[1])
    _smooth(memory[_OLD_PRESSURES], _KNOWN_MEMORIES, entry[_PRESSURE])
    _smooth(memory[_LOADS], _KNOWN_MEMORIES, load)
    error = load - entry[_FORECAST]
    if not math.isnan(error):
        _smooth(memory[_ERRORS], _KNOWN_MEMORIES, error)
        most = 20 * max(memory[_SIZES, 2], tuning[LEAST_UNIT])
        _smooth(memory[_SIZES], _KNOWN_MEMORIES, min(abs(error), most))


@kernel
def _fill_features(row: Floats, entry: Floats, memory: Floats, unit: float, out: Floats) -> None:
    speed, rpm = entry[_TERMS + 1], entry[_TERMS + 1 + RPM - SPEED]
    out[0], out[1], out[2], out[3] = speed, rpm, rpm - memory[_OTHERS, _OLD_RPM], row[PHASE]
    out[4] = row[CLOCK_S] - memory[_TIMES, _PUSH_START_S]
    out[5] = memory[_TIMES, _STOP_S]
    out[6] = row[CLOCK_S] - memory[_TIMES, _KNOWN_S]
    out[7] = entry[_FORECAST] / memory[_LOADS, 3]
    for line in (_SPEEDS, _PRESSURES):
        now = speed if line == _SPEEDS else entry[_PRESSURE]
        smooth, old, part = memory[line], memory[line + 2], out[8 + 5 * line :]
        part[0], part[1], part[2] = now - smooth[0], smooth[0] - smooth[1], now - old[1]
        part[3], part[4] = smooth[0] - old[1], smooth[0] - old[2]
    for place in range(4):
        out[18 + place] = (entry[_FORECAST] - memory[_LOADS, place]) / unit
    for place in range(3):
        out[22 + place] = memory[_ERRORS, place] / unit
        out[25 + place] = memory[_SIZES, place] / unit
    out[28], out[29] = entry[_JUMP], entry[_EXTREME]
