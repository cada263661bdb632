"""Commands, Python calls and pages on the archive of a week and of a year; and retraining."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import borewise as api
from benchmarks.inputs import DAY_ROWS, MACHINE, Inputs
from benchmarks.processes import Cost, borewise, medians, run
from storage.landxml_writing import landxml_of
from storage.mapping_store import current_intervals
from storage.project import Project
from tunneling.model import TASKS


def _archives(inputs: Inputs) -> dict[str, Path]:
    return {
        "small": inputs.archive(inputs.size.week_days),
        "large": inputs.archive(inputs.size.year_days),
    }


def retrain(inputs: Inputs) -> dict[str, Any]:
    """Run once, since it takes minutes."""
    days, quick = inputs.size.year_days, ["--quick"] * inputs.size.small
    project = inputs.serve_models(inputs.archive(days))
    cost = run(borewise("train", "--dir", project.folder, *quick))
    trained = [card.task for card in project.registry.cards(MACHINE) if card.version != "v0001"]
    if sorted(trained) != sorted(TASKS):
        raise RuntimeError(f"Retraining made new versions of {trained} only.")
    inputs.serve_models(project.folder)
    return {"retrain": {"rows": days * DAY_ROWS, "borewise": cost}}


def commands(inputs: Inputs) -> dict[str, Any]:
    def timed(*arguments: object) -> Cost:
        return medians(run(borewise(*arguments)) for _ in range(inputs.size.repeats))

    found: dict[str, Any] = {"--help": timed("--help")}
    for size, folder in _archives(inputs).items():
        large, out, there = size == "large", inputs.scratch("out"), ("--dir", folder)
        logs = inputs.logs(inputs.size.backfill_rows // 10 if large else 5_000)
        (out / "axis.xml").write_bytes(landxml_of(inputs.machine.axis, MACHINE))
        mapped = current_intervals(Project(folder).archive, inputs.machine)
        mapped.select("from_chainage_m", "to_chainage_m", gec="class_name").write_csv(
            out / "map.csv"
        )
        days = max(inputs.size.year_days // 12, 2) if large else 1
        found[size] = {
            "query cycles": timed("query", "SELECT count(*), avg(advance_mm) FROM cycles", *there),
            "query samples": timed("query", "SELECT max(thrust_kn) FROM samples", *there),
            "status": timed("status", *there),
            "models": timed("models", *there),
            "mapping": timed("mapping", out / "map.csv", *there),
            "report shift": timed("report", "shift", "--out", out, *there),
            "report cycle": timed("report", "cycle", "--out", out, *there),
            "alignment": timed("alignment", out / "axis.xml", "--every", 0.1 if large else 100),
            "simulate": run(borewise("simulate", "--out", out / "site", "--days", days)),
            "init": timed("init", out / "site" / MACHINE, "--out", out / "draft.toml", "--force"),
            "python_s": _python_calls(inputs, folder, logs),
        }
        shutil.rmtree(out)
    return {"commands": found}


def _python_calls(inputs: Inputs, folder: Path, logs: Path) -> dict[str, float]:
    site_file, machine = inputs.site_file(), inputs.machine
    samples = api.read_log(logs, machine)

    def seconds(call: Callable[[], object]) -> float:
        times = []
        for _ in range(1 + inputs.size.repeats):  # The first loads the kernels.
            started = time.monotonic()
            call()
            times.append(time.monotonic() - started)
        return median(times[1:])

    return {
        "load_site": seconds(lambda: api.load_site(site_file)),
        "read_log": seconds(lambda: api.read_log(logs, machine)),
        "Pipeline.feed": seconds(lambda: api.Pipeline(machine, folder).feed(samples)),
        "query": seconds(lambda: api.query("SELECT * FROM cycles", folder)),
    }


def pages(inputs: Inputs) -> dict[str, Any]:
    from benchmarks.pages import measure

    return {"pages": {size: measure(folder) for size, folder in _archives(inputs).items()}}


def evaluate(inputs: Inputs) -> dict[str, Any]:
    """Run once each, since they take minutes. A week holds too few classes to score."""
    out, found, most = inputs.scratch("out"), {}, inputs.size.year_days
    for days in [most] if inputs.size.small else [most // 6, most]:
        folder = inputs.archive(days)
        found[f"{days}_days"] = {
            task: run(borewise("evaluate", task, "--dir", folder, "--out", out / f"{task}-{days}"))
            for task in ("gec", "intervals")
        }
    return {"evaluate": found}
