"""The axis seen from above: lines, arcs and clothoids."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from tunneling.arrays import Floats

#: No coordinate or length is larger, in any unit that a file may use.
LARGEST_M = 1e11


class Element(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A line, arc or clothoid: its curvature changes evenly from start to end."""

    #: Along the axis, without station equations.
    station_m: float
    length_m: float
    easting: float
    northing: float
    #: Clockwise from north.
    azimuth_rad: float
    #: In 1/m, positive turning right.
    start_curvature: float = 0.0
    end_curvature: float = 0.0

    def end(self) -> tuple[float, float, float]:
        """Easting, northing and azimuth."""
        curve = self.clothoid()
        return curve.YEnd, curve.XEnd, curve.ThetaEnd

    def clothoid(self) -> Any:
        """With north as x and east as y, the library's angles are azimuths."""
        from pyclothoids import Clothoid  # Only coordinates need it; steering does not.

        sharpness = (self.end_curvature - self.start_curvature) / self.length_m
        return Clothoid.StandardParams(
            self.northing,
            self.easting,
            self.azimuth_rad,
            self.start_curvature,
            sharpness,
            self.length_m,
        )


class Plan:
    """Elements as arrays. Beyond both ends the axis goes straight on."""

    def __init__(self, elements: Sequence[Element]) -> None:
        self._elements = elements or [
            Element(station_m=0, length_m=1, easting=0, northing=0, azimuth_rad=0)
        ]
        self._starts = np.array([each.station_m for each in self._elements], float)
        ends = np.append(self._starts[1:], self._starts[-1] + self._elements[-1].length_m)
        self._edges = np.column_stack([self._starts, ends]).ravel()
        self._curvatures = np.ravel(
            [(each.start_curvature, each.end_curvature) for each in self._elements]
        )
        self.first_m, self.last_m = float(self._edges[0]), float(self._edges[-1])

    def curvature(self, station_m: Floats) -> Floats:
        found: Floats = np.interp(station_m, self._edges, self._curvatures, left=0.0, right=0.0)
        return found

    def locate(self, station_m: Floats) -> tuple[Floats, Floats, Floats]:
        """Easting, northing and azimuth in radians."""
        within = np.clip(station_m, self.first_m, self.last_m)
        places = np.searchsorted(self._starts, within, side="right") - 1
        found = np.full((len(within), 3), math.nan)
        curves = {place: self._elements[place].clothoid() for place in np.unique(places).tolist()}
        readers = {place: (each.Y, each.X, each.Theta) for place, each in curves.items()}
        known = np.flatnonzero(np.isfinite(within))
        along_m = (within - self._starts[places])[known]
        for row, place, along in zip(known, places[known].tolist(), along_m.tolist(), strict=True):
            east, north, angle = readers[place]
            found[row] = east(along), north(along), angle(along)
        easting, northing, azimuth = found.T
        beyond_m = station_m - within
        return easting + beyond_m * np.sin(azimuth), northing + beyond_m * np.cos(azimuth), azimuth
