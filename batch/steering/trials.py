"""Closed loops on the simulator, which shares no dynamics with the learned environment."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from batch.steering.attitude import plain
from batch.steering.environment import FARTHEST_START_MM
from batch.steering.trail import NO_RESIDUAL, efforts_of
from tunneling.arrays import Flags, Floats
from tunneling.channels import ATTITUDE
from tunneling.model import Model
from tunneling.simulator.fleet import Fleet
from tunneling.simulator.scenario import Scenario
from tunneling.steering import records
from tunneling.steering.estimator import READING_M
from tunneling.steering.message import PATH_M
from tunneling.steering.needs import controls
from tunneling.steering.pilot import Pilot
from tunneling.steering.rig import NO_PREVIEWS, class_rows, plants_of, previews, rig_of

#: The advisor looks at guidance this often.
TICK_M = READING_M
_CLASSES = (2, 3, 4, 5)
#: What follows is scored apart from the start.
_SETTLED_M = 50.0

#: What a method is told of the simulator: nothing, its law and gain, or its state as well.
Insight = Literal["none", "dynamics", "state"]


class Condition(NamedTuple):
    gain: float = 1.0
    added_lag_m: float = 0.0
    wrong_class: bool = False
    #: The operator takes up the advice this often; at zero, whenever it changes.
    follows_every_s: float = 0.0


CONDITIONS = {
    "nominal": Condition(),
    "half_gain": Condition(gain=0.5),
    "gain_and_a_half": Condition(gain=1.5),
    "double_gain": Condition(gain=2.0),
    "added_lag": Condition(added_lag_m=1.5),
    "wrong_class": Condition(wrong_class=True),
    "slow_operator": Condition(follows_every_s=600.0),
}


class Trial(NamedTuple):
    #: A row a run.
    runs: pl.DataFrame
    #: The true deviation: ticks × runs × axes.
    deviation_mm: Floats


def trial(
    scenario: Scenario,
    model: Model | None,
    conditions: tuple[str, ...] = ("nominal",),
    insight: Insight = "none",
    meters: float = 200.0,
    starts: int = 5,
) -> Trial:
    """A run for each condition, class and start. Without a model the manual crew steers."""
    grid = np.meshgrid(
        np.arange(len(conditions)),
        _CLASSES,
        np.linspace(0, FARTHEST_START_MM, starts),
        indexing="ij",
    )
    kinds, classes, start_mm = (each.ravel() for each in grid)
    gain, lag_m, wrong, every_s = np.array([CONDITIONS[name] for name in conditions])[kinds].T
    way = np.random.default_rng(scenario.seed).uniform(0, 2 * np.pi, (len(kinds), 1))
    offsets = start_mm[:, None] * np.cos(way - (0, np.pi / 2))
    fleet = Fleet(scenario, len(kinds), TICK_M, offsets, classes, gain, lag_m)
    crew = _Crew(fleet, model, insight, wrong > 0, every_s) if model else None

    count = round(meters / TICK_M)
    deviations, efforts = np.empty((count, len(kinds), 2)), []
    for tick in range(count):
        reading = fleet.step(*crew.steer(tick)) if crew else fleet.step(None)
        deviations[tick] = reading.deviation_mm
        if tick % 5 == 0:  # Nobody changes the controls twice in less than this.
            efforts.append(fleet.truth().effort)

    radial, site = np.linalg.norm(deviations, axis=2), fleet.machine.steering
    settled = slice(round(min(_SETTLED_M, meters / 2) / TICK_M), None)
    beyond = np.abs(deviations) > (site.tolerance_horizontal_mm, site.tolerance_vertical_mm)
    runs = {
        "machine": scenario.kind,
        "seed": scenario.seed,
        "condition": np.take(conditions, kinds),
        "gec": classes,
        "start_mm": start_mm,
        "mean_deviation_mm": radial.mean(axis=0),
        "settled_deviation_mm": radial[settled].mean(axis=0),
        "settled_rms_mm": np.sqrt((radial[settled] ** 2).mean(axis=0)),
        "settled_largest_mm": radial[settled].max(axis=0),
        "beyond_tolerance": beyond.any(axis=2).mean(axis=0),
        "travel": np.abs(np.diff(efforts, axis=0)).sum(axis=(0, 2)) / meters,
        "band_coverage": crew.coverage(deviations) if crew else np.full(len(kinds), np.nan),
    }
    return Trial(pl.DataFrame(runs).fill_nan(None), deviations)


class _Crew:
    """Operators who take up the advice, given by the code that the advisor runs."""

    def __init__(
        self, fleet: Fleet, model: Model, insight: Insight, wrong: Floats, every_s: Floats
    ) -> None:
        self._fleet, self._insight, self._wrong, self._every_s = fleet, insight, wrong, every_s
        machine, count = fleet.machine, len(wrong)
        self._step_m, self._rows = model.settings["step_m"], class_rows(model.settings["classes"])
        self._scale = np.diag(efforts_of(machine, fleet.mix.T))
        if insight != "none":
            model = self._with_true_law(model)
        self._pilot = Pilot(rig_of(machine, model), count)
        self._sights = np.zeros(count, records.SIGHT)
        self._sights["boring"], self._sights["readings"] = 1, np.nan
        self._applied, self._looked_ms = np.full((count, 2), np.nan), np.zeros(count)
        self._paths: list[tuple[int, records.Records]] = []

    def steer(self, tick: int) -> tuple[Floats, Flags]:
        """Setpoints, NaN where the controls stay; and where the advice has left the crew to it."""
        reading, machine, sights = self._fleet.reading, self._fleet.machine, self._sights
        sights["distance_m"], sights["push"] = reading.distance_m, reading.push
        # The wrong class is two away from the true one.
        told = np.where(self._wrong, reading.gec % 4 + 2, reading.gec)
        sights["ground"] = self._rows.take(told, mode="clip")
        for place, name in enumerate(ATTITUDE):
            sights["readings"][:, place % 2, place // 2] = reading.values.get(name, np.nan)
        starts = tick % round(self._step_m / TICK_M) == 0
        sights["step"], ahead = -1, NO_PREVIEWS
        if starts:
            sights["step"] = np.arange(len(sights))
            ahead = previews(machine, reading.values["chainage_m"], self._step_m)
        if self._insight != "none" and tick:
            self._tell_truth()
        positions = np.column_stack([reading.values[name] for name in controls(machine)])
        paths = tick % 200 == 0
        answers, setpoints, _ = self._pilot.answer(sights, positions, ahead, paths)
        if paths:
            self._paths.append((tick, answers))

        targets = self._pilot.axes["target"]
        looks = reading.time_ms >= self._looked_ms + 1000 * self._every_s
        self._looked_ms[looks] = reading.time_ms[looks]
        acts = looks & (targets != self._applied).any(axis=1) & np.isfinite(setpoints[:, 0])
        self._applied[acts] = targets[acts]
        by_hand = answers["reason"] >= records.Reason.FAR_OFF
        return np.where(acts[:, None], setpoints, np.nan), by_hand

    def coverage(self, deviations: Floats) -> Floats:
        """For each run, the share of the predicted paths' points that came true within the band."""
        ahead, inside = np.rint(np.divide(PATH_M, TICK_M)).astype(int) - 1, []
        for tick, answers in self._paths:
            if tick + ahead[-1] < len(deviations):
                missed = np.abs(deviations[tick + ahead].transpose(1, 2, 0) - answers["path"])
                inside.append(missed <= answers["path_band"][:, None])
        share: Floats = np.mean(inside, axis=(0, 2, 3))
        return share

    def _with_true_law(self, model: Model) -> Model:
        """For the floor. The noise that the estimator expects stays as it was fitted."""
        fleet, plants = self._fleet, plants_of(model).copy()
        machine, law = fleet.machine, fleet.plant
        positions = np.column_stack([fleet.reading.values[name] for name in controls(machine)])
        neutral = efforts_of(machine, positions) - fleet.truth().effort * self._scale
        plants["neutral"], plants["lag_m"] = neutral.mean(axis=0), law.lag_m
        plants["bend"], plants["kick"] = law.bend / self._scale, law.turn / self._scale
        plants["follow"] = 1.0
        for name in (
            "straighten",
            "pivot_m",
            "sag",
            "usual_heading",
            "regrip_loss",
        ):
            plants[name] = 0.0
        plants["gain_doubt"] = plants["lag_doubt_m"] = 0.0
        if self._insight == "state":
            plants["turn"] = plants["side"] = 0.0
        return replace(
            model, arrays={**model.arrays, "plants": plain(plants), "residual": NO_RESIDUAL}
        )

    def _tell_truth(self) -> None:
        truth, axes = self._fleet.truth(), self._pilot.axes
        state = axes["state"]
        state[..., records.GAIN] = truth.gain[:, None]
        if self._insight == "state":
            state[..., records.POSITION] = truth.deviation_mm
            state[..., records.HEADING] = truth.heading_mm_m
            state[..., records.TURN_DRIFT] = truth.pull_mm_m2
            state[..., records.SIDE_DRIFT] = truth.slip_mm_m
            axes["lagged"] = truth.felt * self._scale + self._pilot.rig.plants["neutral"][0]
            # Nothing is left for the estimator to do.
            self._sights["readings"] = np.nan
            self._pilot.machines["distance_m"] = self._sights["distance_m"]
            axes["fresh_m"] = self._sights["distance_m"][:, None]
