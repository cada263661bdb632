"""Traces with their phases, the cycles, and what other settings would do to the loads."""

from datetime import time

import polars as pl
import streamlit as st

from dashboard import what_if
from dashboard.charts import chart, zoom
from dashboard.view import View
from dashboard.widgets import choice, choose_stretch, notice, panel, stretch_now, table
from storage.archive import Archive
from storage.reports import periods, plots, series
from storage.reports.content import PLOTTED, cycle_table, cycles_in, numbered_cycles
from storage.reports.periods import HOUR_MS
from storage.reports.production import logged_span
from storage.reports.series import Stretch
from tunneling.intervals.message import column
from tunneling.intervals.needs import LOADS
from tunneling.site import Machine, unmapped

_MOST_CHANNELS = 8
#: A longer window costs too much to read again and again, and would hardly change.
_LONGEST_LIVE_H = 24


def draw(view: View) -> None:
    say, machine = view.say, view.machine
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        by_time = machine.row_is == "sample"
        chosen = _choose_time(view) if by_time else choose_stretch(view)
        if chosen is None:
            return
        offered = _channels(view, view.key(str(view.project.folder)))
        names = st.multiselect(
            say("Channels"),
            offered,
            [name for name in PLOTTED[:3] if name in offered],
            say.column,
            view.key("channels"),
            max_selections=_MOST_CHANNELS,
            placeholder=say("Channels"),
            label_visibility="collapsed",
            persist_state="session",
        )
    is_live = by_time and not isinstance(chosen, Stretch) and chosen <= _LONGEST_LIVE_H
    panel(3 if is_live else None)(_traces)(view, chosen, tuple(names))
    what_if.draw(view)


def _choose_time(view: View) -> float | Stretch | None:
    """Hours up to the newest row, or fixed times."""
    say, site = view.say, view.site
    if (span := logged_span(view.project.archive, view.machine)) is None:
        return None
    options = {"1": say("{} h", 1), "6": say("{} h", 6), "24": say("{} h", 24)}
    options |= {"168": say("{} days", 7), "inf": say("All"), "fixed": say("From")}
    chosen = choice(say("Time"), options, "hours", "6")
    if chosen != "fixed":
        return float(chosen)
    first, last = (periods.local(site, time_ms).date() for time_ms in span)
    day = st.date_input(
        say("Date"), last, first, last, view.key("day"), format="YYYY-MM-DD", width=130
    )
    clock = st.time_input(say("Time"), time(), width=100)
    hours = st.number_input(say("Hours"), 0.1, 9000.0, 24.0, 1.0, "%g", width=130)
    start_ms = periods.instant_ms(site, day, clock)
    return Stretch(True, start_ms, start_ms + round(hours * HOUR_MS))


@st.cache_resource(ttl=60, max_entries=50, show_spinner=False)
def _channels(_view: View, key: str) -> list[str]:
    """Every numeric column. Machines share files, so those with no recent value come last."""
    archive, machine = _view.project.archive, _view.machine
    span = logged_span(archive, machine)
    since_ms = span[1] - HOUR_MS // 6 if span and machine.row_is == "sample" else None
    schema = archive.query("SELECT * FROM samples LIMIT 0", machine=machine.name).schema
    recent = archive.query("SELECT * FROM samples LIMIT 600", (), machine.name, since_ms)
    filled = {values.name for values in recent if values.count()}
    numeric = [name for name, dtype in schema.items() if dtype == pl.Float64]
    others = sorted(unmapped(machine, numeric), key=lambda name: name not in filled)
    return [*machine.channel_names, *others, *(n for n in machine.columns if n in numeric)]


def _read_traces(
    archive: Archive, machine: Machine, names: tuple[str, ...], stretch: Stretch
) -> tuple[dict[str, pl.DataFrame], dict[str, tuple[pl.DataFrame, pl.DataFrame]]]:
    edges = {
        channel: (column(load, "low"), column(load, "high"))
        for load, channel in LOADS.items()
        if channel in names
    }
    columns = tuple(name for pair in edges.values() for name in pair)
    issued = series.envelopes(archive, machine, "intervals", columns, stretch) if edges else {}
    bands = {channel: (issued[low], issued[high]) for channel, (low, high) in edges.items()}
    return series.envelopes(archive, machine, "samples", names, stretch), bands


def _traces(view: View, chosen: float | Stretch, names: tuple[str, ...]) -> None:
    machine, say = view.machine, view.say
    span = logged_span(view.project.archive, machine)
    if machine.row_is == "sample" and span and not isinstance(chosen, Stretch):
        stretch = Stretch(True, max(span[0], span[1] - chosen * HOUR_MS), span[1])
    else:
        stretch = stretch_now(view, chosen)
    showing, part = (machine.name, chosen, names), stretch
    if seen := zoom("traces", showing):
        # What is in view is read again, finer.
        offset_ms = periods.utc_offset(view.site, int(stretch.high))[0] if stretch.by_time else 0
        part = Stretch(stretch.by_time, seen[0] - offset_ms, seen[1] - offset_ms)
    cycles = cycles_in(view.read("cycles", numbered_cycles), part)
    if names:
        channels, bands = view.read("samples intervals", _read_traces, names, part)
        if seen or any(map(len, channels.values())):
            figure = plots.traces_figure(
                view.site, machine, stretch, channels, cycles, bands, say, part
            )
            chart(figure, "traces", showing, tells_zoom=True)
        else:
            notice(say("These channels have no values here."))
    st.subheader(say("Cycles"))
    table(view, cycle_table(cycles).reverse(), 6)
