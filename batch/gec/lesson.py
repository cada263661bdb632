"""What the rivals learn from: a drive's stations, with the classes known at its end."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.stats import spearmanr
from sklearn.ensemble import ExtraTreesClassifier

from storage.drives import Drive
from tunneling.arrays import Flags, Floats, Ints
from tunneling.channels import CHANNELS, GROUPS
from tunneling.errors import NotEnoughDataError
from tunneling.gec.needs import lacking
from tunneling.gec.response import LONG_FEATURES_M, RANKS, Smoother, scale
from tunneling.gec.stations import DRIVE, KEY_VALUES, Stations
from tunneling.gec.trail import along

#: Some minutes of boring: long enough to average out vibration, short enough to notice a fault.
STATION_M = 0.2
_LEAST_STATIONS, _LEAST_OF_A_CLASS = 30, 5
_MOST_COLUMNS = 75
#: Enough to judge a column by.
_SAMPLE = 5_000


@dataclass(frozen=True)
class Lesson:
    #: One tick a station. Advice on it is the advice that the whole drive gets at those ticks.
    drive: Drive
    columns: tuple[str, ...]
    station_m: float
    #: A row a station: ``KEY_VALUES``, then ``columns``.
    values: Floats
    #: 0 where the ground is not mapped, or not far enough behind the last face.
    gec: Ints

    @property
    def names(self) -> tuple[str, ...]:
        return (*KEY_VALUES, *self.columns)

    @property
    def mapped(self) -> Flags:
        return self.gec > 0

    @property
    def seen(self) -> Ints:
        return np.unique(self.gec[self.mapped])

    @property
    def nearest_seen(self) -> Ints:
        """For each class, the place in ``seen`` of itself or its nearest neighbor."""
        codes = np.arange(len(self.drive.machine.ground.classes)) + 1
        places: Ints = np.abs(codes[:, None] - self.seen).argmin(axis=1)
        return places

    def standardized(self, rows: Flags, inputs: Ints) -> tuple[Floats, Floats, Floats]:
        """Those values with zero mean and unit variance, and the means and spreads taken out."""
        values = self.values[rows][:, inputs]
        values = np.where(np.isnan(values), self.quantiles[inputs, len(RANKS) // 2], values)
        center, spread = values.mean(axis=0), values.std(axis=0)
        spread[spread <= 1e-9 * np.abs(center)] = 1.0
        return (values - center) / spread, center, spread

    @cached_property
    def along_m(self) -> Floats:
        return along(self.drive.machine, self.drive.ticks)

    @cached_property
    def usable(self) -> Flags:
        return _varies(self.values[self.mapped])

    @cached_property
    def quantiles(self) -> Floats:
        return self.quantiles_at(RANKS)

    def quantiles_at(self, ranks: Floats) -> Floats:
        """A row a value; NaN for those that are not usable."""
        quantiles = np.full((len(self.names), len(ranks)), np.nan)
        known = self.values[self.mapped][:, self.usable]
        quantiles[self.usable] = np.nanquantile(known, ranks, axis=0).T
        return quantiles

    @cached_property
    def features(self) -> Floats:
        """As ``Response.features``, a row a station."""
        smoother = Smoother(len(self.names), LONG_FEATURES_M)
        return smoother.follow(scale(self.values, self.quantiles), self.along_m)[1:]


def lesson_of(drive: Drive, station_m: float = STATION_M) -> Lesson:
    machine, ticks = drive.machine, drive.ticks
    if reason := lacking(machine):
        raise NotEnoughDataError(reason)
    station_m = station_m if machine.row_is == "sample" else 0.0
    offered = tuple(
        name for name in ticks.names if name not in CHANNELS or name in (*GROUPS, "screw_rpm")
    )
    values, closing = Stations(offered, station_m).follow(ticks)
    stations = ticks.take(closing)
    gec = drive.mapping.classes(stations, machine.direction)
    if len(ticks):
        face_m = along(machine, ticks.take(slice(-1, None)))[0]
        gec[along(machine, stations) > face_m - machine.ground.mapping_lag_m] = 0
    _check(drive, values, gec)

    chosen = _choose_columns(values[gec > 0], gec[gec > 0])
    columns = tuple(offered[place - len(KEY_VALUES)] for place in chosen)
    means = np.ascontiguousarray(values[:, [*range(len(DRIVE)), *chosen]].T)
    stations = replace(stations, names=(*DRIVE, *columns), latest=means, means=means)
    values = np.ascontiguousarray(values[:, [*range(len(KEY_VALUES)), *chosen]])
    return Lesson(Drive(machine, stations, drive.mapping), columns, station_m, values, gec)


def _check(drive: Drive, values: Floats, gec: Ints) -> None:
    name, ground = drive.machine.name, drive.machine.ground
    counts = np.bincount(gec, minlength=len(ground.classes) + 1)[1:]
    if not len(drive.mapping):
        raise NotEnoughDataError(f"{name} has no mapping. Add it with `borewise mapping`.")
    if counts.sum() < _LEAST_STATIONS:
        chainage_m = drive.ticks.chainage_m[~np.isnan(drive.ticks.chainage_m)]
        reach = f" ({chainage_m[0]:,.0f} to {chainage_m[-1]:,.0f} m)" if len(chainage_m) else ""
        raise NotEnoughDataError(
            f"Too little of the ground that {name} has bored{reach} is mapped. Training needs "
            f"{_LEAST_STATIONS * STATION_M:g} m of steady boring or {_LEAST_STATIONS} rows of a "
            f"table, at least {ground.mapping_lag_m:g} m behind the face."
        )
    if (counts >= _LEAST_OF_A_CLASS).sum() < 2:
        raise NotEnoughDataError(
            f"The mapped ground is class {ground.classes[counts.argmax()]} almost throughout. "
            "Training needs a second class."
        )
    if not _varies(values[gec > 0, :2]).any():
        raise NotEnoughDataError("Thrust and torque are dead: they are empty, or never change.")


def _varies(values: Floats) -> Flags:
    mostly_there = np.isnan(values).mean(axis=0) < 0.5
    varies: Flags = mostly_there & (np.fmax.reduce(values) > np.fmin.reduce(values))
    return varies


def _choose_columns(values: Floats, gec: Ints) -> list[int]:
    """The places of the source's columns that may describe the ground."""
    stride = len(gec) // _SAMPLE + 1
    values, gec = values[::stride], gec[::stride]
    chosen = []
    for place in np.flatnonzero(_varies(values)).tolist():
        column = values[~np.isnan(values[:, place]), place]
        # A clock or a counter tells where the machine is. A code may be the class itself, added
        # to the table in hindsight. Neither says anything about new ground.
        if place >= len(KEY_VALUES) and len(np.unique(column)) > 12 and not _counts(column):
            chosen.append(place)
    if len(chosen) <= _MOST_COLUMNS:
        return chosen
    forest = ExtraTreesClassifier(30, min_samples_leaf=10, random_state=0)
    importances = forest.fit(np.nan_to_num(values[:, chosen]), gec).feature_importances_
    return sorted(chosen[place] for place in np.argsort(-importances)[:_MOST_COLUMNS])


def _counts(column: Floats) -> bool:
    return bool(abs(spearmanr(column, np.arange(len(column))).statistic) > 0.95)
