"""The torque and thrust to expect at each tick."""

import numpy as np

from tunneling.advice import Advice, Alert, Columns
from tunneling.arrays import Floats, State
from tunneling.channels import CHANNELS
from tunneling.intervals.excursions import NO_EXCURSION, find_excursions
from tunneling.intervals.forecaster import Forecast, Forecaster, LoadModel
from tunneling.intervals.message import column
from tunneling.intervals.needs import LEAST_TICKS, LOADS, lacking
from tunneling.intervals.panel import (
    CLOCK_S,
    FIRST_GROUP,
    LOAD_COLUMNS,
    PUSH,
    delay_s,
    panel_table,
)
from tunneling.model import Model
from tunneling.site import Machine
from tunneling.ticks import Ticks

#: A new model first runs over this many past ticks, so that it starts on today's ground.
_RECENT_TICKS = 36
_COLUMNS = {load: [column(load, part) for part in Forecast._fields] for load in LOADS}
_STATUSES = np.array(["ok", "withheld"], dtype=object)
_REASONS = np.array([None, "Waiting for the first loads to be a minute old."], dtype=object)


class LoadAdvisor:
    def __init__(self, machine: Machine, model: Model | None, state: State | None) -> None:
        state = state or {}
        self._machine = machine
        self._recent: Floats = np.empty((0, FIRST_GROUP + len(machine.groups)))
        if "recent" in state and state["recent"].shape[1] == self._recent.shape[1]:
            self._recent = np.array(state["recent"])
        runs = state.get("runs", {})
        self._runs = {load: np.array(runs.get(load, NO_EXCURSION)) for load in LOADS}
        self._forecasters: dict[str, Forecaster] = {}
        self._model_id = ""
        self._why_not = _why_not(machine, model)
        if model is None or self._why_not:
            return
        self._model_id = model.settings["id"]
        saved = state["forecasters"] if state.get("model") == self._model_id else {}
        for load in model.settings["loads"]:
            self._forecasters[load] = Forecaster(
                load,
                LoadModel.from_arrays(model.arrays, load),
                delay_s(machine),
                model.settings["memory_ticks"],
                saved.get(load),
            )
            if load not in saved and len(self._recent):
                self._forecasters[load].forecast(self._recent)

    def advise(self, ticks: Ticks) -> Advice:
        table = panel_table(self._machine, ticks)
        self._recent = np.concatenate((self._recent, table[-_RECENT_TICKS:]))[-_RECENT_TICKS:]
        columns: Columns = {LOADS[load]: table[:, at].copy() for load, at in LOAD_COLUMNS.items()}
        if self._why_not:
            return Advice(columns | {"status": "no_model", "reason": self._why_not})
        alerts: list[Alert] = []
        blank = np.ones(len(table), np.uint8)
        for load, forecaster in self._forecasters.items():
            forecast = forecaster.forecast(table)
            columns.update(zip(_COLUMNS[load], forecast, strict=True))
            blank &= np.isnan(forecast.expected)
            alerts += self._alerts(load, table, forecast)
        columns["status"], columns["reason"] = _STATUSES[blank], _REASONS[blank]
        return Advice(columns, sorted(alerts))

    def save(self) -> State:
        return {
            "model": self._model_id,
            "recent": self._recent.copy(),
            "runs": {load: run.copy() for load, run in self._runs.items()},
            "forecasters": {load: each.save() for load, each in self._forecasters.items()},
        }

    def _alerts(self, load: str, table: Floats, forecast: Forecast) -> list[Alert]:
        machine, unit = self._machine, CHANNELS[LOADS[load]].unit
        after_s = machine.loads.alert_after_s if machine.row_is == "sample" else 0.0
        clock_s, pushes, loads = (table[:, at].copy() for at in (CLOCK_S, PUSH, LOAD_COLUMNS[load]))
        alerts = []
        for tick in find_excursions(
            clock_s, pushes, loads, *forecast[:3], float(after_s), self._runs[load]
        ):
            side = "above" if loads[tick] > forecast.high[tick] else "below"
            message = (
                f"{load.capitalize()} has stayed {side} its band: {loads[tick]:,.0f} {unit}, where "
                f"these settings should give {forecast.low[tick]:,.0f} to "
                f"{forecast.high[tick]:,.0f}."
            )
            alerts.append(Alert(tick, f"{load}_{side}_band", "warning", message))
        return alerts


def _why_not(machine: Machine, model: Model | None) -> str | None:
    if reason := lacking(machine):
        return reason
    if model is None:
        return (
            f"No load model yet. It needs at least {2 * LEAST_TICKS} of these rows in the archive, "
            "and does better with a few thousand. Then run `borewise train`."
        )
    if model.settings["groups"] != len(machine.groups):
        return (
            f"The load model is for {model.settings['groups']} thrust groups, and this machine has "
            f"{len(machine.groups)}. Run `borewise train`."
        )
    return None
