"""Steering advice, a row a tick."""

import numpy as np

from tunneling.advice import Advice, Alert, Columns
from tunneling.arrays import Floats, Ints, State
from tunneling.model import Model
from tunneling.site import Machine
from tunneling.steering import wording
from tunneling.steering.needs import controls
from tunneling.steering.pilot import Pilot
from tunneling.steering.records import AXIS, MACHINE, Alarm, Reason, Records, Stage
from tunneling.steering.rig import NO_PREVIEWS, class_rows, previews, rig_of
from tunneling.steering.sights import controls_of, sights_of, step_starts
from tunneling.ticks import Ticks

_STATUSES = np.array(["withheld" if reason else "ok" for reason in Reason], object)


def suits(model: Model, machine: Machine) -> bool:
    """Whether the model was trained on this machine's controls and kind of row."""
    settings = model.settings
    return bool(
        settings["controls"] == list(controls(machine))
        and settings["group_angles_deg"] == list(machine.group_angles_deg)
        and settings["is_table"] == (machine.row_is != "sample")
    )


class SteeringAdvisor:
    def __init__(self, machine: Machine, model: Model | None, state: State | None) -> None:
        self._machine, self._state = machine, state or {}
        self._pilot: Pilot | None = None
        self._off: Columns = {"status": "no_model", "reason": wording.NO_MODEL}
        if model is None:
            return
        if not suits(model, machine):
            self._off = {"status": "withheld", "reason": wording.OTHER_MACHINE}
            return
        self._pilot = pilot = Pilot(rig_of(machine, model))
        self._model_id = [model.version, model.trained_until]
        self._step_m, self._rows = model.settings["step_m"], class_rows(model.settings["classes"])
        doubt = wording.direction_only(model.settings["effects"])
        self._reasons = np.array([wording.REASONS.get(each, doubt) for each in Reason], object)
        self._kind = None if doubt else machine.kind
        if state:
            pilot.machines = np.array(state["machine"]).view(MACHINE)
            pilot.axes = np.array(state["axes"]).view(AXIS)
            if state["model"] != self._model_id:
                pilot.axes["stage"] = np.minimum(pilot.axes["stage"], Stage.NEW_MODEL)
                pilot.axes["residual"] = pilot.axes["integral"] = pilot.machines["planned"] = 0

    def advise(self, ticks: Ticks, ground: Ints) -> Advice:
        pilot, machine = self._pilot, self._machine
        if pilot is None:
            return Advice(dict(self._off))
        known = pilot.machines[0]
        last_m = known["distance_m"] if known["ticks"] else np.nan
        starts = step_starts(machine, ticks.distance_m, self._step_m, last_m)
        ahead = NO_PREVIEWS
        if starts.any():
            ahead = previews(machine, ticks.chainage_m[starts], self._step_m)
        sights = sights_of(ticks, self._rows.take(ground, mode="clip"), starts)
        answers, setpoints, changes = pilot.answer(sights, controls_of(machine, ticks), ahead)

        reasons, kind = answers["reason"].astype(np.intp), self._kind
        position, heading = answers["position"], answers["heading"]
        path, held = answers["path"], answers["held"]
        columns: Columns = {
            "status": _STATUSES[reasons],
            "reason": self._reasons[reasons],
            "horizontal_mm": position[:, 0],
            "vertical_mm": position[:, 1],
            "heading_horizontal_mm_m": heading[:, 0],
            "heading_vertical_mm_m": heading[:, 1],
            "instruction": [
                wording.instruction(kind, right, up) if right == right else None
                for right, up in answers["shown"].tolist()
            ],
            "setpoints": setpoints,
            "changes": changes,
            "followed": answers["followed"] > 0,
            "path_horizontal_mm": path[:, 0],
            "path_vertical_mm": path[:, 1],
            "path_band_mm": answers["path_band"],
            "held_horizontal_mm": held[:, 0],
            "held_vertical_mm": held[:, 1],
            "held_band_mm": answers["held_band"],
            "crossing_m": answers["crossing_m"],
        }
        return Advice(columns, _alerts(answers["alarm"], position, pilot.rig.limits))

    def save(self) -> State:
        if self._pilot is None:
            return self._state
        return {
            "model": self._model_id,
            "machine": self._pilot.machines.view(np.float64).copy(),
            "axes": self._pilot.axes.view(np.float64).copy(),
        }


def _alerts(alarms: Floats, position: Floats, limits: Records) -> list[Alert]:
    texts: dict[tuple[int, int], list[str]] = {}
    for tick, side in zip(*np.isfinite(alarms).nonzero(), strict=True):
        level, positive = int(abs(alarms[tick, side])), bool(alarms[tick, side] > 0)
        texts.setdefault((int(tick), level), []).append(
            wording.alarm_text(
                level, side, positive, position[tick, side], limits["tolerance"][side]
            )
        )
    return [
        Alert(tick, "tolerance_crossed", "critical", " ".join(parts))
        if level == Alarm.CROSSED
        else Alert(tick, "tolerance_ahead", "warning", " ".join(parts))
        for (tick, level), parts in texts.items()
    ]
