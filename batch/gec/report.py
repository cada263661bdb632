"""The tables and plots of a ground evaluation."""

from pathlib import Path

import numpy as np
import plotly.graph_objects as go
import polars as pl

from batch.gec.calls import Calls
from batch.gec.measures import confusion, reliability
from batch.scoring import Part, Scores, score_table, write_report, write_table
from tunneling.arrays import Ints
from tunneling.gec.trail import along
from tunneling.model import Model
from tunneling.site import Machine
from tunneling.ticks import Ticks

_SHOWN = ("served", "paper", "last_mapped")
_SUMMARY = (
    *("accuracy", "macro_f1", "accuracy_gain", "macro_f1_gain"),
    *("brier", "calibration_error", "changes", "actual_changes"),
)


def write(
    out: Path,
    machine: Machine,
    ticks: Ticks,
    actual: Ints,
    calls: dict[str, Calls],
    scores: Scores,
    models: list[Model],
    channels: list[str],
) -> None:
    """report.html and confusion.csv."""
    classes = machine.ground.classes
    matrices = {name: _matrix(name, calls[name], actual, classes, scores) for name in _SHOWN}
    write_table(out, "confusion", pl.concat(matrices.values()))
    forward = {name: scores[name] for name in calls}
    refits = [
        {"block": block, "served": model.settings["method"], **model.settings["trial_losses"]}
        for block, model in enumerate(models, 1)
    ]
    sections: dict[str, list[Part]] = {
        "Forward in time": [
            f"{len(actual):,} mapped ticks in {len(models)} blocks, with a refit before each. The "
            f"mapping is known up to {machine.ground.mapping_lag_m:g} m behind the face; with no "
            "new mapping, it stays as it was at the refit. Gains are over the last mapped class. "
            "Ranges are 95%, from a block bootstrap.",
            score_table(forward, _SUMMARY),
            _along_the_drive(machine, ticks, actual, calls),
        ],
        "Confusion": ["A row for each actual class, a column for each call.", *matrices.values()],
        "Calibration": [_calibration(calls, actual)],
        "What was served": [
            "Each refit tries the rivals on its own most recent ground. These are their losses.",
            pl.DataFrame(refits),
        ],
        "Shuffled split": [
            "The paper's own test: a random fifth of the cleaned rows of the whole drive. Their "
            "neighbors are in the training set, so it says little about ground not yet bored.",
            score_table({"paper_shuffled": scores["paper_shuffled"]}, _SUMMARY[:2]),
            f"Channels that the decision tree chose, best first: {', '.join(channels)}.",
        ],
    }
    write_report(out, f"Ground class: {machine.name}", sections)


def _matrix(
    method: str, calls: Calls, actual: Ints, classes: tuple[str, ...], scores: Scores
) -> pl.DataFrame:
    counts = confusion(calls.gec, actual, len(classes))
    rows = [
        {"method": method, "actual": f"class {name}"}
        | {f"as {each}": count for each, count in zip(classes, counts[code, 1:], strict=True)}
        | {"no call": counts[code, 0]}
        | {each: scores[method][f"{each}_{name}"] for each in ("precision", "recall", "f1")}
        for code, name in enumerate(classes, 1)
        if counts[code].any()
    ]
    return pl.DataFrame(rows)


def _along_the_drive(
    machine: Machine, ticks: Ticks, actual: Ints, calls: dict[str, Calls]
) -> go.Figure:
    chainage_m = machine.direction * along(machine, ticks)
    figure = go.Figure()
    for name, gec in {"mapped later": actual, **{n: calls[n].gec for n in _SHOWN}}.items():
        corners = np.union1d(np.flatnonzero(np.diff(gec, prepend=-1)), [len(gec) - 1])
        figure.add_scatter(
            x=chainage_m[corners],
            y=np.where(gec, gec, np.nan)[corners],
            name=name,
            mode="lines",
            line={"shape": "hv", "width": 2} | ({} if name in calls else {"width": 9}),
            opacity=1 if name in calls else 0.35,
            visible=True if name in ("mapped later", "served") else "legendonly",
        )
    classes = machine.ground.classes
    figure.update_xaxes(title="Chainage, m", autorange=machine.direction > 0 or "reversed")
    return figure.update_yaxes(tickvals=list(range(1, len(classes) + 1)), ticktext=classes)


def _calibration(calls: dict[str, Calls], actual: Ints) -> go.Figure:
    figure = go.Figure()
    figure.add_scatter(x=[0, 1], y=[0, 1], name="ideal", mode="lines", line_dash="dot")
    for name in _SHOWN[:2]:
        ticks, confidence, accuracy = reliability(calls[name], actual)
        figure.add_scatter(x=confidence, y=accuracy, name=name, text=ticks, mode="lines+markers")
    return figure.update_layout(xaxis_title="Confidence", yaxis_title="Share of calls right")
