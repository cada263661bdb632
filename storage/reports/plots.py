"""Plotly figures as plain dictionaries: lanes, one above the other, over time or chainage.

The colors are Okabe and Ito's, which people with any kind of color blindness tell apart, and they
stand out on both light and dark.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from storage.reports.periods import utc_offset
from storage.reports.series import Stretch, by_meter
from tunneling.arrays import Floats
from tunneling.labels.language import Language
from tunneling.site import Machine, Site

Figure: TypeAlias = dict[str, Any]
Trace: TypeAlias = dict[str, Any]

BLUE, ORANGE, GREEN, PINK = "#1f87c9", "#e69f00", "#009e73", "#cc79a7"
SKY, VERMILION, GREY = "#56b4e9", "#d55e00", "#8a949e"
SERIES = (BLUE, ORANGE, GREEN, PINK, SKY, VERMILION, GREY)
#: Digits alone, which read the same in each language.
DATE_AXIS: dict[str, Any] = {
    "type": "date",
    "hoverformat": "%Y-%m-%d %H:%M:%S",
    "tickformatstops": [
        {"dtickrange": [None, 59_999], "value": "%H:%M:%S\n%Y-%m-%d"},
        {"dtickrange": [60_000, 86_399_999], "value": "%H:%M\n%Y-%m-%d"},
        {"dtickrange": [86_400_000, None], "value": "%Y-%m-%d"},
    ],
}
#: A line is broken where the drive has no record for longer than this.
_GAP_M = 10.0
_MOST_MARKERS = 120
_MOST_SHADED_CYCLES = 80
_PHASES = (
    ("start-up", "start_time", "steady_time", ORANGE),
    ("steady", "steady_time", "shutdown_time", GREEN),
    ("shut-down", "shutdown_time", "end_time", PINK),
)


def plain(text: str) -> str:
    """Plotly reads tags in any text, and templates in hover text."""
    return escape(text, quote=False).replace("%{", "%&#123;")


def faint(color: str, opacity: float = 0.2) -> str:
    return f"rgba({', '.join(map(str, bytes.fromhex(color[1:])))}, {opacity})"


@dataclass
class Lane:
    title: str
    traces: list[Trace]
    weight: float = 1.0
    axis: dict[str, Any] = field(default_factory=dict)


def stacked(lanes: Sequence[Lane], x_axis: dict[str, Any], height: int) -> Figure:
    """The lanes share their x axis, and a legend names each kind of trace once."""
    numbers = ["", *range(2, len(lanes) + 1)]
    gap = 30 / height
    unit = (1 - gap * len(lanes)) / sum(lane.weight for lane in lanes)
    layout: dict[str, Any] = {
        "height": height,
        "margin": {"l": 60, "r": 30, "t": 5, "b": 45},
        "legend": {
            "orientation": "h",
            "x": 1,
            "xanchor": "right",
            "y": 1 - gap,
            "yanchor": "bottom",
            "traceorder": "normal",
        },
        "xaxis": {**x_axis, "anchor": f"y{numbers[-1]}"},
        "hovermode": "x",
        "barmode": "overlay",
        "annotations": [],
    }
    data, named, top = [], {None}, 1.0
    for number, lane in zip(numbers, lanes, strict=True):
        bottom = max(top - gap - unit * lane.weight, 0)
        layout[f"yaxis{number}"] = {
            "domain": [bottom, top - gap],
            "hoverformat": ",.5~r",
            "tickformat": ",~f",
        } | lane.axis
        at = {"xref": "paper", "yref": "paper", "x": 0, "y": top - gap, "showarrow": False}
        title = {"text": f"<b>{plain(lane.title)}</b>", "xanchor": "left", "yanchor": "bottom"}
        layout["annotations"].append(at | title)
        for trace in lane.traces:
            name = trace.get("name")
            legend = {"showlegend": name not in named, "legendgroup": name, "name": name or ""}
            data.append({"type": "scatter", "yaxis": f"y{number}", **legend, **trace})
            named.add(name)
        top = bottom
    return {"data": data, "layout": layout}


def chainage_axis(machine: Machine, say: Language) -> dict[str, Any]:
    """The drive always runs to the right."""
    return {
        "title": {"text": say.column("chainage_m", machine)},
        "autorange": True if machine.direction > 0 else "reversed",
        "tickformat": ",~f",
        "hoverformat": ",.1f",
    }


def line(x: Any, y: Any, color: str, name: str | None = None, **style: Any) -> Trace:
    mode = "lines+markers" if 0 < len(x) <= _MOST_MARKERS and not style else "lines"
    look = {"line": {"color": color, "width": 1.6} | style, "marker": {"size": 4}}
    return {"x": x, "y": y, "mode": mode, **look} | ({"name": name} if name else {})


def _breaks(bins: pl.DataFrame, gap: float) -> Any:
    return np.flatnonzero(bins["first"].to_numpy()[1:] - bins["last"].to_numpy()[:-1] > gap) + 1


def broken(bins: pl.DataFrame, values: Floats, gap: float = _GAP_M) -> Floats:
    """A value a bin, with a NaN put in at each gap in the record."""
    return np.insert(values.astype(float), _breaks(bins, gap), np.nan)


def envelope(bins: pl.DataFrame, color: str, name: str | None = None, gap: float = _GAP_M) -> Trace:
    """One line through each bin's lowest and highest value, taken in the order of the trend."""
    first, last, low, high = bins["first", "last", "low", "high"].to_numpy().astype(float).T
    falling = np.gradient(low + high) < 0 if len(bins) > 1 else np.zeros(len(bins), bool)
    x = np.column_stack([first, last])
    y = np.column_stack([np.where(falling, high, low), np.where(falling, low, high)])
    kept = np.column_stack([np.ones(len(bins), bool), (first != last) | (low != high)])
    x, y, kept = (
        np.insert(each, _breaks(bins, gap), filler, axis=0)
        for each, filler in ((x, np.nan), (y, np.nan), (kept, True))
    )
    return line(x[kept], y[kept], color, name)


