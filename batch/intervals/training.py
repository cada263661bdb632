"""Training the served load bands, and their losses for promotion."""

import hashlib
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingRegressor

from batch.intervals.states import Encoder
from batch.trees import export_boosting
from storage.drives import Drive
from tunneling.arrays import Flags, Floats
from tunneling.cleaning import learnable
from tunneling.errors import NotEnoughDataError
from tunneling.intervals.advisor import LoadAdvisor
from tunneling.intervals.forecaster import Forecast, LoadModel
from tunneling.intervals.message import column
from tunneling.intervals.needs import LEAST_TICKS, LOADS, lacking, loads_of, panel_channels
from tunneling.intervals.panel import CLOCK_S, LOAD_COLUMNS, SPEED, delay_s, panel_table
from tunneling.intervals.regression import (
    EXTRA_TERMS,
    FIRST_UNIT,
    Regression,
    regress,
    start_filter,
)
from tunneling.intervals.rival import interval_score, persistence
from tunneling.intervals.states import States
from tunneling.model import Model
from tunneling.site import Machine
from tunneling.ticks import Ticks
from tunneling.trees import Trees

#: The newest ticks that training reads: some 550 hours of boring at the default cadence.
MOST_TICKS = 200_000
_TUNING_TICKS = 20_000
# The ticks that a forecaster runs over before it is scored.
_WARM_UP_TICKS = 2_000
_LEVEL_DRIFTS, _WEIGHT_DRIFTS, _ANGLE_GAINS = (1e-3, 1e-2, 0.1, 1.0), (1e-6, 1e-4, 1e-2), (0.0, 3.0)


def fit(drive: Drive, seed: int, quick: bool) -> Model:
    machine = drive.machine
    if reason := lacking(machine):
        raise NotEnoughDataError(reason)
    ticks = drive.ticks.take(np.flatnonzero(drive.ticks.boring)[-MOST_TICKS:])
    if len(ticks) < LEAST_TICKS:
        raise NotEnoughDataError(
            f"Load intervals need {LEAST_TICKS} ticks of boring to learn from, besides those to "
            f"test on. There are {len(ticks)}."
        )
    _check_alive(machine, ticks, "training")
    table = panel_table(machine, ticks)
    arrays: dict[str, NDArray[Any]] = {}
    for load in loads_of(machine):
        steady = ticks.now(LOADS[load])[cleaned(machine, ticks, load)]
        states = Encoder(steady).states(steady)
        fitted = _fit_load(table, LOAD_COLUMNS[load], delay_s(machine), states, seed, quick)
        arrays |= fitted.to_arrays(load)
    step_s = float(np.median(np.diff(table[:, CLOCK_S]))) or np.inf
    settings = {
        "id": hashlib.sha256(b"".join(each.tobytes() for each in arrays.values())).hexdigest()[:16],
        "loads": loads_of(machine),
        "groups": len(machine.groups),
        # Bands follow the errors of the last 25 minutes, or of enough ticks to show their tails.
        "memory_ticks": float(np.clip(1500 / step_s, 40, 300)),
        "tuning": {
            load: arrays[f"{load}.regression.tuning"].tolist() for load in loads_of(machine)
        },
    }
    return Model(settings, arrays, float(drive.ticks.progress[-1]))


def cleaned(machine: Machine, ticks: Ticks, load: str) -> Flags:
    """The ticks that the paper's states are learned from. The bands learn from start-ups too."""
    panel = [name for name in panel_channels(machine) if np.isnan(ticks.now(name)).mean() < 0.5]
    known: Flags = ~np.isnan(ticks.now(LOADS[load]))
    clean = known & learnable(ticks, [LOADS[load], *panel])
    # Pushes may be too short to show a steady phase.
    return clean if clean.sum() >= LEAST_TICKS // 2 else known


def forecasts(machine: Machine, model: Model, ticks: Ticks) -> dict[str, Forecast]:
    """What a worker would publish for these boring ticks, by load."""
    advisor = LoadAdvisor(machine, model, None)
    blocks = [
        advisor.advise(ticks.take(slice(start, start + 20_000))).columns
        for start in range(0, len(ticks), 20_000)
    ]
    return {
        load: Forecast(
            *(
                np.concatenate([each[column(load, part)] for each in blocks])
                for part in Forecast._fields
            )
        )
        for load in LOADS
        if column(load, "expected") in blocks[0]
    }


def losses(drive: Drive, model: Model | None, test_from: int) -> Floats:
    """The interval score, averaged over the loads. Each is scaled so that the rival's mean is 1."""
    machine, boring = drive.machine, np.flatnonzero(drive.ticks.boring)
    boring = boring[max(int(np.searchsorted(boring, test_from)) - _WARM_UP_TICKS, 0) :]
    ticks, tested = drive.ticks.take(boring), boring >= test_from
    _check_alive(machine, ticks.take(tested), "test")
    table = panel_table(machine, ticks)
    served = forecasts(machine, model, ticks) if model else {}
    parts = []
    for load in loads_of(machine):
        actual = table[:, LOAD_COLUMNS[load]]
        _, low, high = persistence(table[:, CLOCK_S], actual, delay_s(machine))
        score = rival = interval_score(actual, low, high)
        if model:
            band = served.get(load)
            score = interval_score(actual, band.low, band.high) if band else rival * np.nan
        parts.append(score[tested] / np.nanmean(rival[tested]))
    found = np.full(len(drive.ticks) - test_from, np.nan)
    found[boring[tested] - test_from] = np.mean(parts, axis=0)
    return found


