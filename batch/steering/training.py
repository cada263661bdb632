"""Training the steering model: the attitude model, then each method, then the best of them."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from batch.steering.attitude import LOG_STEP_M, fit_attitude
from batch.steering.environment import Outcome, close_loop
from batch.steering.trail import forecasts, trail_of
from batch.steering.tuning import tune
from storage.drives import Drive
from storage.progress import progress_bar
from tunneling.arrays import Floats
from tunneling.channels import ATTITUDE
from tunneling.errors import NotEnoughDataError
from tunneling.model import Model
from tunneling.site import Machine
from tunneling.steering.advisor import suits
from tunneling.steering.message import PATH_M
from tunneling.steering.records import HEAD
from tunneling.steering.rig import class_rows, plants_of
from tunneling.steering.sights import step_starts


class Budget(NamedTuple):
    #: Of each closed loop in the searches.
    machines: int
    pid_tries: int
    mpc_tries: int
    #: Zero leaves the method out.
    ppo_steps: int
    paper_steps: int


QUICK = Budget(10, 30, 6, 0, 0)
USUAL = Budget(30, 150, 40, 600_000, 60_000)
_LOOP_M = 200.0
#: Before the scored ticks, the estimator gets this far to settle.
_WARM_UP_M = 100.0


def fit(drive: Drive, seed: int, quick: bool) -> Model:
    model = fit_attitude(drive, quick)
    if not is_identified(model):
        return model
    return best_of(drive.machine, rivals(drive, model, QUICK if quick else USUAL, seed), seed)


def is_identified(model: Model) -> bool:
    return all(effect == "identified" for effect in model.settings["effects"])


def rivals(drive: Drive, model: Model, budget: Budget, seed: int) -> dict[str, Model]:
    """The attitude model with each method that steers by it."""
    machine = drive.machine
    loop = partial(close_loop, machine, count=budget.machines, meters=_LOOP_M, seed=seed)
    with progress_bar(f"Steering methods for {machine.name}", 4, "methods") as bar:
        methods = {"pid": tune(model, "pid", lambda each: loop(each).cost, budget.pid_tries)}
        bar.update()
        most_travel = loop(methods["pid"]).travel
        methods["mpc"] = tune(
            model, "mpc", lambda each: _cost_within(loop(each), most_travel), budget.mpc_tries
        )
        bar.update()
        if budget.ppo_steps:
            # Stable-Baselines3 takes seconds to import, which a quick fit should not pay.
            from batch.steering.paper import train_paper
            from batch.steering.ppo import train_ppo

            methods["ppo"] = train_ppo(machine, model, budget.ppo_steps, seed)
            bar.update()
            with suppress(NotEnoughDataError):
                methods["paper"] = train_paper(drive, model, budget.paper_steps, seed)
    return methods


def _cost_within(outcome: Outcome, most_travel: float) -> float:
    """MPC is to beat the PID without working the actuators harder."""
    return outcome.cost * max(outcome.travel / (0.97 * most_travel), 1.0)


def best_of(machine: Machine, methods: dict[str, Model], seed: int) -> Model:
    """The method with the lowest cost on plausible machines that none was tuned on."""
    count = 10 * len(methods) ** 2
    outcomes = {
        name: close_loop(machine, model, count, _LOOP_M, seed + 1000)
        for name, model in methods.items()
    }
    best = min(outcomes, key=lambda name: outcomes[name].cost)
    model = methods[best]
    scores = {name: outcome._asdict() for name, outcome in outcomes.items()}
    return replace(
        model,
        settings={**model.settings, "closed_loop": scores},
        arrays={**model.arrays, "followed_band": np.full(len(PATH_M), outcomes[best].band_mm)},
    )


def losses(drive: Drive, model: Model | None, test_from: int) -> Floats:
    """How far in mm each new reading of the head lies from what was expected a step before.

    The rival expects no change. A log cannot score advice that nobody followed, so a model is
    promoted on its forecasts, which all its methods steer by.
    """
    machine, ticks = drive.machine, drive.ticks
    first = int(np.searchsorted(ticks.distance_m, ticks.distance_m[test_from] - _WARM_UP_M))
    places = np.arange(first, len(ticks))
    heads = np.column_stack([ticks.now(name)[places] for name in ATTITUDE[:2]])
    starts = step_starts(machine, ticks.distance_m[places], LOG_STEP_M, np.nan)
    last_start = np.maximum.accumulate(np.arange(len(places)) * starts)
    expected = heads[np.append(0, last_start[:-1])]
    if model is not None and suits(model, machine):
        rows, step_m = class_rows(model.settings["classes"]), model.settings["step_m"]
        trail = trail_of(drive, places, rows, step_m)
        made = forecasts(plants_of(model), model.arrays["residual"], trail).readings[..., HEAD]
        expected = np.where(np.isnan(made), expected, made)
    is_new = np.diff(heads, axis=0, prepend=heads[:1]).any(axis=1) & ticks.boring[places]
    return np.where(is_new, np.abs(heads - expected).mean(axis=1), np.nan)[test_from - first :]
