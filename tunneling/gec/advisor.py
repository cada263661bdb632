"""The ground class at the face, tick by tick."""

from functools import lru_cache

import numpy as np

from tunneling.advice import Advice, Alert, Columns
from tunneling.arrays import Floats, Ints, State
from tunneling.gec import belief
from tunneling.gec.learned import GroundModel
from tunneling.gec.needs import lacking
from tunneling.gec.response import ResponseReader
from tunneling.gec.stations import KEY_VALUES
from tunneling.gec.trail import BEHIND_M, MAPPED, Trail, along
from tunneling.mapping import Mapping
from tunneling.model import Model
from tunneling.site import Machine
from tunneling.ticks import Ticks

NO_MODEL = (
    "No ground model yet. It needs bored ground that the geologist has mapped, in two classes or "
    "more: add it with `borewise mapping`, then run `borewise train`."
)
OTHER_CLASSES = "The ground model has other classes than the site file. Run `borewise train`."
NOTHING_TO_GO_BY = "No mapping behind the face, and no steady boring with working channels yet."
UNFAMILIAR = "The ground responds unlike any that the model has learned from."


class GroundAdvisor:
    def __init__(
        self, machine: Machine, model: Model | None = None, state: State | None = None
    ) -> None:
        state = state or {}
        self._machine, classes = machine, machine.ground.classes
        self._names = np.array([None, *classes], dtype=object)
        self._trail = Trail(machine, state.get("trail"))
        self._memory = np.zeros(len(belief.MEMORY))
        if state.get("classes") == list(classes):
            self._memory[:] = state["memory"]
        self._served: tuple[GroundModel, ResponseReader] | None = None
        self._silence: Columns = {"status": "no_model", "reason": NO_MODEL}
        if reason := lacking(machine):
            self._silence = {"status": "withheld", "reason": reason}
        elif model and model.settings["classes"] != list(classes):
            self._silence = {"status": "no_model", "reason": OTHER_CLASSES}
        elif model:
            learned = GroundModel.of(model)
            self._served = learned, ResponseReader(learned, state.get("response"))
            self._trust = np.array(learned.trust, np.float64)
            self._values = (*KEY_VALUES, *learned.columns)

    def advise(self, ticks: Ticks, mapping: Mapping) -> Advice:
        along_m = along(self._machine, ticks)
        if self._served is None:
            looks = self._trail.follow(ticks, along_m, mapping)
            unknown = {"gec": np.zeros(len(ticks), np.int64)}
            return Advice(self._silence | self._mapped(looks) | unknown)

        model, reader = self._served
        known, lag_m = model.knowledge, float(self._machine.ground.mapping_lag_m)
        features, readings, rows = response = reader.follow(ticks, along_m)
        looks = self._trail.follow(ticks, along_m, mapping, response)
        chances, calls = belief.weigh(
            looks,
            readings,
            rows,
            along_m,
            known.transitions,
            known.shares,
            known.weakness,
            self._trust,
            model.run_m,
            lag_m,
            self._memory,
        )
        belief.explain(calls, looks, features, readings, rows, known.typical)
        belief.watch(calls, readings, rows, along_m, self._memory)

        gec, evidence = calls[:, belief.CALL].copy(), self._evidence(calls)
        columns: Columns = self._mapped(looks) | {
            "status": "ok",
            "gec": gec,
            "class_name": self._names[gec].tolist(),
            "confidence": chances[np.arange(len(gec)), gec - 1],
            "probabilities": chances,
            "evidence": evidence,
            "unfamiliar": calls[:, belief.STRANGE] > 0,
            "method": model.method,
        }
        if not gec.all():
            columns["status"] = np.where(gec, "ok", "withheld").tolist()
            columns["reason"] = [None if code else NOTHING_TO_GO_BY for code in gec.tolist()]
        return Advice(columns, self._alerts(calls, evidence))

    def save(self) -> State:
        state = {
            "trail": self._trail.save(),
            "classes": list(self._machine.ground.classes),
            "memory": self._memory.copy(),
        }
        return state | ({"response": self._served[1].save()} if self._served else {})

    def _mapped(self, looks: Floats) -> Columns:
        return {
            "mapped_class": self._names[looks[:, MAPPED].astype(np.int64)].tolist(),
            "mapped_behind_m": looks[:, BEHIND_M].copy(),
        }

    def _evidence(self, calls: Ints) -> list[str | None]:
        reasons = list(zip(*calls.T[belief.FIRST_EVIDENCE : belief.STRANGE].tolist(), strict=True))
        texts = {each: _evidence(self._values, *each) for each in set(reasons)}
        return list(map(texts.__getitem__, reasons))

    def _alerts(self, calls: Ints, evidence: list[str | None]) -> list[Alert]:
        ticks, kinds = calls[:, belief.TURNED_FROM :].nonzero()
        classes, alert_from = self._machine.ground.classes, self._machine.ground.alert_from
        alerts = []
        for tick, is_unfamiliar in zip(ticks.tolist(), kinds.tolist(), strict=True):
            gec, before = calls[tick, belief.CALL], calls[tick, belief.TURNED_FROM]
            if is_unfamiliar:
                alerts.append(Alert(tick, "ground_unfamiliar", "warning", UNFAMILIAR))
            elif alert_from in classes[:gec]:
                why = f" ({evidence[tick]})" if evidence[tick] else ""
                text = f"Ground is turning from {classes[before - 1]} to {classes[gec - 1]}{why}."
                worst = gec == len(classes)
                alerts.append(
                    Alert(tick, "ground_worsening", "critical" if worst else "warning", text)
                )
        return alerts


@lru_cache(maxsize=10_000)
def _evidence(values: tuple[str, ...], first: int, second: int, by_mapping: int) -> str | None:
    named = [f"{values[abs(at) - 1]} {'high' if at > 0 else 'low'}" for at in (first, second) if at]
    return ", ".join(["mapping"] * by_mapping + named) or None
