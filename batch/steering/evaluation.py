"""``borewise evaluate attitude`` and ``borewise evaluate policy``."""

from pathlib import Path
from typing import Literal

import numpy as np
import plotly.graph_objects as go
import polars as pl

from batch import scoring
from batch.scoring import Scores
from batch.steering import paper, training
from batch.steering.attitude import fit_attitude
from batch.steering.environment import close_loop
from batch.steering.forecast_scores import Forecast, compare, measures, quantities
from batch.steering.trials import CONDITIONS, TICK_M, Insight, trial
from storage.drives import Drive
from storage.progress import progress_bar
from storage.simulated_logs import simulated_drive
from tunneling.errors import NotEnoughDataError
from tunneling.model import Model
from tunneling.simulator.scenario import Scenario
from tunneling.steering.rig import class_rows, plants_of
from tunneling.steering.wording import AXES, direction_only

HEADLINE = (
    "mae_mm",
    "r2",
    "r2_shuffled",
    "coverage",
    "mean_deviation_mm",
    "below_manual",
    "below_pid",
    "travel_vs_pid",
)
Kind = Literal["gripper", "shield"]
_KINDS: tuple[Kind, ...] = ("gripper", "shield")
#: Models learn from one simulated drive and steer on others. Settings were chosen on yet others.
_LOG_SEED, _TRIAL_SEEDS = 0, (1, 2, 3, 4, 5)
_STRESS_SEEDS = _TRIAL_SEEDS[:3]
_LOG_M = 1_500.0
_FLOORS: dict[str, Insight] = {"floor": "dynamics", "floor_true_state": "state"}


def _manual_log(kind: Kind, meters: float) -> Drive:
    return simulated_drive(Scenario(kind, seed=_LOG_SEED, period_s=10, boring_share=0.8), meters)


def evaluate_attitude(drive: Drive | None, test_from: int | None, out: Path) -> Scores:
    """Forecasts of the last 30%, by default. Without a drive, of a simulated gripper TBM."""
    simulated = drive is None
    title = "Next attitude (simulated)" if simulated else "Next attitude"
    drive = drive or _manual_log("gripper", _LOG_M / 0.7)
    with progress_bar("Fitting and forecasting", 1, "drives"):
        found = compare(drive, int(0.7 * len(drive.ticks)) if test_from is None else test_from)
    scores = {name: measures(found.actual, each) for name, each in found.methods.items()}
    for taken in scores.values():
        taken["below_no_change"] = 1 - taken["mae_mm"] / scores["no_change"]["mae_mm"]
    straight = paper.on_straights(drive.machine, found.ticks)
    for name, each in found.methods.items() if straight.any() else ():
        there = measures(found.actual[straight], Forecast(each.deviations[straight]))
        scores[name]["r2_straights"] = there["r2"]
    as_written = _as_written(drive, found.model, scores) if simulated else {}
    settings = found.model.settings
    effects = pl.DataFrame(
        {
            "control": AXES,
            "verdict": settings["effects"],
            "effect": settings["effect"],
            "standard error": settings["effect_error"],
        }
    )
    for axis, _, effect, error in effects.rows():
        scores["served"] |= {f"effect_{axis}": effect, f"effect_{axis}_error": error}

    parts = []
    for method, forecast in found.methods.items():
        for name, column, known in quantities(found.actual):
            expected = forecast.deviations[known, column]
            band = np.nan if forecast.band is None else forecast.band[known, column]
            values = (found.actual[known, column], expected, expected - band, expected + band)
            parts.append(scoring.predictions(method, name, found.ticks.take(known), *values))
    scoring.write_predictions(out, parts)
    scoring.write_scores(out, scores)
    shown = ("mae_mm", "below_no_change", "r2", "r2_straights", "coverage")
    note = "Heading in mm/m after 4 m, for each mm or bar of effort. Positive is the physical sign."
    sections: dict[str, list[scoring.Part]] = {
        "Scores": [scoring.score_table(scores, shown)],
        "Each control's effect": [note, effects],
    }
    scoring.write_report(out, title, sections | as_written)
    return scores


