"""The methods that ``evaluate intervals`` scores beside the paper's. Each gives a band a tick."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from batch.intervals.training import MOST_TICKS, fit, forecasts
from storage.drives import Drive
from tunneling.arrays import Floats, Ints
from tunneling.intervals.needs import loads_of, panel_channels
from tunneling.intervals.panel import (
    CLOCK_S,
    LOAD_COLUMNS,
    SPEED,
    THRUST,
    TORQUE,
    delay_s,
    panel_table,
)
from tunneling.intervals.rival import as_known, last_known, persistence, rolling_band


class Bands(NamedTuple):
    expected: Floats
    low: Floats
    high: Floats
    #: Counted from 1, for the methods that name a state.
    state: Floats | None = None

    def take(self, ticks: Ints) -> "Bands":
        state = None if self.state is None else self.state[ticks]
        return Bands(self.expected[ticks], self.low[ticks], self.high[ticks], state)


#: From a drive of boring ticks and the first to test: the bands of every tick, by load.
Method: TypeAlias = Callable[[Drive, int], dict[str, Bands]]


def served(drive: Drive, test_from: int) -> dict[str, Bands]:
    model = fit(dataclasses.replace(drive, ticks=drive.ticks.take(slice(test_from))), 0, False)
    found = forecasts(drive.machine, model, drive.ticks)
    return {load: Bands(*forecast[:4]) for load, forecast in found.items()}


def served_without_pressures(drive: Drive, test_from: int) -> dict[str, Bands]:
    """Thrust is nearly the sum of the group pressures, so this is its harder test."""
    if not drive.machine.groups:
        return {}
    machine = msgspec.structs.replace(drive.machine, group_angles_deg=())
    return served(dataclasses.replace(drive, machine=machine), test_from)


def served_60s_ahead(drive: Drive, test_from: int) -> dict[str, Bands]:
    """With settings as old as the loads: a forecast made a minute before."""
    machine, ticks = drive.machine, drive.ticks
    if not delay_s(machine):
        return {}
    known = last_known(ticks.time_ms / 1000, delay_s(machine))
    latest, means = ticks.latest.copy(), ticks.means.copy()
    for line in (
        ticks.names.index(name) for name in panel_channels(machine) if name in ticks.names
    ):
        latest[line], means[line] = as_known(latest[line], known), as_known(means[line], known)
    older = dataclasses.replace(ticks, latest=latest, means=means, phase=ticks.phase[known.clip(0)])
    return served(dataclasses.replace(drive, ticks=older), test_from)


def last_load(drive: Drive, test_from: int) -> dict[str, Bands]:
    table, delay = panel_table(drive.machine, drive.ticks), delay_s(drive.machine)
    return {
        load: Bands(*persistence(table[:, CLOCK_S], table[:, LOAD_COLUMNS[load]], delay))
        for load in loads_of(drive.machine)
    }


def boosted_trees(drive: Drive, test_from: int) -> dict[str, Bands]:
    """The change since the last known load, from settings and history, with a rolling band."""
    table = panel_table(drive.machine, drive.ticks)
    known = last_known(table[:, CLOCK_S], delay_s(drive.machine))
    older = np.column_stack([as_known(values, known) for values in table.T])
    settings, history = table[:, SPEED:], older[:, [TORQUE, THRUST]]
    features = np.column_stack(
        [settings, settings - older[:, SPEED:], history, history[known.clip(0)]]
    )
    features = np.nan_to_num(features)
    bands = {}
    for load in loads_of(drive.machine):
        actual, before = table[:, LOAD_COLUMNS[load]], older[:, LOAD_COLUMNS[load]]
        rows = np.flatnonzero(~np.isnan(actual - before)[:test_from])[-MOST_TICKS:]
        trees = HistGradientBoostingRegressor(random_state=0, early_stopping=False)
        expected = before + trees.fit(features[rows], (actual - before)[rows]).predict(features)
        bands[load] = Bands(expected, *rolling_band(actual, expected, known))
    return bands


METHODS: dict[str, Method] = {
    "served": served,
    "persistence": last_load,
    "boosted_trees": boosted_trees,
    "served_without_pressures": served_without_pressures,
    "served_60s_ahead": served_60s_ahead,
}
