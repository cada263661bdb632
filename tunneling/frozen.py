"""Load sensors that have frozen or vanished. Advice built on them would be confident and wrong."""

import numpy as np

from tunneling.arrays import Flags, Floats, Ints, kernel
from tunneling.site import Machine
from tunneling.ticks import Ticks

#: Working loads never repeat to the last digit for this long a time of boring.
_FROZEN_AFTER_MS = 600_000
#: A longer step between two ticks was not all boring.
_LONGEST_STEP_MS = 90_000
REASON = "Thrust or torque has had no new value in 10 minutes of boring. Check the sensors."


def new_watch() -> Floats:
    """The last tick's time and whether it was frozen; then each load, and how long it has stood."""
    return np.array([0.0, 0.0, np.nan, 0.0, np.nan, 0.0])


def find_frozen(watch: Floats, machine: Machine, ticks: Ticks) -> tuple[Flags, Flags]:
    """Which of these boring ticks have a frozen load, and which are the first of such a run."""
    watched = "thrust_kn" in machine.channels, "torque_knm" in machine.channels
    return _find(watch, watched, ticks.time_ms, ticks.now("thrust_kn"), ticks.now("torque_knm"))


@kernel
def _find(
    watch: Floats, watched: tuple[bool, bool], times_ms: Ints, thrust: Floats, torque: Floats
) -> tuple[Flags, Flags]:
    frozen, first = np.zeros(len(times_ms), np.bool_), np.zeros(len(times_ms), np.bool_)
    for tick in range(len(times_ms)):
        step_ms = min(times_ms[tick] - watch[0], _LONGEST_STEP_MS)
        for at, load, is_watched in ((2, thrust[tick], watched[0]), (4, torque[tick], watched[1])):
            if is_watched and (load == watch[at] or np.isnan(load)):
                watch[at + 1] += step_ms
            else:
                watch[at], watch[at + 1] = load, 0.0
        frozen[tick] = max(watch[3], watch[5]) >= _FROZEN_AFTER_MS
        first[tick] = frozen[tick] and not watch[1]
        watch[0], watch[1] = times_ms[tick], frozen[tick]
    return frozen, first
