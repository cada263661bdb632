"""``borewise evaluate intervals``: every method on the same later ticks."""

import dataclasses
from pathlib import Path

import numpy as np
import polars as pl

from batch import scoring
from batch.intervals import plots
from batch.intervals.paper import classify, input_forms, panel_inputs
from batch.intervals.paper_study import Study, confusion, state_measures
from batch.intervals.rivals import METHODS, Bands
from batch.intervals.states import Encoder
from batch.intervals.training import MOST_TICKS, cleaned
from batch.scoring import Part, Scores
from storage.drives import Drive
from storage.progress import progress_bar
from tunneling.arrays import Floats
from tunneling.errors import NotEnoughDataError
from tunneling.intervals.needs import LOADS, loads_of, panel_channels
from tunneling.intervals.rival import interval_score
from tunneling.ticks import Ticks

HEADLINE = ("torque_coverage", "torque_score", "thrust_coverage", "thrust_score")
_TRAINING_SHARE = 0.8
_LEAST_TESTED, _LEAST_CLEAN = 10, 40

_PROTOCOL = (
    "Every method learned from the first {trained:,} ticks of boring, and is scored on the "
    "{tested:,} after them. It knows the panel settings now, and loads and errors at least 60 s "
    "old (in a table, those of earlier rows). A band should cover 90%. Its score is its width plus "
    "20 times the miss, in kN·m or kN: lower is better. Ranges are 95%, by block bootstrap."
)


def evaluate(drive: Drive, test_from: int | None, out: Path) -> Scores:
    machine, boring = drive.machine, drive.ticks.boring
    drive = dataclasses.replace(drive, ticks=drive.ticks.take(boring))
    count = len(drive.ticks)
    start = int(_TRAINING_SHARE * count if test_from is None else boring[:test_from].sum())
    if count - start < _LEAST_TESTED:
        raise NotEnoughDataError(
            f"Scoring needs {_LEAST_TESTED} ticks of boring to test on. There are {count - start}."
        )
    training = drive.ticks.take(slice(max(start - MOST_TICKS, 0), start))
    tested = drive.ticks.take(slice(start, None))
    scores: Scores = {}
    sections: dict[str, list[Part]] = {"Scores": []}
    rows = []
    with progress_bar("Scoring intervals", len(METHODS) + len(loads_of(machine)), "steps") as bar:
        found = {}
        for name, method in METHODS.items():
            found[name] = method(drive, start)
            bar.update()
        channels = [
            name for name in panel_channels(machine) if np.isnan(training.now(name)).mean() < 0.5
        ]
        for load in loads_of(machine):
            bands = {name: each[load] for name, each in found.items() if each}
            actual = tested.now(LOADS[load])
            scored = ~np.isnan(actual + sum(each.low[start:] for each in bands.values()))
            if scored.sum() < _LEAST_TESTED:
                raise NotEnoughDataError(f"{LOADS[load]} has too few values in the test data.")
            ticks, actual = tested.take(scored), actual[scored]
            bands = {
                name: each.take(start + np.flatnonzero(scored)) for name, each in bands.items()
            }
            clean = training.take(cleaned(machine, training, load))
            paper, parts = _paper(load, channels, clean, ticks, bands["served"], scores, out)
            bands = {"served": bands["served"]} | paper | bands
            for name, each in bands.items():
                scores.setdefault(name, {}).update(_measures(load, actual, each))
                rows.append(scoring.predictions(name, load, ticks, actual, *each[:3]))
            for rival in ("persistence", "boosted_trees"):
                gain = _score(actual, bands[rival]) - _score(actual, bands["served"])
                scores["served"] |= scoring.mean_with_range(f"{load}_gain_on_{rival}", gain)
            sections[load.capitalize()] = plots.figures(load, ticks, actual, bands)
            sections[f"{load.capitalize()}: the paper's measures"] = parts
            bar.update()
    protocol = _PROTOCOL.format(trained=start, tested=len(tested))
    sections["Scores"] = [protocol, scoring.score_table(scores, HEADLINE)]
    scoring.write_predictions(out, rows)
    scoring.write_report(out, f"Load intervals: {machine.name}", sections)
    scoring.write_scores(out, scores)
    return scores


def _score(actual: Floats, bands: Bands) -> Floats:
    return interval_score(actual, bands.low, bands.high)


def _measures(load: str, actual: Floats, bands: Bands) -> dict[str, float]:
    covered = (bands.low <= actual) & (actual <= bands.high)
    return {
        **scoring.mean_with_range(f"{load}_coverage", covered.astype(np.float64)),
        **scoring.mean_with_range(f"{load}_score", _score(actual, bands)),
        f"{load}_width": float(np.mean(bands.high - bands.low)),
        f"{load}_mean_error": float(np.mean(np.abs(actual - bands.expected))),
        f"{load}_ticks": len(actual),
    }


def _paper(
    load: str,
    channels: list[str],
    clean: Ticks,
    tested: Ticks,
    served: Bands,
    scores: Scores,
    out: Path,
) -> tuple[dict[str, Bands], list[Part]]:
    """The paper's bands and its part of the report. Adds the state measures to ``scores``."""
    if len(clean) < _LEAST_CLEAN or not channels:
        return {}, [f"The paper's method needs {_LEAST_CLEAN} steady ticks with panel settings."]
    usual = np.nanmedian(panel_inputs(clean, channels), axis=0)
    study = Study(
        panel_inputs(clean, channels, usual),
        clean.now(LOADS[load]),
        panel_inputs(tested, channels, usual),
        tested.now(LOADS[load]),
    )
    encoder = Encoder(study.loads)
    ranges, actual = encoder.states(study.loads), encoder.encode(study.test_loads)
    called = classify(study.inputs, encoder.encode(study.loads), study.test_inputs)
    calls = {"served": np.asarray(served.state).astype(np.int64) - 1, "paper": called}
    for name, each in calls.items():
        measures = state_measures(actual, each) | {"changes": float(np.mean(np.diff(each) != 0))}
        scores.setdefault(name, {}).update(
            {f"{load}_state_{key}": value for key, value in measures.items()}
        )
    shuffled = scores["paper"][f"{load}_state_accuracy_shuffled"] = study.shuffled_accuracy(encoder)

    states = {
        "state": np.arange(len(ranges.means)) + 1,
        "mean": ranges.means,
        "low": ranges.lows,
        "high": ranges.highs,
    }
    forms = input_forms(study.inputs, study.test_inputs)
    tables = {
        "states": ("The HMM's states, with their 5% and 95% points.", pl.DataFrame(states)),
        "confusion_paper": ("The paper's calls, forward in time.", confusion(actual, called)),
        "confusion_served": (
            "The served calls of the same states.",
            confusion(actual, calls["served"]),
        ),
        "ensembles": (
            "Each ensemble on each form of input, with 30 trees.",
            study.ensembles_by_form(forms, encoder),
        ),
        "state_counts": ("Extra trees with other numbers of states.", study.state_counts()),
        "geologies": (
            "A second geology: the training rows are cut where the load changes most, and each "
            "part's last fifth is tested.",
            study.geologies(),
        ),
    }
    parts: list[Part] = [
        f"The paper's state accuracy is {np.mean(actual == called):.2f} forward in time. On a "
        f"shuffled split it is {shuffled:.2f}, which flatters: neighbors are in training."
    ]
    for name, (caption, table) in tables.items():
        scoring.write_table(out, f"{load}_{name}", table)
        parts += [caption, table]
    bands = Bands(ranges.means[called], ranges.lows[called], ranges.highs[called])
    return {"paper": bands}, parts
