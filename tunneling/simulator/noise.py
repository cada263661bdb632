"""Noise with a memory."""

import math

import numpy as np

from tunneling.arrays import Floats, kernel


@kernel
def _remember(shocks: Floats, start: float, memory: float) -> Floats:
    fresh = math.sqrt(1 - memory * memory)
    for step in range(len(shocks)):
        start = shocks[step] = memory * start + fresh * shocks[step]
    return shocks


def wander(
    random: np.random.Generator, count: int, steps: float, start: float | None = None
) -> Floats:
    """A series of unit variance that forgets its past over that many steps."""
    first = random.standard_normal() if start is None else start
    return _remember(random.standard_normal(count), first, math.exp(-1 / steps))
