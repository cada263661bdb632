"""One load's forecast, band and state, from the panel table."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tunneling.arrays import Floats, State
from tunneling.intervals.conformal import NO_BANDS, adapt_bands
from tunneling.intervals.panel import CLOCK_S, LOAD_COLUMNS
from tunneling.intervals.regression import Filter, Regression, regress, start_filter
from tunneling.intervals.states import States, follow_states
from tunneling.trees import Trees


class LoadModel(NamedTuple):
    """One load's part of an ``intervals`` model."""

    regression: Regression
    #: What to add to the regression's forecast, in its error units.
    correction: Trees
    #: The logarithm of the error to expect after that, in the same units.
    spread: Trees
    states: States
    #: See ``tunneling.intervals.conformal``.
    factors: Floats

    def to_arrays(self, load: str) -> dict[str, NDArray[Any]]:
        return {
            f"{load}.{part}.{field}": array
            for part in self._fields[:-1]
            for field, array in getattr(self, part)._asdict().items()
        } | {f"{load}.factors": self.factors}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]], load: str) -> "LoadModel":
        return cls(
            Regression(*(arrays[f"{load}.regression.{field}"] for field in Regression._fields)),
            Trees.from_arrays(arrays, f"{load}.correction"),
            Trees.from_arrays(arrays, f"{load}.spread"),
            States(*(arrays[f"{load}.states.{field}"] for field in States._fields)),
            arrays[f"{load}.factors"],
        )


class Forecast(NamedTuple):
    """NaN until a load is old enough to use."""

    expected: Floats
    low: Floats
    high: Floats
    state: Floats
    state_low: Floats
    state_high: Floats


class Forecaster:
    def __init__(
        self, load: str, model: LoadModel, delay_s: float, memory_ticks: float, state: State | None
    ) -> None:
        self._column, self._model = LOAD_COLUMNS[load], model
        self._delay_s, self._memory_ticks = delay_s, memory_ticks
        if state is None:
            self._filter = start_filter(model.regression)
            self._factors, self._bands = model.factors.copy(), NO_BANDS
            self._belief = np.full(len(model.states.means), 1 / len(model.states.means))
        else:
            *parts, self._factors, self._bands, self._belief = map(np.array, state["arrays"])
            self._filter = Filter(*parts)

    def forecast(self, table: Floats) -> Forecast:
        model = self._model
        linear, units, features, self._filter = regress(
            table, self._column, self._delay_s, model.regression, self._filter
        )
        expected = np.maximum(linear + units * model.correction.predict(features)[:, 0], 0)
        low, high, self._bands = adapt_bands(
            table[:, CLOCK_S].copy(),
            table[:, self._column].copy(),
            expected,
            units,
            model.spread.predict(features).ravel(),
            self._delay_s,
            self._memory_ticks,
            self._factors,
            self._bands,
        )
        return Forecast(expected, low, high, *follow_states(expected, self._belief, *model.states))

    def save(self) -> State:
        arrays = (*self._filter, self._factors, self._bands, self._belief)
        return {"arrays": [array.copy() for array in arrays]}
