"""What the machine's response alone says about the ground, station by station."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from tunneling.arrays import Floats, Ints, State, kernel
from tunneling.gec.learned import FLOOR, GroundModel
from tunneling.gec.stations import KEY_VALUES, Stations
from tunneling.ticks import Ticks
from tunneling.trees import Trees

#: Values are scaled by their rank, so that a wild one weighs no more than a rare one.
RANKS = np.linspace(0.02, 0.98, 17)
_SCALED = np.array([NormalDist().inv_cdf(rank) for rank in RANKS])
#: The lines of a smoothed row: this station, and its means over a short and a long way back.
NOW, SHORT, LONG = range(3)
SHORT_M, LONG_FEATURES_M, _LONG_READINGS_M = 4.0, 20.0, 60.0
#: The columns of a reading. The log odds of the classes against their shares start at ``ODDS``.
WEAKNESS, UNFAMILIAR, SEEING, ODDS = range(4)
_KEY = len(KEY_VALUES)


class Response(NamedTuple):
    """Row 0 is the last station before these ticks, all zero if there was none."""

    #: Station × line × scaled value.
    features: Floats
    #: Station × line × column of a reading.
    readings: Floats
    #: The row that holds at each tick.
    rows: Ints


class ResponseReader:
    def __init__(self, model: GroundModel, state: State | None = None) -> None:
        state = state or {}
        self._model = model
        self._stations = Stations(model.columns, model.station_m, state.get("stations"))
        self._features = Smoother(len(model.knowledge.quantiles), LONG_FEATURES_M)
        self._readings = Smoother(ODDS + len(model.classes), _LONG_READINGS_M)
        if state:
            # Every model's readings are on one scale, so the next model goes on from them.
            self._readings.load(state["readings"])
            if state["stations"]["key"] == self._stations.key:
                self._features.load(state["features"])

    def follow(self, ticks: Ticks, along_m: Floats) -> Response:
        values, closing = self._stations.follow(ticks)
        rows = closing.searchsorted(np.arange(len(ticks)), "right")
        if not len(closing):
            return Response(self._features.last, self._readings.last, rows)
        known, (predictor, inputs, outputs) = self._model.knowledge, self._model.reader
        along_m = along_m[closing]
        features = self._features.follow(scale(values, known.quantiles), along_m)
        if isinstance(predictor, Trees):
            chances = predictor.predict(features[1:].reshape(len(values), -1))
        else:
            given, medians = values[:, inputs], known.quantiles[inputs, len(RANKS) // 2]
            chances = predictor.predict(np.where(np.isnan(given), medians, given))
        readings = _read(
            values,
            features,
            chances,
            known.familiar,
            known.weakness_weights,
            known.typical,
            known.shares,
            outputs,
        )
        return Response(features, self._readings.follow(readings, along_m), rows)

    def save(self) -> State:
        parts = {"features": self._features.save(), "readings": self._readings.save()}
        return parts | {"stations": self._stations.save()}


class Smoother:
    """Means of the stations so far, in which a station fades with the distance behind the face."""

    def __init__(self, width: int, long_m: float) -> None:
        self._long_m = long_m
        self.last = np.zeros((1, 3, width))
        self._marks = np.zeros(3)  # Where the last station was, and the weight of each mean.

    def follow(self, values: Floats, along_m: Floats) -> Floats:
        """The last row so far, then a row for each of these stations."""
        rows = _smooth(values, along_m, self._long_m, self.last, self._marks)
        self.last = rows[-1:].copy()
        return rows

    def save(self) -> State:
        return {"last": self.last.copy(), "marks": self._marks.copy()}

    def load(self, state: State) -> None:
        if state["last"].shape == self.last.shape:
            self.last, self._marks = np.array(state["last"]), np.array(state["marks"])


@kernel
def scale(values: Floats, quantiles: Floats) -> Floats:
    """Each value as a normal score. One that is missing or unused is 0, the median."""
    scaled = np.zeros(values.shape)
    for column, knots in enumerate(quantiles):
        for station in range(len(values)):
            value, below, reached = values[station, column], 0, 0
            if np.isnan(value + knots[0]):
                continue
            for knot in knots:
                below, reached = below + (knot < value), reached + (knot <= value)
            if below < reached:  # A value that many stations share takes the middle of their ranks.
                scaled[station, column] = (_SCALED[below] + _SCALED[reached - 1]) / 2
            elif below in (0, len(knots)):
                scaled[station, column] = _SCALED[max(below - 1, 0)]
            else:
                part = (value - knots[below - 1]) / (knots[below] - knots[below - 1])
                scaled[station, column] = (1 - part) * _SCALED[below - 1] + part * _SCALED[below]
    return scaled


@kernel
def _smooth(values: Floats, along_m: Floats, long_m: float, last: Floats, marks: Floats) -> Floats:
    rows = np.empty((len(values) + 1, 3, values.shape[1]))
    for line in range(3):
        for column in range(values.shape[1]):
            rows[0, line, column] = last[0, line, column]
    for station in range(len(values)):
        step_m, marks[NOW] = abs(along_m[station] - marks[NOW]), along_m[station]
        for column in range(values.shape[1]):
            rows[station + 1, NOW, column] = values[station, column]
        for line in (SHORT, LONG):
            marks[line] = 1 + marks[line] * np.exp(-step_m / (SHORT_M if line == SHORT else long_m))
            for column in range(values.shape[1]):
                mean = rows[station, line, column]
                mean += (values[station, column] - mean) / marks[line]
                rows[station + 1, line, column] = mean
    return rows


@kernel
def _read(
    values: Floats,
    features: Floats,
    chances: Floats,
    familiar: Floats,
    weights: Floats,
    typical: Floats,
    shares: Floats,
    outputs: Ints,
) -> Floats:
    readings = np.zeros((len(values), ODDS + len(shares)))
    seen_shares, telling = np.zeros(chances.shape[1]), np.zeros(len(familiar))
    for gec, output in enumerate(outputs):
        seen_shares[output] += shares[gec]
        for column in range(len(telling)):
            telling[column] += shares[gec] * typical[gec, column] ** 2
    for station, reading in enumerate(readings):
        weakness, outside, key_outside, working, dead = weights[-1], 0, 0, 0.0, 0.0
        for column, value in enumerate(values[station]):
            weakness += weights[column] * features[station + 1, NOW, column]
            if value < familiar[column, 0] or value > familiar[column, 1]:
                outside, key_outside = outside + 1, key_outside + (column < _KEY)
            if np.isnan(value):
                dead += telling[column]
            else:
                working += telling[column]
        if dead > 0.4 * (
            dead + working
        ):  # Too many of the channels that tell classes apart are dead.
            continue
        reading[WEAKNESS], reading[SEEING] = weakness, 1.0
        reading[UNFAMILIAR] = key_outside >= 2 or outside > 0.25 * len(familiar)
        for gec, output in enumerate(outputs):
            odds = (chances[station, output] + FLOOR) / (seen_shares[output] + FLOOR)
            reading[ODDS + gec] = np.log(odds)
    return readings
