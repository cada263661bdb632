"""The paper's load states: those of a Gaussian hidden Markov model, lightest first."""

import math
from typing import NamedTuple

import numpy as np

from tunneling.arrays import Floats, kernel


class States(NamedTuple):
    transitions: Floats
    means: Floats
    deviations: Floats
    #: The 5% and 95% points of the loads that training found in each state.
    lows: Floats
    highs: Floats


@kernel
def follow_states(
    loads: Floats,
    belief: Floats,
    transitions: Floats,
    means: Floats,
    deviations: Floats,
    lows: Floats,
    highs: Floats,
) -> Floats:
    """Lines for the likeliest state (counted from 1), its low and its high. Updates ``belief``.

    This is the forward filter: the paper's Viterbi path would need later loads.
    """
    found = np.full((3, len(loads)), np.nan)
    weights = np.empty(len(means))
    for tick in range(len(loads)):
        if math.isnan(loads[tick]):
            continue
        # Beyond the outer states, the widest would win, and not the nearest.
        load, total, best = min(max(loads[tick], lows[0]), highs[-1]), 0.0, 0
        for state in range(len(means)):
            prior = 1e-9
            for before in range(len(means)):
                prior += belief[before] * transitions[before, state]
            distance = (load - means[state]) / deviations[state]
            weights[state] = prior * math.exp(-0.5 * distance**2) / deviations[state] + 1e-300
            total += weights[state]
            best = state if weights[state] > weights[best] else best
        for state in range(len(means)):
            belief[state] = weights[state] / total
        found[0, tick], found[1, tick], found[2, tick] = best + 1, lows[best], highs[best]
    return found
