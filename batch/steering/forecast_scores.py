"""Next-attitude forecasts of each method on the later part of a drive, and their scores."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from batch.scoring import mean_with_range
from batch.steering import paper
from batch.steering.attitude import fit_attitude
from batch.steering.residual import apply_linear, robust_linear
from batch.steering.trail import Trail, forecasts, trail_of
from storage.drives import Drive
from tunneling.arrays import Flags, Floats, Ints
from tunneling.channels import ATTITUDE
from tunneling.errors import NotEnoughDataError
from tunneling.model import Model
from tunneling.steering.planner import BAND
from tunneling.steering.rig import class_rows, plants_of
from tunneling.ticks import Ticks


class Forecast(NamedTuple):
    #: A row a tick, and a column for each of the first four of ``ATTITUDE``.
    deviations: Floats
    #: Half the width of the 90% band, where the method has one.
    band: Floats | None = None


class Comparison(NamedTuple):
    model: Model
    ticks: Ticks
    actual: Floats
    methods: dict[str, Forecast]


def compare(drive: Drive, test_from: int, seed: int = 0) -> Comparison:
    """Each method learns from the ticks before ``test_from`` and forecasts one step at a time.

    A step is a row of a table, or the paper's two minutes of a log. The efforts over the step are
    known. A reading that only repeats a held one is not scored.
    """
    machine, ticks = drive.machine, drive.ticks
    earlier = Drive(machine, ticks.take(slice(test_from)), drive.mapping)
    model = fit_attitude(earlier, quick=False)
    rows, plants = class_rows(model.settings["classes"]), plants_of(model)
    trail = trail_of(drive, np.flatnonzero(ticks.boring), rows, model.settings["step_m"])
    readings = _columns(trail.sights["readings"])
    ends, scored = _steps(drive, trail, readings)
    now, later = ends[:-1], ends[1:]
    tested = np.flatnonzero(ticks.boring)[later] >= test_from
    learned, tested = scored & ~tested, scored & tested
    if tested.sum() < 10:
        raise NotEnoughDataError("There are fewer than 10 new guidance readings to test on.")

    origins = np.zeros(len(readings), np.bool_)
    origins[ends] = True
    made = forecasts(plants, model.arrays["residual"], trail, origins)
    served = _columns(made.readings)[later]
    unchanged = readings[now]
    band = BAND * np.sqrt(np.tile(made.variance[later], 2))
    methods = {
        "served": Forecast(np.where(np.isnan(served), unchanged, served), band),
        "no_change": Forecast(unchanged),
        "linear": Forecast(_linear(readings[ends], trail.efforts[ends], learned)),
    }
    length_m = plants["length_m"][0, 0]
    samples = paper.samples_of(earlier, rows, length_m)
    networks = paper.by_row(
        samples, len(plants), lambda own: paper.fit_networks(own, paper.MEAN_BATCHES, seed)
    )
    inputs = paper.inputs_of(machine, trail.ticks, now, later, length_m)
    attitude = np.empty((len(later), 4))
    for row, each in enumerate(networks):
        own = trail.sights["ground"][later] == row
        attitude[own] = each.predict(inputs[own])
    head = attitude[:, :2]
    deviations = np.hstack([head, head - length_m * attitude[:, 2:]])
    methods["paper"] = Forecast(np.where(np.isnan(deviations), unchanged, deviations))

    return Comparison(
        model,
        trail.ticks.take(later[tested]),
        np.where(np.isnan(unchanged), np.nan, readings[later])[tested],
        {
            name: Forecast(values[tested], None if width is None else width[tested])
            for name, (values, width) in methods.items()
        },
    )


def _columns(readings: Floats) -> Floats:
    """From ticks × axes × readings to the order of ``ATTITUDE``."""
    return readings[..., :2].transpose(0, 2, 1).reshape(-1, 4)


def _steps(drive: Drive, trail: Trail, readings: Floats) -> tuple[Ints, Flags]:
    """The ticks at which steps meet, and which of the steps can be scored."""
    ends = np.arange(len(readings))
    whole = np.ones(len(ends) - 1, np.bool_)
    if drive.machine.row_is == "sample":
        periods, ends = np.unique(trail.ticks.time_ms // paper.STEP_MS, return_index=True)
        whole = (np.diff(periods) == 1) & np.diff(readings[ends, :2], axis=0).any(axis=1)
    known = np.isfinite(readings[ends, 0] + readings[ends, 1])
    return ends, whole & known[:-1] & known[1:]


def _linear(readings: Floats, efforts: Floats, learned: Flags) -> Floats:
    """A robust linear model of the change, from the last change, the attitude and the efforts."""
    changes = np.diff(readings, axis=0, prepend=readings[:1])
    inputs = np.hstack([readings[:-1], changes[:-1], efforts[1:], np.diff(efforts, axis=0)])
    inputs, wanted = np.nan_to_num(inputs), np.nan_to_num(changes[1:])
    weights = robust_linear(inputs[learned], wanted[learned], penalty=1.0)
    deviations: Floats = readings[:-1] + apply_linear(weights, inputs)
    return deviations


def quantities(actual: Floats) -> Iterator[tuple[str, int, Flags]]:
    """Each deviation that was logged: its name, its column, and the rows that have it."""
    for column, name in enumerate(ATTITUDE[:4]):
        if (known := np.isfinite(actual[:, column])).any():
            yield name, column, known


def measures(actual: Floats, forecast: Forecast) -> dict[str, float]:
    errors = np.abs(forecast.deviations - actual)
    taken = mean_with_range("mae_mm", np.nanmean(errors, axis=1))
    fits = []
    for name, column, known in quantities(actual):
        error = errors[known, column]
        taken[f"mae_{name}"] = error.mean()
        fits.append(1 - (error**2).mean() / max(actual[known, column].var(), 1e-9))
    taken["r2"], taken["r2_lowest"] = float(np.mean(fits)), min(fits)
    if forecast.band is not None:
        known = np.isfinite(errors + forecast.band)
        taken["coverage"] = (errors <= forecast.band)[known].mean()
    return taken
