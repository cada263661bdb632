"""How the served models have lately done beside their trivial rivals, from the archive.

Only advice that was given is scored, and never advice on rows that its model had learned from.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from storage.archive import Archive
from storage.mapping_store import load_mapping
from tunneling.intervals.message import column
from tunneling.intervals.needs import LOADS, loads_of
from tunneling.intervals.panel import COVERAGE, delay_s
from tunneling.intervals.rival import interval_score, persistence
from tunneling.model import Task
from tunneling.rows import NO_TIME
from tunneling.site import Machine
from tunneling.ticks import Ticks, ticks_at

# Fewer rows than this say nothing.
_LEAST_ROWS = 30
# Drift starts a training job, so it asks for more.
_LEAST_DRIFT_ROWS = 300


class Skill(NamedTuple):
    task: Task
    #: ``gec``, ``torque`` or ``thrust``.
    quantity: str
    measure: str
    served: float
    rival: float
    rival_name: str
    higher_is_better: bool
    #: Of the 90% bands; None for the ground class.
    coverage: float | None
    ticks: int
    #: That of the newest advice scored.
    model_version: str

    @property
    def beats_rival(self) -> bool:
        return self.served > self.rival if self.higher_is_better else self.served < self.rival

    @property
    def drifted(self) -> bool:
        """Behind the rival, or with bands that miss twice as often as they should."""
        # In steady ground the last mapped class is perfect, so an accuracy gets some slack.
        behind = self.served < self.rival - 0.05 if self.higher_is_better else not self.beats_rival
        narrow = self.coverage is not None and 1 - self.coverage > 2 * (1 - COVERAGE)
        return self.ticks >= _LEAST_DRIFT_ROWS and (behind or narrow)


def live_skill(archive: Archive, machine: Machine, last_ticks: int = 5000) -> list[Skill]:
    """A score for each quantity that has enough advice to score."""
    return _ground_skill(archive, machine, last_ticks) + _load_skill(archive, machine, last_ticks)


def _newest(
    archive: Archive, machine: Machine, task: Task, names: list[str], count: int
) -> pl.DataFrame:
    """The newest advice, in drive order."""
    onward = "DESC" if machine.direction > 0 else "ASC"
    shared = "time, chainage_m, ring, model_version, status = 'ok' AND NOT in_training AS counts"
    return archive.query(
        f"SELECT {shared}, {', '.join(names)} FROM {task}"
        f" ORDER BY time DESC, chainage_m {onward}, ring DESC LIMIT {count:d}",
        machine=machine.name,
        start_ms=archive.start_of_newest(task, machine.name, count),
    ).reverse()


def _places(advice: pl.DataFrame) -> Ticks:
    time_ms = advice["time"].dt.epoch("ms").fill_null(NO_TIME).to_numpy()
    ring = advice["ring"].cast(pl.Float64).to_numpy()
    return ticks_at(time_ms, advice["chainage_m"].to_numpy(), ring)


def _ground_skill(archive: Archive, machine: Machine, last_ticks: int) -> list[Skill]:
    mapping = load_mapping(archive, machine)
    if not len(mapping):
        return []
    # The newest advice is on ground not yet mapped, so look further back than is scored.
    advice = _newest(archive, machine, "gec", ["gec", "mapped_class"], 10 * last_ticks)
    codes = {name: code for code, name in enumerate(machine.ground.classes, 1)}
    scored = (
        advice.with_columns(actual=mapping.classes(_places(advice), machine.direction))
        .filter("counts", pl.col("actual") > 0)
        .tail(last_ticks)
    )
    if len(scored) < _LEAST_ROWS:
        return []
    last_mapped = scored["mapped_class"].replace_strict(codes, default=0, return_dtype=pl.Int64)
    served, rival = (
        float(each.eq_missing(scored["actual"]).to_numpy().mean())
        for each in (scored["gec"], last_mapped)
    )
    name, version = "last mapped class", scored["model_version"][-1]
    return [Skill("gec", "gec", "accuracy", served, rival, name, True, None, len(scored), version)]


def _load_skill(archive: Archive, machine: Machine, last_ticks: int) -> list[Skill]:
    names = {load: [LOADS[load], column(load, "low"), column(load, "high")] for load in LOADS}
    # The rival needs some earlier errors for its band.
    every = [name for each in names.values() for name in each]
    advice = _newest(archive, machine, "intervals", every, last_ticks + 500)
    clock_s = _places(advice).time_ms / 1000 if delay_s(machine) else np.zeros(len(advice))
    name = "load 60 s ago" if delay_s(machine) else "previous load"
    skills = []
    for load in loads_of(machine) if len(advice) else ():
        actual, low, high = advice.select(names[load]).to_numpy().T
        served = interval_score(actual, low, high)
        rival = interval_score(actual, *persistence(clock_s, actual, delay_s(machine))[1:])
        counts = advice["counts"].fill_null(False).to_numpy()
        rows = np.flatnonzero(counts & ~np.isnan(served + rival))[-last_ticks:]
        if len(rows) >= _LEAST_ROWS:
            skills.append(
                Skill(
                    "intervals",
                    load,
                    "interval score",
                    float(served[rows].mean()),
                    float(rival[rows].mean()),
                    name,
                    False,
                    float(((low <= actual) & (actual <= high))[rows].mean()),
                    len(rows),
                    advice["model_version"][int(rows[-1])],
                )
            )
    return skills
