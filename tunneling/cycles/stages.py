"""Start-up, steady phase and shut-down of one push, by linear-regression change points.

Boring rows are gathered into 10 s bins. Their effort (the mean of thrust, torque and speed, each
over its own level) is fitted with a ramp that meets a level line, and the knee that leaves the
least squared error is the change point. Only the first minutes and the last are kept bin by bin.
"""

from typing import Any

import numpy as np

from tunneling.arrays import Floats, kernel

#: The channels with steady statistics. The first three make up the effort.
STEADY_CHANNELS = ("thrust_kn", "torque_knm", "speed_mm_min", "rpm", "penetration_mm_rev")
_CHANNELS = len(STEADY_CHANNELS)
_BIN_S = 10.0
#: The steady phase starts within this long, or the push counts as steady from its start.
_START_WINDOW_S = 480.0
_END_BINS = 18
_MOST_BINS = int(_START_WINDOW_S / _BIN_S) + 3
#: A level line this long after the knee shows the steady phase to live advice.
_CONFIRM_S = 60.0
#: A ramp that spans less of the level than this is the ground's own variation.
_LEAST_RAMP = 0.15
_SHUT_DOWN_EFFORT = 0.7

STAGES = np.dtype(
    [
        ("bins", "i8"),
        ("settled", "i8"),  # The start of the steady phase is final.
        ("steady_s", "f8"),
        ("first_s", "f8", _MOST_BINS),  # Of each bin's first row, from the start of the push.
        ("middle_s", "f8", _MOST_BINS),
        ("sums", "f8", (_MOST_BINS, _CHANNELS, 3)),  # Count, sum and sum of squares.
        ("folded", "f8", (_CHANNELS, 3)),  # The same for steady bins no longer kept.
    ]
)


@kernel
def _effort(stages: Any, count: int, level_from: int, level_to: int) -> Floats:
    effort, shares = np.zeros(count), np.zeros(count)
    for channel in range(3):
        rows = total = 0.0
        for place in range(level_from, level_to):
            rows += stages.sums[place, channel, 0]
            total += stages.sums[place, channel, 1]
        for place in range(count):
            if total > 0 and stages.sums[place, channel, 0] > 0:
                mean = stages.sums[place, channel, 1] / stages.sums[place, channel, 0]
                effort[place] += mean * rows / total
                shares[place] += 1
    for place in range(count):
        effort[place] = effort[place] / shares[place] if shares[place] else 1.0
    return effort


@kernel
def _knee(times_s: Floats, effort: Floats, count: int, backward: bool) -> int:
    """How many of the first bins (or the last, going backward) form a ramp up to the level."""
    total = 0.0
    for place in range(count):
        total += effort[place]
    best, best_gain, best_rise = 0, 0.0, 0.0
    sum_t = sum_tt = sum_e = sum_te = 0.0
    edge_s = times_s[count - 1 if backward else 0]
    for knee in range(1, count):
        last = count - knee if backward else knee - 1
        t = abs(times_s[last] - edge_s)
        sum_t, sum_tt = sum_t + t, sum_tt + t * t
        sum_e, sum_te = sum_e + effort[last], sum_te + t * effort[last]
        # Regress on x = t - knee_s before the knee and 0 after it, from running sums.
        knee_s = abs(times_s[last - 1 if backward else knee] - edge_s)
        sum_x = sum_t - knee * knee_s
        spread = sum_tt - 2 * knee_s * sum_t + knee * knee_s**2 - sum_x**2 / count
        covariance = sum_te - knee_s * sum_e - sum_x * total / count
        if covariance > 0 and spread > 0 and covariance**2 / spread > best_gain:
            best, best_gain, best_rise = knee, covariance**2 / spread, covariance / spread * knee_s
    return best if best_rise >= _LEAST_RAMP else 0


@kernel
def _ramp_up(stages: Any, count: int) -> int:
    effort = _effort(stages, count, count - (count + 2) // 3, count)
    return _knee(stages.middle_s, effort, count, False)


@kernel
def _drop_bins(stages: Any, count: int, steady: bool) -> None:
    for place in range(stages.bins):
        for channel in range(_CHANNELS):
            for power in range(3):
                if place >= count:
                    stages.sums[place - count, channel, power] = stages.sums[place, channel, power]
                elif steady:
                    stages.folded[channel, power] += stages.sums[place, channel, power]
        if place >= count:
            stages.first_s[place - count] = stages.first_s[place]
            stages.middle_s[place - count] = stages.middle_s[place]
    stages.bins -= count


@kernel
def begin_push(stages: Any) -> None:
    stages.bins = stages.settled = 0
    for channel in range(_CHANNELS):
        for power in range(3):
            stages.folded[channel, power] = 0.0


@kernel
def add_row(stages: Any, since_start_s: float, values: Floats, phase: int) -> int:
    """Take in a boring row, and return the ``Phase`` as far as it is known now."""
    count = stages.bins
    if count == 0 or since_start_s // _BIN_S != stages.first_s[count - 1] // _BIN_S:
        if count and not stages.settled:
            knee = _ramp_up(stages, count)
            level_s = since_start_s - stages.first_s[knee]
            phase = 2 if level_s >= _CONFIRM_S and count - knee >= 2 else 1
            if since_start_s >= _START_WINDOW_S:
                stages.settled, stages.steady_s = 1, stages.first_s[knee]
                _drop_bins(stages, knee, False)
        if stages.settled:
            _drop_bins(stages, max(stages.bins - _END_BINS, 0), True)
            count = stages.bins
            phase = 3 if _effort(stages, count, 0, count)[count - 1] < _SHUT_DOWN_EFFORT else 2
        stages.first_s[count] = since_start_s
        for channel in range(_CHANNELS):
            for power in range(3):
                stages.sums[count, channel, power] = 0.0
        count = stages.bins = count + 1
    stages.middle_s[count - 1] = (stages.first_s[count - 1] + since_start_s) / 2
    for channel in range(_CHANNELS):
        value = values[channel]
        if not np.isnan(value):
            stages.sums[count - 1, channel, 0] += 1
            stages.sums[count - 1, channel, 1] += value
            stages.sums[count - 1, channel, 2] += value * value
    return phase


@kernel
def summarize(stages: Any, end_s: float, out: Floats) -> None:
    """Write when the steady phase starts and ends, then each channel's mean and deviation in it.

    A push that never levelled out leaves NaN.
    """
    count = stages.bins
    first = 0 if stages.settled else _ramp_up(stages, count)
    effort = _effort(stages, count, first, (first + count + 1) // 2)
    stop = count - _knee(stages.middle_s[first:], effort[first:], count - first, True)
    if effort[count - 1] > _SHUT_DOWN_EFFORT:
        stop = count
    if not stages.settled and stop - first < 2:
        return
    out[0] = stages.steady_s if stages.settled else stages.first_s[first]
    out[1] = end_s if stop == count else stages.first_s[stop]
    for channel in range(_CHANNELS):
        rows, total = stages.folded[channel, 0], stages.folded[channel, 1]
        squares = stages.folded[channel, 2]
        for place in range(first, stop):
            rows += stages.sums[place, channel, 0]
            total += stages.sums[place, channel, 1]
            squares += stages.sums[place, channel, 2]
        if rows:
            out[2 + 2 * channel] = total / rows
            out[3 + 2 * channel] = np.sqrt(max(squares / rows - (total / rows) ** 2, 0.0))
