"""The papers' cleaning. It picks what models learn from, and deletes nothing."""

from collections.abc import Iterable

import numpy as np

from tunneling.arrays import Flags
from tunneling.ticks import Phase, Ticks


def learnable(ticks: Ticks, channels: Iterable[str]) -> Flags:
    """Ticks in the steady phase where each of these channels has a value within 3σ of its mean."""
    lines = [ticks.mean(name) for name in channels]
    complete: Flags = ticks.phase == Phase.STEADY
    for line in lines:
        complete &= ~np.isnan(line)
    usual = complete.copy()
    for line in lines if complete.any() else ():
        mean, spread = line[complete].mean(), line[complete].std()
        # The last term keeps a constant channel, whose mean is off by rounding alone.
        usual &= np.abs(line - mean) <= 3 * spread + 1e-9 * abs(mean)
    return usual
