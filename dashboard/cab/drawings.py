"""The geometry of the cab's target, paths and gauges. Drawings run from -100 to 100."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from dashboard.cab.moment import TRAIL_M, Moment, Row
from tunneling.intervals.message import column
from tunneling.site import Machine
from tunneling.steering.message import PATH_M

Point = tuple[float, float]
_AXES = ("horizontal", "vertical")


def points(pairs: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in pairs)


def _limits_mm(machine: Machine) -> Point:
    return machine.steering.tolerance_horizontal_mm, machine.steering.tolerance_vertical_mm


def _half_range_mm(limit_mm: float, values_mm: Iterable[float]) -> float:
    """Grows in steps, so that the picture stands still while the head moves."""
    step_mm = limit_mm / 2
    return step_mm * max(3, math.ceil(1.15 * max(map(abs, values_mm), default=0) / step_mm))


class Target(NamedTuple):
    """Seen from behind, as the operator looks."""

    tolerance: Point
    head: Point
    tail: Point | None
    trail: str


def target(machine: Machine, moment: Moment) -> Target | None:
    head, tail = ([moment.tick[f"{end}_{axis}_mm"] for axis in _AXES] for end in ("head", "tail"))
    if None in head:
        return None
    limits = _limits_mm(machine)
    scale = 100 / _half_range_mm(max(limits), [mm for mm in head + tail if mm is not None])

    def placed(right_mm: float, up_mm: float) -> Point:
        return round(right_mm * scale, 1), round(-up_mm * scale, 1)

    trail = [placed(*row) for row in moment.trail["horizontal", "vertical"].iter_rows()]
    return Target(
        (limits[0] * scale, limits[1] * scale),
        placed(*head),
        None if None in tail else placed(*tail),
        points([*trail, placed(*head)]),
    )


class Path(NamedTuple):
    """One axis from behind the head to 20 m ahead: x runs forward, and y is the deviation."""

    tolerance: float
    now: float
    trail: str
    advised: str
    band: str
    held: str


def path(machine: Machine, moment: Moment, policy: Row | None, axis: str) -> Path:
    """Without a policy row, the trail alone."""
    limit_mm, policy = _limits_mm(machine)[_AXES.index(axis)], policy or {}
    trail: list[Point] = moment.trail["ahead_m", axis].rows()
    advised, held = (
        [(0.0, policy[f"{axis}_mm"]), *zip(PATH_M, ahead_mm, strict=True)]
        if (ahead_mm := policy.get(f"{kind}_{axis}_mm")) and None not in ahead_mm
        else []
        for kind in ("path", "held")
    )
    widths_mm = [0.0, *(mm or 0.0 for mm in policy.get("path_band_mm") or ())]
    spread = list(zip(advised, widths_mm, strict=False))
    band = [(m, mm + by) for (m, mm), by in spread] + [(m, mm - by) for (m, mm), by in spread[::-1]]
    scale = 100 / _half_range_mm(limit_mm, [mm for _, mm in trail + advised])

    def forward(ahead_m: float) -> float:
        return 200 * (ahead_m + TRAIL_M) / (TRAIL_M + PATH_M[-1]) - 100

    lines = (
        points((forward(ahead_m), mm * scale) for ahead_m, mm in line)
        for line in (trail, advised, band, held)
    )
    return Path(limit_mm * scale, forward(0), *lines)


class Gauge(NamedTuple):
    """The band fills the middle half of the scale."""

    low: float
    high: float
    #: Of the measured load, in percent of the scale's width.
    needle: float
    #: -1 below the band, 0 within it, 1 above.
    side: int


def gauge(intervals: Row, load: str, measured: float | None) -> Gauge | None:
    low, high = (intervals[column(load, edge)] for edge in ("low", "high"))
    if low is None or high is None or measured is None:
        return None
    needle = 25 + 50 * (measured - low) / max(high - low, 1e-9)
    return Gauge(low, high, min(max(needle, 1), 99), (measured > high) - (measured < low))
