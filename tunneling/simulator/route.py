"""A design axis for a simulated drive: straights, spiralled curves and gentle grades."""

from functools import lru_cache

import numpy as np

from tunneling.alignment.axis import Axis
from tunneling.alignment.plan import Element
from tunneling.alignment.profile import Vertex, slopes_through

FIRST_CHAINAGE_M = 1_000.0
#: A year's boring at the usual pace. A drive that gets further goes straight on.
LENGTH_M = 8_000.0
_SPIRAL_M = 30.0


@lru_cache(maxsize=16)
def design_axis(seed: int) -> Axis:
    random = np.random.default_rng([seed, 0])
    return Axis(elements=_plan(random), slopes=slopes_through(_vertices(random)))


def _plan(random: np.random.Generator) -> tuple[Element, ...]:
    pieces = [(80.0, 0.0, 0.0)]
    while (left_m := LENGTH_M - sum(piece[0] for piece in pieces)) > 700:
        curvature = float(random.choice([-1, 1]) / random.choice([1_000, 1_500, 2_000, 3_000]))
        pieces += [
            (_SPIRAL_M, 0.0, curvature),
            (float(random.integers(60, 150)), curvature, curvature),
            (_SPIRAL_M, curvature, 0.0),
            (float(random.integers(150, 400)), 0.0, 0.0),
        ]
    pieces.append((left_m, 0.0, 0.0))
    elements = []
    station_m, easting, northing, azimuth_rad = FIRST_CHAINAGE_M, 5_000.0, 10_000.0, 1.0
    for length_m, start, end in pieces:
        element = Element(
            station_m=station_m,
            length_m=length_m,
            easting=easting,
            northing=northing,
            azimuth_rad=azimuth_rad,
            start_curvature=start,
            end_curvature=end,
        )
        elements.append(element)
        station_m += length_m
        easting, northing, azimuth_rad = element.end()
    return tuple(elements)


def _vertices(random: np.random.Generator) -> list[Vertex]:
    """Grades of up to 1%, joined by parabolas with a radius of 5 km or more."""
    stations = FIRST_CHAINAGE_M + np.linspace(0, LENGTH_M, 17)
    rises = random.integers(-10, 11, len(stations)) / 1000 * (stations[1] - stations[0])
    return [
        Vertex(station_m, elevation_m, length_in_m=50.0, length_out_m=50.0)
        for station_m, elevation_m in zip(
            stations.tolist(), (200 + rises.cumsum()).tolist(), strict=True
        )
    ]
