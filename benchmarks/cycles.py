"""How well cycle boundaries are found on simulated drives, beside two other ways."""

import secrets
from collections.abc import Callable, Sequence

import numpy as np

from storage.convert import convert
from tunneling.arrays import Floats
from tunneling.cycles.tracker import Tracker
from tunneling.rows import Rows, join_rows
from tunneling.simulator.logs import Simulation
from tunneling.simulator.scenario import Scenario
from tunneling.site import Machine

BOUNDARIES = ("start", "steady", "shutdown", "end")
#: Starts and ends are sharp. The stages between them merge into the ground's own variation.
MARGIN_S = np.array([5, 30, 30, 5])


def _borewise(machine: Machine, rows: Rows) -> Floats:
    _, cycles = Tracker(machine).feed(rows)
    assert cycles
    return np.column_stack([cycles[f"{name}_time"] for name in BOUNDARIES]).astype(float)


def _fixed_time(machine: Machine, rows: Rows) -> Floats:
    """The first paper's rule, given Borewise's starts and ends: 3 minutes up and 15 s down."""
    start, _, _, end = _borewise(machine, rows).T
    return np.column_stack([start, start + 180_000, end - 15_000, end])


def _ruptures(machine: Machine, rows: Rows) -> Floats:
    """Offline, given Borewise's starts and ends: the best two lines for each end of a cycle."""
    import ruptures

    effort = np.array([rows.column(name) for name in ("thrust_kn", "torque_knm", "speed_mm_min")])

    def knee(places: np.ndarray, level: Floats) -> float:
        signal = (effort[:, places] / level).mean(axis=0)
        lines = np.column_stack([signal, np.arange(len(places)), np.ones(len(places))])
        found = ruptures.Dynp(model="linear", min_size=5, jump=5).fit(lines).predict(1)
        return float(rows.time_ms[places[found[0]]])

    found = _borewise(machine, rows)
    boring = (effort > 0).all(axis=0)
    for cycle in found:
        first, last = np.searchsorted(rows.time_ms, cycle[[0, 3]])
        places = first + np.flatnonzero(boring[first : last + 1])
        level = np.median(effort[:, places], axis=1, keepdims=True)
        cycle[1] = knee(places[:480], level)
        # It would find a change point in any case, so it is told when the stop was instant.
        instant = (effort[:, places[-5:]] / level).mean() > 0.7
        cycle[2] = cycle[3] if instant else knee(places[-180:], level)
    return found


METHODS: dict[str, Callable[[Machine, Rows], Floats]] = {
    "borewise": _borewise,
    "fixed_time": _fixed_time,
    "ruptures": _ruptures,
}


def boundary_errors_s(scenario: Scenario, count: int, methods: Sequence[str]) -> dict[str, Floats]:
    """For each method, a row a true cycle. A cycle that it made up adds a row of misses."""
    simulation, blocks, truth = Simulation(scenario), [], []
    while len(truth) <= count:
        chunk = simulation.rows(20_000)
        rows = convert(simulation.machine, chunk.raw).rows
        channels = len(simulation.machine.channel_names)
        blocks.append(Rows(rows.time_ms, rows.id, rows.names[:channels], rows.values[:channels]))
        truth += [cycle[:4] for cycle in chunk.cycles]
    true_ms, rows, errors = np.array(truth[:count], float), join_rows(blocks), {}
    for method in methods:
        found_ms = METHODS[method](simulation.machine, rows)
        found_ms = found_ms[found_ms[:, 0] <= true_ms[-1, 3]]
        nearest = np.abs(true_ms[:, None, 3] - found_ms[:, 3]).argmin(axis=1)
        made_up = np.full((len(found_ms) - len(set(nearest)), 4), np.inf)
        errors[method] = np.concatenate([np.abs(found_ms[nearest] - true_ms) / 1000, made_up])
    return errors


def measure(small: bool = False) -> dict[str, float]:
    """Shares within the margin, over 250 cycles of each kind of machine."""
    seed, count = secrets.randbelow(10**6), 10 if small else 250
    runs = [
        boundary_errors_s(Scenario(kind, seed=seed, boring_share=0.7), count, list(METHODS))
        for kind in ("gripper", "shield")
    ]
    results = {}
    for method in METHODS:
        errors = np.concatenate([run[method] for run in runs])
        results[f"boundaries_{method}"] = float(np.mean(errors <= MARGIN_S))
        for name, line, margin in zip(BOUNDARIES, errors.T, MARGIN_S, strict=True):
            results[f"boundaries_{method}_{name}"] = float(np.mean(line <= margin))
            results[f"boundaries_{method}_{name}_median_error_s"] = float(np.median(line))
    return results
