"""A smooth axis through a list of points."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from tunneling.alignment.plan import Element, Plan
from tunneling.alignment.profile import Profile, Slope
from tunneling.arrays import Flags, Floats, Ints

#: Between points closer than this, the rounding of coordinates would show as curvature. They are
#: passed over unless the axis would then miss them.
_KNOT_SPACING_M = 10.0
#: Lists give a straight by its ends: a gap this long, or one of 30 m next to a third as long.
_STRAIGHT_M = 100.0
#: The least and the most by which a point may be missed.
_TOLERANCE_M = (0.0015, 0.03)

_Piece = TypeVar("_Piece", Element, Slope)


def arc_lengths(easting: Floats, northing: Floats) -> Floats:
    """The length of the axis from each point to the next."""
    chords_m, azimuths = _chords(easting, northing)
    back, ahead = _tangents(chords_m, azimuths, _straight(chords_m))
    lengths_m: Floats = chords_m / np.sinc((ahead - back) / (2 * np.pi))
    return lengths_m


def fit_plan(station_m: Floats, easting: Floats, northing: Floats) -> tuple[Element, ...]:
    from pyclothoids import Clothoid

    def fit(knots: Ints, straight: Flags) -> tuple[Element, ...]:
        back, ahead = _tangents(*_chords(easting[knots], northing[knots]), straight)
        elements = []
        for first, last, start, end in zip(knots, knots[1:], back, ahead, strict=False):
            curve = Clothoid.G1Hermite(
                northing[first], easting[first], start, northing[last], easting[last], end
            )
            elements.append(
                Element(
                    station_m=float(station_m[first]),
                    length_m=curve.length,
                    easting=curve.YStart,
                    northing=curve.XStart,
                    azimuth_rad=curve.ThetaStart,
                    start_curvature=curve.KappaStart,
                    end_curvature=curve.KappaEnd,
                )
            )
        return tuple(elements)

    def miss(elements: tuple[Element, ...]) -> Floats:
        east, north, _ = Plan(elements).locate(station_m)
        return np.hypot(east - easting, north - northing)

    return _refine(station_m, fit, miss)


def fit_profile(station_m: Floats, elevation_m: Floats) -> tuple[Slope, ...]:
    """Two parabolas from each knot to the next, so that the grade has no jumps."""

    def fit(knots: Ints, straight: Flags) -> tuple[Slope, ...]:
        spans_m = np.diff(station_m[knots])
        grades = np.diff(elevation_m[knots]) / spans_m
        back, ahead = _tangents(spans_m, grades, straight)
        middle, half_m = 2 * grades - (back + ahead) / 2, spans_m / 2
        start_m, level_m = station_m[knots[:-1]], elevation_m[knots[:-1]]
        halves = [
            (start_m, half_m, level_m, back, middle),
            (start_m + half_m, half_m, level_m + half_m * (back + middle) / 2, middle, ahead),
        ]
        return tuple(Slope(*row) for row in np.transpose(halves, (2, 0, 1)).reshape(-1, 5).tolist())

    def miss(slopes: tuple[Slope, ...]) -> Floats:
        return np.abs(Profile(slopes).locate(station_m)[0] - elevation_m)

    return _refine(station_m, fit, miss)


def _refine(
    station_m: Floats,
    fit: Callable[[Ints, Flags], tuple[_Piece, ...]],
    miss: Callable[[tuple[_Piece, ...]], Floats],
) -> tuple[_Piece, ...]:
    """Halve the spans between knots until no point is missed."""
    straight = _straight(np.diff(station_m))
    chosen = np.diff(station_m // _KNOT_SPACING_M, prepend=np.nan) != 0
    chosen[:-1] |= straight
    chosen[1:] |= straight
    chosen[-1] = True
    while True:
        knots = np.flatnonzero(chosen)
        pieces = fit(knots, straight[knots[:-1]])
        between = np.flatnonzero(~chosen)
        if not len(between):
            return pieces
        misses_m = miss(pieces)[between]
        # The usual miss is the list's own rounding or scatter, which the axis must not follow.
        missed = between[misses_m > np.clip(6 * np.median(misses_m), *_TOLERANCE_M)]
        if not len(missed):
            return pieces
        after = knots.searchsorted(missed)
        chosen[(knots[after - 1] + knots[after]) // 2] = True


def _chords(easting: Floats, northing: Floats) -> tuple[Floats, Floats]:
    east, north = np.diff(easting), np.diff(northing)
    return np.hypot(east, north), np.unwrap(np.arctan2(east, north))


def _straight(spans_m: Floats) -> Flags:
    padded = np.pad(spans_m, 1, mode="edge")
    sparse = (spans_m >= 30) & (spans_m > 3 * np.minimum(padded[:-2], padded[2:]))
    return sparse | (spans_m > 1.01 * _STRAIGHT_M)


def _tangents(spans_m: Floats, directions: Floats, straight: Flags) -> tuple[Floats, Floats]:
    """The direction at the start and at the end of each span, from those of the chords.

    Each three neighbors give an arc. The weights favor near points, and cancel the arcs' errors on
    an evenly sampled clothoid.
    """
    if len(spans_m) == 1:
        return directions, directions
    along_m = np.append(0, spans_m.cumsum())
    bends = np.diff(directions) / ((spans_m[:-1] + spans_m[1:]) / 2)
    middles_m = along_m[:-2] + spans_m[:-1] / 2
    triples = [slice(first, first + len(bends)) for first in range(3)]
    total, weights = np.zeros(len(along_m)), np.zeros(len(along_m))
    for own in triples:
        reach = np.prod([along_m[own] - along_m[each] for each in triples if each != own], axis=0)
        total[own] += (directions[:-1] + bends * (along_m[own] - middles_m)) / reach**2
        weights[own] += 1 / reach**2
    at_knots = total / weights
    at_knots[:-1][straight] = at_knots[1:][straight] = directions[straight]
    return np.where(straight, directions, at_knots[:-1]), at_knots[1:]
