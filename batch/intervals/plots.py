"""The plots of one load in the evaluation's report."""

import numpy as np
import plotly.graph_objects as go

from batch.intervals.rivals import Bands
from batch.scoring import Part
from tunneling.arrays import Floats
from tunneling.channels import CHANNELS
from tunneling.intervals.needs import LOADS
from tunneling.intervals.panel import COVERAGE
from tunneling.ticks import Ticks

_MOST_POINTS, _STRETCHES = 4_000, 25
_FILLS = {"paper": "rgba(230, 159, 0, 0.2)", "served": "rgba(0, 114, 178, 0.35)"}


def figures(load: str, ticks: Ticks, actual: Floats, bands: dict[str, Bands]) -> list[Part]:
    bored_m = ticks.distance_m - ticks.distance_m[0]
    layout = {"template": "plotly_white", "xaxis_title": "Meters bored since the test began"}

    shown = slice(None, None, -(-len(actual) // _MOST_POINTS))
    along = go.Figure(layout=layout | {"yaxis_title": f"{load}, {CHANNELS[LOADS[load]].unit}"})
    for name in (name for name in _FILLS if name in bands):
        along.add_scatter(
            x=np.append(bored_m[shown], bored_m[shown][::-1]),
            y=np.append(bands[name].low[shown], bands[name].high[shown][::-1]),
            name=name,
            mode="none",
            fill="toself",
            fillcolor=_FILLS[name],
        )
    along.add_scatter(
        x=bored_m[shown], y=actual[shown], name="measured", line={"color": "black", "width": 0.6}
    )

    stretches = np.array_split(np.arange(len(actual)), np.clip(len(actual) // 50, 1, _STRETCHES))
    coverage = go.Figure(layout=layout | {"yaxis_title": "Coverage of each stretch"})
    for name, each in bands.items():
        covered = (each.low <= actual) & (actual <= each.high)
        coverage.add_scatter(
            x=[bored_m[rows].mean() for rows in stretches],
            y=[covered[rows].mean() for rows in stretches],
            name=name,
        )
    coverage.add_hline(y=COVERAGE, line_dash="dash")
    return [along, coverage]
