"""Meters by shift and day, stops and their reasons, and all machines side by side."""

from datetime import timedelta

import polars as pl
import streamlit as st

from dashboard import fleet
from dashboard.charts import chart
from dashboard.view import View
from dashboard.widgets import choice, figures, notice, panel, table
from storage.reports import periods, plots
from storage.reports.periods import MINUTE_MS, Period
from storage.reports.production import (
    SHORT_STOP,
    UNEXPLAINED,
    Production,
    by_reason,
    logged_span,
    read_production,
)
from storage.stops import LONGEST_NOTE, REASONS, StopReason, add_stop_reason, stop_reasons

_MOST_STOPS_OFFERED = 500


def draw(view: View) -> None:
    say = view.say
    if logged_span(view.project.archive, view.machine) is None:
        notice(say("This machine's rows have no times, so there are no shifts, days or stops."))
    else:
        _production(view)
    st.subheader(say("All machines"))
    fleet.draw(view)


@panel()
def _production(view: View) -> None:
    say, site = view.say, view.site
    options = {"1": say("Latest day"), "7": say("{} days", 7), "31": say("{} days", 31)}
    count = int(choice(say("Period"), options | {"3660": say("All")}, "days", "7"))
    span = logged_span(view.project.archive, view.machine) or (0, 0)
    first, last = (periods.local(site, time_ms).date() for time_ms in span)
    days = periods.days(site, max(first, last - timedelta(count - 1)), last)
    _totals(view, days)
    period = Period(days[0].day, "", days[0].start_ms, days[-1].end_ms)
    production = view.read("samples cycles track", read_production, *period[2:])
    if production and production.has_durations:
        _stops(view, production, period)


@panel(every_s=20)
def _totals(view: View, days: list[Period]) -> None:
    say, whole = view.say, Period(days[0].day, "", days[0].start_ms, days[-1].end_ms)
    if (production := view.read("samples cycles track", read_production, *whole[2:])) is None:
        return
    figures(view, production.totals([whole]).select(pl.selectors.numeric()).row(0, named=True))
    left, right = st.columns([3, 2], gap="medium")
    with left:
        totals = production.totals(periods.shifts_by_day(view.site, days))
        chart(plots.advance_figure(totals, say), "advance", (view.machine.name, whole))
    with right:
        by = choice(say("Period"), {"shift": say("Shifts"), "day": say("Days")}, "totals-by")
        since_ms = max(whole.start_ms, production.first_ms)
        parts = (
            periods.shifts_over(view.site, since_ms, production.last_ms) if by == "shift" else days
        )
        hidden = ["start_time", "end_time", "stopped_h", *(["shift"] if by == "day" else [])]
        table(view, production.totals(parts).drop(hidden, strict=False).reverse(), 8)


def _stops(view: View, production: Production, period: Period) -> None:
    say = view.say
    st.subheader(say("Stops"))
    left, right = st.columns([3, 2], gap="medium")
    with right:
        _reason_form(view, production, period)
    stops = production.stops(*period[2:], stop_reasons(view.project, view.machine.name))
    with left:
        if len(stops):
            chart(plots.reasons_figure(by_reason(stops), say), "reasons", len(stops))
        table(view, stops.filter(pl.col("reason") != SHORT_STOP).reverse(), 6)
        st.caption(say("Stops under 10 minutes are not listed. A gap in the log counts as a stop."))


def _reason_form(view: View, production: Production, period: Period) -> None:
    say = view.say
    # Whole stops, also where one began before the period.
    whole = production.stops(production.first_ms, period.end_ms, []).with_columns(
        pl.col("start_time", "end_time").dt.epoch("ms")
    )
    whole = whole.filter(pl.col("end_time") > period.start_ms).reverse()
    whole = whole.sort(pl.col("reason") != UNEXPLAINED, maintain_order=True)
    ends_ms = dict(whole["start_time", "end_time"].head(_MOST_STOPS_OFFERED).iter_rows())
    if not ends_ms:
        return

    def named(start_ms: int) -> str:
        ongoing = ends_ms[start_ms] == production.last_ms
        length = (
            say("ongoing") if ongoing else f"{(ends_ms[start_ms] - start_ms) / MINUTE_MS:,.0f} min"
        )
        return f"{view.clock(start_ms)} · {length}"

    with st.form(view.key("stop-reason")):
        start_ms = st.selectbox(say("Stop"), ends_ms, format_func=named, key=view.key("stop"))
        reason = st.selectbox(say("Reason"), (*REASONS, UNEXPLAINED), None, say, placeholder="")
        with st.container(horizontal=True):
            after = st.number_input(say("From minute"), 0, 10**6)
            length = st.number_input(say("Minutes"), 1, 10**6, None, placeholder=say("to its end"))
        note = st.text_input(say("Note"), max_chars=LONGEST_NOTE)
        if not st.form_submit_button(say("Save reason"), type="primary"):
            return
        from_ms = start_ms + after * MINUTE_MS
        if reason is None or from_ms >= ends_ms[start_ms]:
            notice(say("Choose a reason, and a minute within the stop."), "problem")
            return
        to_ms = from_ms + length * MINUTE_MS if length else None
        entry = StopReason(from_ms, to_ms, None if reason == UNEXPLAINED else reason, note)
        add_stop_reason(view.project, view.machine.name, entry)
        notice(say("Saved."), "done")
