"""The as-built axis against the design: in plan, in profile and in space.

Millimeters do not show over hundreds of meters, so deviations are drawn enlarged.
"""

import math
from typing import Any

import numpy as np
import polars as pl

from storage.reports import plots
from storage.reports.plots import BLUE, GREY, VERMILION, Figure, Lane, Trace, broken, line
from tunneling.arrays import Floats
from tunneling.labels.language import Language
from tunneling.site import Machine

#: The tolerance is drawn about this share of the drawing's extent away from the axis.
_CORRIDOR = 0.08


class Course:
    """The design, its tolerance and the bored path, each as easting, northing and elevation."""

    def __init__(self, machine: Machine, bins: pl.DataFrame, say: Language) -> None:
        self._machine, self._bins, self._say = machine, bins, say
        self._chainage_m = bins["chainage_m"].to_numpy()
        limits = machine.steering
        self._limits_mm = limits.tolerance_horizontal_mm, limits.tolerance_vertical_mm

    def _enlargement(self, extent_m: float) -> int:
        """1, 2 or 5 times a power of ten."""
        wanted = max(_CORRIDOR * extent_m * 1000 / max(self._limits_mm), 1)
        decade: int = 10 ** math.floor(math.log10(wanted))
        return max(step * decade for step in (1, 2, 5) if step * decade <= wanted)

    def _title(self, name: str, enlarged: int) -> str:
        note = self._say("offsets × {}", f"{enlarged:,}")
        return f"{name} ({note})" if enlarged > 1 else name

    def _at(self, right_mm: Floats | float, up_mm: Floats | float, enlarged: int) -> list[Floats]:
        machine, by = self._machine, np.full(len(self._chainage_m), float(enlarged))
        east, north, height = machine.axis.as_built(
            self._chainage_m, by * right_mm, by * up_mm, machine.direction
        )
        if np.isnan(height).all():  # The design has no profile.
            height = by * up_mm / 1000
        # With no design axis the drive runs north. It is turned here, to lie across the screen.
        return [east, north, height] if machine.axis.elements else [north, -east, height]

    def _lines(
        self, shown: tuple[int, ...], edges: list[tuple[int, int]], enlarged: int
    ) -> list[Trace]:
        """In those of the coordinates, where 3 is the chainage."""
        say, bins = self._say, self._bins

        def trace(right_mm: Any, up_mm: Any, color: str, name: str, **style: Any) -> Trace:
            coordinates = [*self._at(right_mm, up_mm, enlarged), self._chainage_m]
            x, y, *z = (broken(bins, coordinates[at]) for at in shown)
            extra = {"type": "scatter3d", "z": z[0]} if z else {}
            return line(x, y, color, name, **style) | extra | {"hoverinfo": "skip"}

        across_mm, up_mm = self._limits_mm
        traces = [
            trace(
                right * across_mm, up * up_mm, VERMILION, say("Tolerance"), dash="dash", width=1.2
            )
            | {"showlegend": at == 0, "legendgroup": "tolerance"}
            for at, (right, up) in enumerate(edges)
        ]
        traces.append(trace(0, 0, GREY, say("Design"), width=2))
        true = [bins[name].to_numpy() for name in ("chainage_m", "horizontal", "vertical")]
        built = trace(true[1], true[2], BLUE, say("As built"), width=2.5 if len(shown) == 2 else 5)
        del built["hoverinfo"]
        built["customdata"] = np.column_stack([broken(bins, values) for values in true])
        built["hovertemplate"] = (
            f"%{{customdata[0]:,.1f}} m<br>{say('right')} %{{customdata[1]:+.0f}} mm, "
            f"{say('up')} %{{customdata[2]:+.0f}} mm<extra></extra>"
        )
        return [*traces, built]

    def _titles(self) -> list[dict[str, Any]]:
        say, placed = self._say, bool(self._machine.axis.elements)
        names = (say("Easting"), say("Northing")) if placed else (say("Chainage"), say("Offset"))
        return [
            {"title": {"text": f"{name} (m)"}, "tickformat": ",~f"}
            for name in (*names, say("Elevation"))
        ]

    def plan(self) -> Figure:
        across, along, _ = self._titles()
        enlarged = self._enlargement(np.ptp(self._chainage_m))
        traces = self._lines((0, 1), [(-1, 0), (1, 0)], enlarged)
        lane = Lane(
            self._title(self._say("Plan"), enlarged), traces, axis=along | {"scaleanchor": "x"}
        )
        figure = plots.stacked([lane], across, 400)
        figure["layout"]["hovermode"] = "closest"
        return figure

    def profile(self) -> Figure:
        enlarged = self._enlargement(2 * np.ptp(self._design_heights_m()))
        traces = self._lines((3, 2), [(0, -1), (0, 1)], enlarged)
        lane = Lane(self._title(self._say("Profile"), enlarged), traces, axis=self._titles()[2])
        return plots.stacked([lane], plots.chainage_axis(self._machine, self._say), 400)

    def _design_heights_m(self) -> Floats:
        heights_m = self._at(0, 0, 1)[2]
        return heights_m[~np.isnan(heights_m)]

    def space(self) -> Figure:
        enlarged = self._enlargement(np.ptp(self._chainage_m) / 2)
        traces = self._lines((0, 1, 2), [(-1, -1), (-1, 1), (1, -1), (1, 1)], enlarged)
        scene = dict(zip(("xaxis", "yaxis", "zaxis"), self._titles(), strict=True))
        # True to scale, except that no side of the box gets too thin to see into.
        points = np.array([[trace[axis] for trace in traces] for axis in "xyz"])
        sides = np.nanmax(points, (1, 2)) - np.nanmin(points, (1, 2))
        shape = dict(zip("xyz", np.maximum(2.2 * sides / sides.max(), 0.45), strict=True))
        scene["zaxis"]["nticks"] = 4
        camera = {"eye": {"x": 0.7, "y": -1.9, "z": 0.8}, "center": {"z": -0.15}}
        layout = {
            "height": 500,
            "margin": {"l": 0, "r": 0, "t": 0, "b": 0},
            "legend": {"title": {"text": self._title("3D", enlarged)}, "x": 0, "y": 1},
            "scene": scene | {"aspectratio": shape, "camera": camera},
        }
        return {"data": traces, "layout": layout}