def _check_alive(machine: Machine, ticks: Ticks, purpose: str) -> None:
    for channel in (LOADS[load] for load in loads_of(machine)):
        values = ticks.now(channel)
        live = np.count_nonzero(np.diff(values[~np.isnan(values)]))
        # A coarse gauge repeats itself, but not nineteen times in twenty.
        if live <= 0.05 * len(ticks):
            fault = "has no values" if np.isnan(values).all() else "is frozen or missing"
            raise NotEnoughDataError(
                f"The channel {channel} looks dead: it {fault} in the {purpose} data. Mend the "
                "sensor, or take the channel out of the site file."
            )


def _fit_load(
    table: Floats, at: int, delay: float, states: States, seed: int, quick: bool
) -> LoadModel:
    regression = _tune_regression(table[-_TUNING_TICKS:], at, delay)
    linear, units, features, state = regress(table, at, delay, regression, start_filter(regression))
    loads = table[:, at]
    errors = np.clip((loads - linear) / units, -300, 300)
    rows = np.flatnonzero(~np.isnan(errors))
    if len(rows) < LEAST_TICKS // 2:
        raise NotEnoughDataError(
            f"Only {len(rows)} ticks have a load, and another a minute before, to learn from."
        )
    features, errors = np.nan_to_num(features[rows]), errors[rows]
    # Neighbors are alike, so whole runs are held out: every fifth.
    held_out = np.arange(len(rows)) // np.clip(len(rows) // 50, 1, 500) % 5 == 4

    # Squared error would chase a spike, though the spread must know of it.
    tamed = np.clip(errors, -20, 20)
    correction = _boost(features, tamed, held_out, "squared_error", 30 if quick else 100, seed)
    errors -= correction.predict(features)[:, 0]
    spread = _boost(features, np.abs(errors) + 0.01, held_out, "gamma", 20 if quick else 50, seed)
    ratios = errors[held_out] / np.exp(spread.predict(features[held_out])[:, 0])
    recent = max(np.abs(ratios).mean(), 0.05)
    sides = np.maximum(np.quantile(ratios, [0.05, 0.95]) * [-1, 1] / recent, 1)
    return LoadModel(
        regression._replace(weights=state.weights, covariance=state.covariance),
        correction,
        spread,
        states,
        np.append(sides, recent),
    )


def _tune_regression(table: Floats, at: int, delay: float) -> Regression:
    """The drifts with the smallest forward error, and the filter after a pass with them."""
    center, scale = np.transpose([_standard(values) for values in table[:, SPEED:].T]).copy()
    loads = table[:, at]
    known = loads[~np.isnan(loads)]
    if len(known) < 2:
        raise NotEnoughDataError("A load channel has no values in the newest training data.")
    least_unit = max(1e-4 * known.mean(), 1e-3)
    first_unit = max(np.abs(np.diff(known)).mean(), least_unit)
    terms = len(center) + EXTRA_TERMS
    trials = []
    for drifts in itertools.product(_LEVEL_DRIFTS, _WEIGHT_DRIFTS, _ANGLE_GAINS):
        tuning = np.array([*drifts, first_unit, least_unit])
        regression = Regression(center, scale, tuning, np.zeros(terms), 10 * np.eye(terms))
        linear, _, _, state = regress(table, at, delay, regression, start_filter(regression))
        errors = np.abs(loads - linear)
        errors = errors[~np.isnan(errors)]
        if len(errors):  # The first tenth only shows how fast the filter settles.
            tuning[FIRST_UNIT] = max(errors[len(errors) // 10 :].mean(), least_unit)
        trials.append(regression._replace(weights=state.weights, covariance=state.covariance))
    return min(trials, key=lambda each: each.tuning[FIRST_UNIT])


def _standard(values: Floats) -> tuple[float, float]:
    """A setting's center and scale. One that stood still may yet be moved by a few percent."""
    known = values[~np.isnan(values)]
    if not len(known) or known.mean() <= 0:
        return 1.0, np.inf
    return known.mean(), max(known.std(), 0.05 * known.mean())


def _boost(
    features: Floats, target: Floats, held_out: Flags, loss: str, most_trees: int, seed: int
) -> Trees:
    boosting = HistGradientBoostingRegressor(
        loss=loss,
        max_iter=most_trees,
        learning_rate=0.12,
        max_depth=5,
        min_samples_leaf=40,
        max_features=0.5,
        early_stopping=True,
        n_iter_no_change=5,
        tol=1e-4,
        random_state=seed,
    )
    boosting.fit(
        features[~held_out], target[~held_out], X_val=features[held_out], y_val=target[held_out]
    )
    return export_boosting(boosting)