def _as_written(drive: Drive, model: Model, scores: Scores) -> dict[str, list[scoring.Part]]:
    """Adds the R² in the paper's own setting to the scores, and returns its part of the report."""
    classes = model.settings["classes"]
    samples = paper.samples_of(drive, class_rows(classes), plants_of(model)["length_m"][0, 0])
    with progress_bar("The paper's own setting", 1, "drives"):
        fits = paper.shuffled_r2(samples, seed=0)
    for name in ("paper", "no_change"):
        # Row 0 is ground not yet mapped, of which the paper had none.
        every = np.array([each[name] for row, each in fits.items() if row])
        scores[name] |= {"r2_shuffled": every.mean(), "r2_shuffled_lowest": every.min()}
    names = ["unknown", *map(str, classes)]
    table = pl.DataFrame(
        [
            (names[row], int((samples.rows == row).sum()), name, *values.tolist())
            for row, each in fits.items()
            for name, values in each.items()
        ],
        ["gec", "samples", "method", *(f"{of} {to}" for of in ("head", "heading") for to in AXES)],
        orient="row",
    )
    note = (
        "R² on the whole drive's straights, with steady cleaned rows and networks for each class. "
        "The split is shuffled 4:1, not forward in time, which flatters what is learned. "
        "r2_shuffled is the mean over the known classes."
    )
    return {"The paper's own setting (shuffled)": [note, table]}


def evaluate_policy(
    drive: Drive | None, test_from: int | None, out: Path, full: bool = False
) -> Scores:
    """Closed loops: on the simulator, or for a site's drive in the environment learned from it."""
    budget = training.USUAL._replace(paper_steps=paper.PAPER_STEPS) if full else training.USUAL
    if drive is not None:
        return _on_learned(drive, test_from, out, budget)
    tables, plots, own = [], [], []
    for kind in _KINDS:
        log = _manual_log(kind, _LOG_M)
        methods = training.rivals(log, fit_attitude(log, quick=False), budget, _LOG_SEED)
        served = training.best_of(log.machine, methods, _LOG_SEED)
        own.append(methods["paper"].settings["own_setting"])
        runs, plot = _on_simulator(kind, methods, served)
        tables.append(runs)
        plots += [f"Served on the {kind}: {served.settings['method']}.", plot]
    runs = pl.concat(tables)
    scores = policy_scores(runs)
    scores["paper"] |= _own_setting(own)
    scoring.write_table(out, "runs", runs)
    scoring.write_scores(out, scores)
    shown = (*HEADLINE[3:], "settled_deviation_mm", "beyond_tolerance", "band_coverage")
    stressed = {name: scores[name] for name in ("served", "manual")}
    sections: dict[str, list[scoring.Part]] = {
        "True radial deviation over 200 m, start included": [scoring.score_table(scores, shown)],
        "By machine and class": [
            scoring.score_table(
                scores, [n for n in scores["served"] if n.startswith((*_KINDS, "gec"))]
            )
        ],
        "When the machine or the operator differs": [
            scoring.score_table(stressed, [f"{name}_deviation_mm" for name in CONDITIONS])
        ],
        "One run of each machine": plots,
    }
    scoring.write_report(out, "Steering in closed loop (simulated)", sections)
    return scores


def _on_simulator(
    kind: Kind, methods: dict[str, Model], served: Model
) -> tuple[pl.DataFrame, go.Figure]:
    winner, stresses = served.settings["method"], tuple(CONDITIONS)[1:]
    entrants: dict[str, Model | None] = {"served": served, "manual": None, **methods}
    entrants |= dict.fromkeys(_FLOORS, methods["mpc"])
    del entrants[winner]  # Its runs are those of ``served``.
    tables, plot = {}, go.Figure()
    total = len(entrants) * len(_TRIAL_SEEDS)
    with progress_bar(f"Steering the simulated {kind}", total, "fleets") as bar:
        for name, model in entrants.items():
            parts = []
            for seed in _TRIAL_SEEDS:
                scenario = Scenario(kind, seed=seed)
                done = trial(scenario, model, insight=_FLOORS.get(name, "none"))
                parts.append(done.runs)
                if name in ("served", "manual") and seed in _STRESS_SEEDS:
                    parts.append(trial(scenario, model, stresses, starts=2).runs)
                bar.update()
            tables[name] = pl.concat(parts)
            line = np.hypot(*done.deviation_mm[::10, -1].T).round(1)
            plot.add_scatter(x0=0, dx=10 * TICK_M, y=line, name=name)
    tables[winner] = tables["served"].filter(condition="nominal")
    plot.update_layout(xaxis_title="Bored (m)", yaxis_title="Radial deviation, simulated (mm)")
    named = [runs.select(pl.lit(name).alias("method"), pl.all()) for name, runs in tables.items()]
    return pl.concat(named), plot


