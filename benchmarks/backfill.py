"""``borewise run`` against pandas with scikit-learn, and against Polars only copying to Parquet."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.counts import archived, check_equal, our_counts, peer_counts
from benchmarks.inputs import Inputs
from benchmarks.processes import ROOT, Cost, borewise, medians, python, ratio, run
from storage.project import Project
from storage.simulated_logs import log_frame

#: So few that the time they take is the time to start.
_FEW_ROWS = 5_000
_FIELD_LOGS = {"yinsong": "yinsong/20171113.zip", "slurry-shield": "slurry-shield"}


def measure(inputs: Inputs) -> dict[str, Any]:
    most = inputs.size.backfill_rows
    _compare(inputs, inputs.logs(_FEW_ROWS), 1)  # Compiles the kernels.
    start, tenth, whole = (
        _compare(inputs, inputs.logs(rows), inputs.size.repeats)
        for rows in (_FEW_ROWS, most // 10, most)
    )

    def steady(costs: dict[str, Cost], side: str) -> Cost:
        total, first = costs[side], start[side]
        return Cost(total.wall_s - first.wall_s, total.cpu_s - first.cpu_s, total.peak_mb)

    ours = steady(whole, "borewise")
    return {
        "backfill_vs_pandas": ratio(steady(whole, "pandas"), ours),
        "backfill_vs_polars_copy": ratio(steady(whole, "polars"), ours),
        "backfill": {
            "rows": most,
            "start_up": start,
            "a_tenth": tenth,
            "all": whole,
            "us_a_row_at_a_tenth": 1e7 * steady(tenth, "borewise").wall_s / most,
            "us_a_row": 1e6 * ours.wall_s / most,
            "vs_pandas_with_start_up": ratio(whole["pandas"], whole["borewise"]),
            "200_columns": _other_form(inputs, "wide", most // 40, _write_wide),
            "xlsx": _other_form(inputs, "xlsx", most // 200, _write_xlsx),
            **_field_data(inputs),
        },
    }


def _compare(inputs: Inputs, logs: Path, repeats: int, pandas: bool = True) -> dict[str, Cost]:
    """The sides take turns, so that a slow minute of the computer hits them alike."""
    costs: dict[str, list[Cost]] = {"borewise": [], "polars": []}
    for _ in range(repeats):
        project = inputs.serve_models(inputs.scratch("ours"))
        costs["borewise"].append(_import(project, logs, inputs.site_file()))
        costs["polars"].append(_copy(inputs, project, logs))
        if pandas:
            out, models = inputs.scratch("theirs"), inputs.peer_models()
            command = python("-m", "benchmarks.peers.pandas_backfill", logs, out, models)
            costs.setdefault("pandas", []).append(run(command))
            check_equal(our_counts(project), peer_counts(out), "backfill")
    return {side: medians(each) for side, each in costs.items()}


def _import(project: Project, logs: Path, site_file: Path) -> Cost:
    return run(borewise("run", logs, "--dir", project.folder, "--site", site_file))


def _copy(inputs: Inputs, project: Project, logs: Path) -> Cost:
    out = inputs.scratch("theirs")
    cost = run(python("-m", "benchmarks.peers.polars_copy", logs, out))
    check_equal(archived(project, "samples"), peer_counts(out)["samples"], f"rows of {logs.name}")
    return cost


def _write_wide(frame: pl.DataFrame, folder: Path) -> None:
    more = np.random.default_rng(0).normal(100, 10, (len(frame), 200 - frame.width)).round(2)
    frame.hstack(pl.DataFrame(more)).write_csv(folder / "log.csv")


def _write_xlsx(frame: pl.DataFrame, folder: Path) -> None:
    frame.write_excel(folder / "log.xlsx")


def _other_form(
    inputs: Inputs, name: str, rows: int, write: Callable[[pl.DataFrame, Path], None]
) -> dict[str, Any]:
    def fill(folder: Path) -> None:
        write(pl.concat(map(log_frame, inputs.chunks(rows, 0))), folder)

    logs = inputs.once(f"{name}-{rows}", fill)
    return {"rows": rows, **_compare(inputs, logs, inputs.size.repeats, pandas=name == "wide")}


def _field_data(inputs: Inputs) -> dict[str, Any]:
    """Real logs, with no models yet, as on a site's first day."""
    if not (folder := os.environ.get("BOREWISE_FIELD_DATA")):
        return {"field_data": "not measured: BOREWISE_FIELD_DATA is not set"}
    found = {}
    for name, part in _FIELD_LOGS.items():
        logs, ours, theirs = Path(folder, part).resolve(), [], []
        for _ in range(inputs.size.repeats):
            project = Project(inputs.scratch("ours"))
            ours.append(_import(project, logs, ROOT / "examples" / f"{name}.toml"))
            theirs.append(_copy(inputs, project, logs))
        rows = archived(project, "samples")
        found[name] = {"rows": rows, "borewise": medians(ours), "polars": medians(theirs)}
    return {"field_data": found}
