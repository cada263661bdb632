"""The axis seen from the side: grades and vertical curves."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from tunneling.arrays import Floats
from tunneling.errors import BorewiseError

#: Files round their stations, so a profile may stop this much short of the plan, and two vertical
#: curves that touch may overlap by ten times as much.
_ROUNDING_M = 0.001


class Slope(Struct, frozen=True, forbid_unknown_fields=True):
    """An even grade, or a vertical curve between two grades. Lengths are horizontal."""

    station_m: float
    length_m: float
    elevation_m: float
    start_grade: float
    end_grade: float
    #: A circle, where it is not a parabola.
    circular: bool = False


class Vertex(NamedTuple):
    """Where two grades meet, and the curve that rounds the corner: a circle or a parabola."""

    station_m: float
    elevation_m: float
    radius_m: float = 0.0
    length_in_m: float = 0.0
    length_out_m: float = 0.0


def slopes_through(vertices: Sequence[Vertex]) -> tuple[Slope, ...]:
    """The profile from the first vertex to the last. A curve at either of those is ignored."""
    for back, ahead in pairwise(vertices):
        if ahead.station_m <= back.station_m:
            raise BorewiseError(
                f"the profile's stations must rise, but {ahead.station_m:.3f} "
                f"follows {back.station_m:.3f}"
            )
    slopes: list[Slope] = []
    reached_m = vertices[0].station_m if vertices else 0.0
    for place, (back, vertex) in enumerate(pairwise(vertices), start=2):
        grade = _grade(back, vertex)
        last = place == len(vertices)
        curves = [] if last else _curves(vertex, grade, _grade(vertex, vertices[place]))
        until_m = curves[0].station_m if curves else vertex.station_m
        if until_m < reached_m - 10 * _ROUNDING_M:
            raise BorewiseError(f"vertical curves overlap near station {vertex.station_m:.3f}")
        if until_m > reached_m:
            elevation_m = vertex.elevation_m - grade * (vertex.station_m - reached_m)
            slopes.append(Slope(reached_m, until_m - reached_m, elevation_m, grade, grade))
        slopes += curves
        reached_m = until_m + sum(curve.length_m for curve in curves)
    return tuple(slopes)


def _grade(back: Vertex, ahead: Vertex) -> float:
    return (ahead.elevation_m - back.elevation_m) / (ahead.station_m - back.station_m)


def _curves(vertex: Vertex, back: float, ahead: float) -> list[Slope]:
    in_m, out_m = vertex.length_in_m, vertex.length_out_m
    if vertex.radius_m:
        tangent_m = abs(vertex.radius_m * math.tan((math.atan(ahead) - math.atan(back)) / 2))
        in_m, out_m = tangent_m / math.hypot(1, back), tangent_m / math.hypot(1, ahead)
    if in_m <= 0 or out_m <= 0:
        return []
    start_m, elevation_m = vertex.station_m - in_m, vertex.elevation_m - back * in_m
    if vertex.radius_m or in_m == out_m:
        return [Slope(start_m, in_m + out_m, elevation_m, back, ahead, bool(vertex.radius_m))]
    # An unsymmetrical curve is two parabolas, with a common tangent at the vertex's station.
    middle = (back * in_m + ahead * out_m) / (in_m + out_m)
    return [
        Slope(start_m, in_m, elevation_m, back, middle),
        Slope(vertex.station_m, out_m, elevation_m + in_m * (back + middle) / 2, middle, ahead),
    ]


class Profile:
    """Slopes as arrays."""

    def __init__(self, slopes: Sequence[Slope]) -> None:
        table = [
            (s.station_m, s.length_m, s.elevation_m, s.start_grade, s.end_grade, s.circular)
            for s in slopes
        ]
        # The last line is what a station outside the profile finds.
        self._table = np.array([*table, [math.nan] * 6]).T
        starts, lengths, _, back, ahead, _ = self._table
        self._starts = starts[:-1] - _ROUNDING_M
        bending = (np.sin(np.arctan(ahead)) - np.sin(np.arctan(back))) / lengths
        self._edges = np.append(starts[:-1], (starts + lengths)[-2:-1])
        self._curvatures = np.concatenate([[0.0], bending[:-1], [0.0]])

    def curvature(self, station_m: Floats) -> Floats:
        """Positive in a sag, and zero outside the profile."""
        return self._curvatures[self._edges.searchsorted(station_m, side="right")]

    def locate(self, station_m: Floats) -> tuple[Floats, Floats]:
        """Elevation and grade; NaN outside the profile."""
        places = self._starts.searchsorted(station_m, side="right") - 1
        start_m, length_m, elevation_m, back, ahead, circular = self._table[:, places]
        along_m = station_m - start_m
        share = np.where(along_m <= length_m + 2 * _ROUNDING_M, along_m / length_m, math.nan)
        # Along a circle the sine of the angle changes evenly; along a parabola, the grade.
        first, last = np.arctan(back), np.arctan(ahead)
        angle = np.arcsin(np.sin(first) + share * (np.sin(last) - np.sin(first)))
        grade = np.where(circular, np.tan(angle), back + share * (ahead - back))
        chord = np.where(circular, np.tan((first + angle) / 2), (back + grade) / 2)
        return elevation_m + along_m * chord, grade
