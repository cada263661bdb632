"""The design axis: position, heading and curvature by chainage."""

import math
from functools import cached_property
from typing import Literal

import numpy as np
from msgspec import Struct

from tunneling.alignment.plan import Element, Plan
from tunneling.alignment.profile import Profile, Slope
from tunneling.arrays import Floats


class Equation(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """From this station on, the site counts chainage from ``chainage_m``."""

    station_m: float
    chainage_m: float
    #: -1 where chainage falls along the axis from here on.
    sense: Literal[1, -1] = 1


class Axis(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, dict=True):
    """Plain data, stored with the site. With no elements it runs level and north from (0, 0, 0).

    A station is a distance along the axis. A chainage is what the site calls that place, and
    differs from it past a station equation. A direction is 1 for a drive toward rising chainage,
    and -1 for the other way.
    """

    elements: tuple[Element, ...] = ()
    slopes: tuple[Slope, ...] = ()
    equations: tuple[Equation, ...] = ()

    def curvature(self, chainage_m: Floats, direction: int) -> tuple[Floats, Floats]:
        """Horizontal and vertical curvature in 1/m, positive turning right and upward.

        Zero beyond the ends, and where the chainage is NaN.
        """
        if not self.elements:
            return np.zeros(np.shape(chainage_m)), np.zeros(np.shape(chainage_m))
        station_m, sense = self._station(np.where(np.isnan(chainage_m), math.inf, chainage_m))
        horizontal = self._plan.curvature(station_m) * (sense * direction)
        return horizontal, self._profile.curvature(station_m)

    def position(self, chainage_m: Floats) -> tuple[Floats, Floats, Floats]:
        """Easting, northing and elevation in m. Elevation is NaN where there is no profile."""
        return self.as_built(chainage_m, np.zeros(1), np.zeros(1), 1)

    def heading(self, chainage_m: Floats, direction: int) -> tuple[Floats, Floats]:
        """The drive's azimuth in degrees clockwise from north, and its grade (rise over run)."""
        station_m, sense = self._station(chainage_m)
        forward = sense * direction
        azimuth_deg = np.degrees(self._plan.locate(station_m)[2]) + np.where(forward < 0, 180, 0)
        return azimuth_deg % 360, self._height(station_m)[1] * forward

    def as_built(
        self, chainage_m: Floats, horizontal_mm: Floats, vertical_mm: Floats, direction: int
    ) -> tuple[Floats, Floats, Floats]:
        """Easting, northing and elevation of points to the right of the axis and plumb above it."""
        station_m, sense = self._station(chainage_m)
        easting, northing, azimuth = self._plan.locate(station_m)
        right_m = horizontal_mm / 1000 * sense * direction
        return (
            easting + right_m * np.cos(azimuth),
            northing - right_m * np.sin(azimuth),
            self._height(station_m)[0] + vertical_mm / 1000,
        )

    @property
    def length_m(self) -> float:
        return self._plan.last_m - self._plan.first_m if self.elements else 0.0

    def stations(self, every_m: float) -> tuple[Floats, Floats, Floats, Floats]:
        """Chainage, easting, northing and elevation at even distances, then at the last point."""
        # A step within half a millimeter of the end would print as the same point.
        steps = max(math.ceil((self.length_m - 0.0005) / every_m), 1)
        station_m = self._plan.first_m + np.append(np.arange(steps) * every_m, self.length_m)
        starts, chainages, senses, _, _ = self._stretches
        places = starts[1:].searchsorted(station_m + 1e-9, side="right")
        chainage_m = chainages[places] + senses[places] * (station_m - starts[places])
        return chainage_m, *self._plan.locate(station_m)[:2], self._height(station_m)[0]

    def _station(self, chainage_m: Floats) -> tuple[Floats, Floats | int]:
        """The station of each chainage, and which way chainage runs there.

        A chainage that an equation skips belongs to the nearer stretch, so that looking ahead
        across the equation works. One that an equation repeats belongs to the first.
        """
        if not self.equations:
            return chainage_m, 1
        starts, chainages, senses, lows, highs = self._stretches
        asked = np.asarray(chainage_m)[..., None]
        places = np.maximum(np.maximum(lows - asked, asked - highs), 0).argmin(axis=-1)
        sense = senses[places]
        return starts[places] + sense * (chainage_m - chainages[places]), sense

    def _height(self, station_m: Floats) -> tuple[Floats, Floats]:
        if not self.elements:
            return station_m * 0.0, station_m * 0.0
        return self._profile.locate(station_m)

    @cached_property
    def _stretches(self) -> Floats:
        """Between equations: first station, its chainage, sense, lowest and highest chainage."""
        first_m = self._plan.first_m
        table = [(each.station_m, each.chainage_m, each.sense) for each in self.equations]
        if not table or table[0][0] > first_m:
            table.insert(0, (first_m, first_m, 1))
        starts, chainages, senses = np.array(table, float).T
        ends = chainages + senses * np.diff(starts, append=self._plan.last_m)
        lows, highs = np.minimum(chainages, ends), np.maximum(chainages, ends)
        return np.array([starts, chainages, senses, lows, highs])

    @cached_property
    def _plan(self) -> Plan:
        return Plan(self.elements)

    @cached_property
    def _profile(self) -> Profile:
        return Profile(self.slopes)