def area(outlines: Sequence[tuple[Any, Any]], color: str, name: str) -> Trace:
    """Filled shapes, each given as the x and the y of its outline."""
    x, y = (
        np.concatenate([[], *(np.append(outline[side], np.nan) for outline in outlines)])
        for side in (0, 1)
    )
    look = {"fill": "toself", "fillcolor": color, "mode": "none", "hoverinfo": "skip"}
    return {"x": x, "y": y, "name": name, **look}


def band(lows: pl.DataFrame, highs: pl.DataFrame, color: str, name: str, gap: float) -> Trace:
    """From the lowest of one envelope to the highest of another."""
    both = lows.drop("high").join(highs["first", "high"], "first", maintain_order="left")
    runs = np.split(both["first", "low", "high"].to_numpy(), _breaks(both, gap))
    outlines = [
        (np.r_[x, x[::-1]], np.r_[low, high[::-1]]) for x, low, high in map(np.transpose, runs)
    ]
    return area(outlines, faint(color, 0.3), name)


def deviation_lanes(machine: Machine, bins: pl.DataFrame, say: Language) -> list[Lane]:
    limits = machine.steering
    ends = [bins["first"].min(), bins["last"].max()]
    means, lanes = by_meter(bins), []
    for axis, title, limit_mm in (
        ("horizontal", say("Horizontal deviation (mm, right +)"), limits.tolerance_horizontal_mm),
        ("vertical", say("Vertical deviation (mm, up +)"), limits.tolerance_vertical_mm),
    ):
        x, y = [*ends, None, *ends], [limit_mm, limit_mm, None, -limit_mm, -limit_mm]
        traces = [line(x, y, VERMILION, say("Tolerance"), dash="dash") | {"hoverinfo": "skip"}]
        readings = bins.select("first", "last", low=f"{axis}_low", high=f"{axis}_high")
        traces.append(envelope(readings, faint(SKY, 0.6), say("Readings")))
        for column, color, name in ((f"{axis}_tail", GREY, "Tail"), (axis, BLUE, "Head")):
            if means[column].count():
                x_m, y_mm = (broken(means, each.to_numpy()) for each in means["chainage_m", column])
                traces.append(line(x_m, y_mm, color, say(name), width=2))
        # A spike in the readings runs off the chart, and does not flatten the rest.
        most_mm = bins.select(
            pl.max_horizontal(pl.col(f"{axis}_least", f"{axis}_most").abs()).max()
        ).item()
        most_mm = max(most_mm, limit_mm) + limit_mm / 2
        lanes.append(
            Lane(
                title, traces, axis={"autorangeoptions": {"clipmin": -most_mm, "clipmax": most_mm}}
            )
        )
    return lanes


