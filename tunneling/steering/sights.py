"""What the steering kernels read of a block of ticks."""

import numpy as np

from tunneling.arrays import Flags, Floats, Ints
from tunneling.channels import ATTITUDE
from tunneling.site import Machine
from tunneling.steering.needs import controls
from tunneling.steering.records import SIGHT, Records
from tunneling.ticks import Ticks


def sights_of(ticks: Ticks, ground_rows: Ints, starts: Flags) -> Records:
    """``starts`` marks the ticks that start a step."""
    sights = np.empty(len(ticks), SIGHT)
    sights["distance_m"], sights["push"] = ticks.distance_m, ticks.push
    sights["boring"], sights["guidance_age_s"] = ticks.boring, ticks.guidance_age_s
    sights["ground"] = ground_rows
    sights["step"] = starts.cumsum() * starts - 1
    readings = sights["readings"]
    for place, name in enumerate(ATTITUDE):
        readings[:, place % 2, place // 2] = ticks.now(name)
    return sights


def controls_of(machine: Machine, ticks: Ticks) -> Floats:
    """A row a tick. Means, since pressures flicker from one row to the next."""
    names = controls(machine)
    positions = np.empty((len(ticks), len(names)))
    for place, name in enumerate(names):
        positions[:, place] = ticks.mean(name)
    return positions


def step_starts(machine: Machine, distance_m: Floats, step_m: float, last_m: float) -> Flags:
    """Every row of a table, and in a log the first tick after each multiple of the step."""
    if machine.row_is != "sample":
        return np.ones(len(distance_m), np.bool_)
    steps = np.floor(np.concatenate(((last_m,), distance_m)) / step_m)
    starts: Flags = steps[1:] != steps[:-1]
    return starts
