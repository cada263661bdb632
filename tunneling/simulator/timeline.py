"""What the crew does, second by second, from one cycle's first turn of the head to the next's."""

from typing import NamedTuple

import numpy as np

from tunneling.arrays import Flags, Floats, Ints
from tunneling.simulator.noise import wander
from tunneling.ticks import Phase

_SPIN_S = 60
REGRIP_S = 240
_FALSE_START_SHARE = 0.35
_DROPOUT_SHARE = 0.3
_GRADUAL_STOP_SHARE = 0.4
#: The speed at both ends of a ramp, as a share of the steady speed.
_CREEP = 0.15


class Timeline(NamedTuple):
    speed_mm_min: Floats
    rpm: Floats
    #: A false start is idle, and a dropout is steady.
    phase: Ints
    #: How far the thrust cylinders have been drawn back, from 0 to 1.
    retracted: Floats
    regripping: Flags


def plan_cycle(
    random: np.random.Generator,
    advance_mm: float,
    speed_mm_min: float,
    rpm: float,
    boring_share: float,
    regrip: bool,
) -> Timeline:
    """Any false start, the push, and the stop that follows it."""
    lead = [np.zeros(_SPIN_S + random.integers(30))]
    if random.random() < _FALSE_START_SHARE:
        attempt = np.linspace(0.3, 1, random.integers(15, 60)) * min(0.35 * speed_mm_min, 14)
        lead += [attempt, np.zeros(random.integers(130, 240))]
    before = np.concatenate(lead)
    push, phases = _push(random, advance_mm, speed_mm_min)
    end = len(before) + len(push)
    # Most stops are short, and a few last for hours.
    least_s = _SPIN_S + REGRIP_S * regrip
    spare_s = max(len(push) * (1 / boring_share - 1) - len(before) - least_s, 0)
    stop_s = least_s + round(spare_s * random.lognormal(-0.5, 1)) + 20
    second = np.arange(end + stop_s)
    turning = np.minimum(second, end + _SPIN_S - second).clip(0, _SPIN_S) / _SPIN_S
    regrip_share = (second - end - _SPIN_S) / REGRIP_S * regrip
    return Timeline(
        np.concatenate([before, push, np.zeros(stop_s)]),
        rpm * turning,
        np.concatenate([np.zeros(len(before), np.int64), phases, np.zeros(stop_s, np.int64)]),
        (2.5 * regrip_share - 0.75).clip(0, 1),
        (regrip_share > 0) & (regrip_share < 1),
    )


def _push(random: np.random.Generator, advance_mm: float, speed: float) -> tuple[Floats, Ints]:
    start_up = np.linspace(_CREEP, 1, random.integers(120, 240))
    stop_s = int(random.integers(30, 90)) if random.random() < _GRADUAL_STOP_SHARE else 0
    shut_down = np.linspace(1, _CREEP, stop_s)
    needed = max(advance_mm * 60 / speed - start_up.sum() - shut_down.sum(), 120)
    # The operator trims the speed about every ten minutes.
    longest = round(1.6 * needed)
    trims = np.where(random.random(longest) < 1 / 600, random.normal(0, 0.05, longest), 0)
    steady = np.exp(trims.cumsum().clip(-0.25, 0.25))
    steady = steady[: steady.cumsum().searchsorted(needed) + 1]
    pace = np.concatenate([start_up, steady, shut_down * steady[-1]])
    pace *= np.exp(0.04 * wander(random, len(pace), 8))
    if random.random() < _DROPOUT_SHARE:
        first = len(start_up) + random.integers(30, len(steady) - 55)
        pace[first : first + random.integers(3, 25)] = 0
    phases = np.repeat(
        [Phase.START_UP, Phase.STEADY, Phase.SHUT_DOWN], [len(start_up), len(steady), stop_s]
    )
    return speed * pace, phases