def traces_figure(
    site: Site,
    machine: Machine,
    stretch: Stretch,
    channels: dict[str, pl.DataFrame],
    cycles: pl.DataFrame,
    bands: dict[str, tuple[pl.DataFrame, pl.DataFrame]],
    say: Language,
    zoomed: Stretch | None = None,
) -> Figure:
    """A lane a channel, with the cycles' phases behind it and the expected band of a load.

    The values may be those of a ``zoomed`` part of the stretch alone.
    """
    bin_width = (zoomed or stretch).bin_width
    gap = max(machine.cycles.gap_s * 1000 if stretch.by_time else _GAP_M, 2 * bin_width)
    lanes = []
    for name, bins in channels.items():
        traces = [envelope(bins, BLUE, gap=gap)]
        if name in bands and len(bands[name][0]):
            band_gap = max(3000 * machine.cadence_s, 2 * bin_width) if stretch.by_time else gap
            traces.insert(0, band(*bands[name], GREY, say("90% band"), band_gap))
        if stretch.by_time and len(bins) and len(cycles) <= _MOST_SHADED_CYCLES:
            low, high = bins.select(pl.min("low"), pl.max("high")).row(0)
            traces = _phases(cycles, stretch, low, high, say) + traces
        lanes.append(Lane(say.column(name), traces))
    height = 90 + 135 * len(lanes)
    if not stretch.by_time:
        return stacked(lanes, chainage_axis(machine, say), height)
    # One offset for the whole axis, or the hour in which clocks go back would be drawn twice.
    offset_ms, offset = utc_offset(site, int(stretch.high))
    for lane in lanes:
        for trace in lane.traces:
            trace["x"] = _dates(trace["x"] + offset_ms)
    x_axis = DATE_AXIS | {
        "title": {"text": f"{say('Time')} ({offset})"},
        # Not a range, which would undo the viewer's zoom each time it moved on.
        "autorangeoptions": {"include": _dates(np.array([stretch.low, stretch.high]) + offset_ms)},
    }
    return stacked(lanes, x_axis, height)


def _dates(times_ms: Floats) -> list[str | None]:
    """As text, because Plotly would read numbers in the time zone of the viewer's computer."""
    times = pl.Series(times_ms, nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("ms"))
    return times.dt.to_string("%Y-%m-%d %H:%M:%S%.f").to_list()


def _phases(
    cycles: pl.DataFrame, stretch: Stretch, low: float, high: float, say: Language
) -> list[Trace]:
    # A push that never became steady is all start-up.
    times = cycles.select(
        "start_time",
        pl.col("steady_time", "shutdown_time").fill_null(pl.col("end_time")),
        "end_time",
    ).select(pl.all().dt.epoch("ms").clip(int(stretch.low), int(stretch.high)))
    return [
        area(
            [([a, a, b, b], [low, high, high, low]) for a, b in times[since, until].iter_rows()],
            faint(color, 0.16),
            say(phase),
        )
        for phase, since, until, color in _PHASES
        if len(times)
    ]


def advance_figure(totals: pl.DataFrame, say: Language) -> Figure:
    """Meters by day, stacked by shift, and the utilization below."""
    bars = [
        {
            "type": "bar",
            "name": plain(say(str(shift))),
            "x": rows["date"].to_list(),
            "y": rows["advance_m"].to_numpy(),
            "marker": {"color": SERIES[at % len(SERIES)]},
        }
        for at, ((shift,), rows) in enumerate(
            totals.sort("shift").group_by("shift", maintain_order=True)
        )
    ]
    lanes = [Lane(say.column("advance_m"), bars, 2)]
    if "boring_h" in totals.columns:
        share = 100 * pl.sum("boring_h") / (pl.sum("boring_h") + pl.sum("stopped_h"))
        daily = totals.group_by("date").agg(share=share).sort("date")
        trace = line(daily["date"].to_list(), daily["share"].to_numpy(), GREEN)
        lanes.append(Lane(say.column("utilization_pct"), [trace], axis={"rangemode": "tozero"}))
    few = {"dtick": 86_400_000} if totals["date"].n_unique() < 10 else {}
    figure = stacked(lanes, DATE_AXIS | few | {"hoverformat": "%Y-%m-%d"}, 380)
    figure["layout"] |= {"barmode": "stack", "bargap": 0.6 if few else 0.15}
    return figure


def reasons_figure(reasons: pl.DataFrame, say: Language) -> Figure:
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": reasons["stopped_h"].to_numpy(),
        "y": [plain(say(reason)) for reason in reasons["reason"]],
        "texttemplate": "%{x:,.1f}",
        "hoverinfo": "skip",
        "marker": {"color": BLUE},
    }
    layout = {
        "height": 80 + 32 * len(reasons),
        "margin": {"l": 10, "r": 15, "t": 10, "b": 45},
        "xaxis": {"title": {"text": say.column("stopped_h")}},
        "yaxis": {"autorange": "reversed", "automargin": True},
    }
    return {"data": [bars], "layout": layout}
