"""The trivial rival of the load bands, and the score by which all bands are compared."""

import numpy as np
import polars as pl

from tunneling.arrays import Floats, Ints
from tunneling.intervals.panel import COVERAGE

_ERRORS_KEPT = 500


def last_known(clock_s: Floats, delay_s: float) -> Ints:
    """For each tick, the newest earlier one that is at least that old; -1 where there is none."""
    old_enough = np.searchsorted(clock_s, clock_s - delay_s, side="right") - 1
    return np.minimum(old_enough, np.arange(len(clock_s)) - 1)


def as_known(values: Floats, known: Ints) -> Floats:
    """The values at those places, or the last before them that is not missing."""
    held = pl.Series(values, nan_to_null=True).fill_null(strategy="forward").to_numpy()
    return np.where(known < 0, np.nan, held[known])


def rolling_band(loads: Floats, expected: Floats, known: Ints) -> tuple[Floats, Floats]:
    """The forecast plus the 5% and 95% points of its latest known errors."""
    errors = pl.Series(loads - expected, nan_to_null=True)
    low, high = (
        errors.rolling_quantile(share, "linear", _ERRORS_KEPT, min_samples=5).to_numpy()
        for share in ((1 - COVERAGE) / 2, (1 + COVERAGE) / 2)
    )
    return expected + as_known(low, known), expected + as_known(high, known)


def persistence(clock_s: Floats, loads: Floats, delay_s: float) -> tuple[Floats, Floats, Floats]:
    """The last known load, and the low and high ends of its rolling band."""
    known = last_known(clock_s, delay_s)
    expected = as_known(loads, known)
    return expected, *rolling_band(loads, expected, known)


def interval_score(loads: Floats, low: Floats, high: Floats) -> Floats:
    """The band's width plus 20 times the miss. The true 5% and 95% points make it smallest."""
    miss = np.maximum(low - loads, 0) + np.maximum(loads - high, 0)
    score: Floats = high - low + 2 / (1 - COVERAGE) * miss
    return score
