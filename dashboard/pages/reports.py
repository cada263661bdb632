"""Shift, day, ring and cycle reports, to look at and to download."""

from functools import partial
from typing import cast

import polars as pl
import streamlit as st

from dashboard.charts import chart
from dashboard.view import View
from dashboard.widgets import choice, figures, notice, panel
from storage.reports import periods
from storage.reports.content import numbered_cycles
from storage.reports.files import excel, file_stem, printable
from storage.reports.production import logged_span
from storage.reports.request import Kind, Request, reports

_EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@panel()
def draw(view: View) -> None:
    say = view.say
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        if (request := _ask(view)) is None:
            notice(say("No cycle has ended yet."))
            return
        (report,) = reports(view.project, view.site, view.machine, say, request)
        stem = file_stem(view.machine.name, report.name)
        for label, form, suffix, kind in (
            (say("Download Excel"), excel, "xlsx", _EXCEL),
            (say("Download printable page"), printable, "html", "text/html"),
        ):
            data, name = partial(form, report), f"{stem}.{suffix}"
            st.download_button(label, data, name, kind, on_click="ignore", type="primary")
    st.text(report.title)
    figures(view, report.summary)
    st.caption("  \n".join(report.remarks))
    for place, figure in enumerate(report.figures):
        chart(figure, f"report-{place}", stem)


def _ask(view: View) -> Request | None:
    say, site, machine = view.say, view.site, view.machine
    span, cycles = logged_span(view.project.archive, machine), view.read("cycles", numbered_cycles)
    kinds = {"shift": say("Shift report"), "day": say("Day report")} if span else {}
    kinds |= {"ring": say("Ring report")} if cycles["ring"].count() else {}
    kinds |= {"cycle": say("Cycle report")} if len(cycles) and machine.row_is != "ring" else {}
    if not kinds:
        return None
    kind = cast(Kind, choice(say("Reports"), kinds, view.key("report")))
    if span is None or kind in ("ring", "cycle"):
        low, high = cycles.select(low=pl.min(kind), high=pl.max(kind)).row(0)
        first = high if machine.row_is == "sample" else low
        numbers = [
            st.number_input(label, low, None, value, key=view.key(f"{kind}-{label}"), width=130)
            for label, value in ((say("From"), first), (say("To"), high))
        ]
        return Request(kind, number=min(numbers), last_number=max(numbers))
    first_day, last_day = (periods.local(site, time_ms).date() for time_ms in span)
    if kind == "day":
        dates = [
            st.date_input(
                label,
                last_day,
                first_day,
                last_day,
                view.key(label),
                format="YYYY-MM-DD",
                width=130,
            )
            for label in (say("From"), say("To"))
        ]
        return Request(kind, min(dates), max(dates))
    shift = st.selectbox(
        say("Shift"),
        periods.shifts_over(site, *span)[::-1],
        format_func=lambda each: f"{each.day} {say(each.shift)}",
        key=view.key("shift"),
        width=220,
    )
    return Request(kind, shift.day, shift=shift.shift)
