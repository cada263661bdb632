"""The panel table: one line a tick, with all that a load forecast reads."""

import numpy as np

from tunneling.arrays import Floats
from tunneling.intervals.needs import LOADS
from tunneling.site import Machine
from tunneling.ticks import Ticks

#: A forecast knows a load only once it is this old. Fresher, it would just echo the gauge.
DELAY_S = 60.0
#: The share of loads that a band is to hold.
COVERAGE = 0.9

#: The columns. From ``SPEED`` on they are the operator's settings; thrust groups come last.
CLOCK_S, PUSH, PHASE, MEAN_RPM, TORQUE, THRUST, SPEED, RPM, SCREW, FIRST_GROUP = range(10)
LOAD_COLUMNS = dict(zip(LOADS, (TORQUE, THRUST), strict=True))


def panel_table(machine: Machine, ticks: Ticks) -> Floats:
    """NaN stands for a missing value, and for a channel that the machine lacks."""
    channels = (*LOADS.values(), "speed_mm_min", "rpm", "screw_rpm", *machine.groups)
    table = np.empty((len(ticks), TORQUE + len(channels)))
    table[:, CLOCK_S] = ticks.time_ms / 1000 if machine.row_is == "sample" else 0.0
    table[:, PUSH] = ticks.push
    table[:, PHASE] = ticks.phase
    table[:, MEAN_RPM] = ticks.mean("rpm")
    for column, name in enumerate(channels, TORQUE):
        table[:, column] = ticks.now(name)
    return table


def delay_s(machine: Machine) -> float:
    """In a table of cycles or rings the clock stands still, and every earlier row is known."""
    return DELAY_S if machine.row_is == "sample" else 0.0