def policy_scores(runs: pl.DataFrame) -> Scores:
    """From a row a run. Travel is compared machine by machine, since its units differ."""
    scores: Scores = {}
    for (method,), every in runs.group_by("method", maintain_order=True):
        usual = every.filter(condition="nominal")
        taken = scoring.mean_with_range("mean_deviation_mm", usual["mean_deviation_mm"].to_numpy())
        for name in ("settled_deviation_mm", "beyond_tolerance"):
            taken[name] = usual[name].to_numpy().mean()
        taken["settled_rms_mm"] = np.sqrt((usual["settled_rms_mm"].to_numpy() ** 2).mean())
        if method == "served":
            taken["band_coverage"] = usual["band_coverage"].drop_nulls().to_numpy().mean()
        for table, key, label in (
            (usual, "machine", "{}"),
            (usual, "gec", "gec_{}"),
            (every, "condition", "{}"),
        ):
            means = table.group_by(key, maintain_order=True).agg(pl.mean("mean_deviation_mm"))
            taken |= {f"{label.format(name)}_deviation_mm": mean for name, mean in means.rows()}
        travel = usual.group_by("machine", maintain_order=True).agg(pl.mean("travel"))
        scores[method] = taken | {f"{kind}_travel": mean for kind, mean in travel.rows()}
    travels = [name for name in scores["pid"] if name.endswith("_travel")]
    for taken in scores.values():
        for rival in ("manual", "pid"):
            theirs = scores[rival]
            taken[f"below_{rival}"] = 1 - taken["mean_deviation_mm"] / theirs["mean_deviation_mm"]
            taken[f"travel_vs_{rival}"] = float(np.mean([taken[n] / theirs[n] for n in travels]))
    return scores


def _own_setting(own: list[dict[str, float]]) -> dict[str, float]:
    """The paper's way of scoring: its policy inside its own networks, against the logged crew."""
    inside, manual = np.mean(
        [[each["deviation_mm"], each["manual_deviation_mm"]] for each in own], 0
    )
    return {"own_setting_deviation_mm": inside, "own_setting_below_manual": 1 - inside / manual}


def _on_learned(drive: Drive, test_from: int | None, out: Path, budget: training.Budget) -> Scores:
    """Methods learn from the earlier part. The crew is scored on the later part of the log."""
    machine, ticks = drive.machine, drive.ticks
    test_from = int(0.7 * len(ticks)) if test_from is None else test_from
    earlier = Drive(machine, ticks.take(slice(test_from)), drive.mapping)
    model = fit_attitude(earlier, quick=False)
    if doubt := direction_only(model.settings["effects"]):
        raise NotEnoughDataError(f"There is no closed loop to score. {doubt}")
    methods = training.rivals(earlier, model, budget, _LOG_SEED)
    methods = {"served": training.best_of(machine, methods, _LOG_SEED), **methods}
    scores: Scores = {}
    for name, each in methods.items():
        outcome = close_loop(machine, each, 200, 200.0, _TRIAL_SEEDS[0])
        scores[name] = {"mean_deviation_mm": outcome.deviation_mm, "travel": outcome.travel}
    logged = np.hypot(ticks.now("head_horizontal_mm"), ticks.now("head_vertical_mm"))
    scores["manual"] = {"mean_deviation_mm": float(np.nanmean(logged[test_from:]))}
    if "paper" in methods:
        scores["paper"] |= _own_setting([methods["paper"].settings["own_setting"]])
    scoring.write_scores(out, scores)
    note = (
        "Each method steers machines simulated from the model that it learned from, which flatters "
        "it. The manual figure is the log's own. Only a trial on the machine can compare the two."
    )
    title = "Steering in the learned model (simulated)"
    scoring.write_report(out, title, {"Scores": [note, scoring.score_table(scores)]})
    return scores
