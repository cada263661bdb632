"""Design against as built, for any stretch of the drive, and the cab at any past moment."""

from datetime import timedelta

import streamlit as st

from dashboard import classes
from dashboard.alignment_plots import Course
from dashboard.cab import moment, screen
from dashboard.charts import chart
from dashboard.view import View
from dashboard.widgets import choice, choose_stretch, figures, notice, panel, stretch_now
from storage.reports import plots, series
from storage.reports.files import file_stem
from storage.reports.periods import local, utc_offset
from storage.reports.series import Stretch
from tunneling.labels.language import is_derived


def draw(view: View) -> None:
    say = view.say
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        if (chosen := choose_stretch(view)) is None:
            return
        views = {"flat": say("Plan and profile"), "space": "3D", "past": say("Past moment")}
        shown = choice(say("View"), views, "axis-view")
        st.download_button(
            say("As built (CSV)"),
            lambda: _as_built_csv(view, stretch_now(view, chosen)),
            f"{file_stem(view.machine.name, 'as-built' + '-simulated' * view.site.simulated)}.csv",
            "text/csv",
            on_click="ignore",
        )
    if shown == "past":
        _past(view, view.read("track", series.reach, stretch_now(view, chosen)), chosen)
    else:
        _drive(view, chosen, shown == "space")


def _as_built_csv(view: View, stretch: Stretch) -> str:
    points = series.as_built(view.project.archive, view.machine, stretch)
    if is_derived(view.machine):
        points = points.rename({"chainage_m": "derived_chainage_m"})
    return points.write_csv(float_precision=4, datetime_format="%Y-%m-%dT%H:%M:%S%:z")


@panel(every_s=3)
def _drive(view: View, chosen: float | Stretch, in_space: bool) -> None:
    machine, say, stretch = view.machine, view.say, stretch_now(view, chosen)
    bins = view.read("track", series.deviations, stretch)
    if bins.is_empty():
        notice(say("This stretch has no guidance readings of the head's deviation."))
        return
    figures(view, series.deviation_summary(bins))
    course, zoom = Course(machine, series.by_meter(bins), say), (machine.name, chosen)
    if in_space:
        chart(course.space(), "space", zoom)
    else:
        lanes = plots.deviation_lanes(machine, bins, say)
        ground = view.read(classes.TABLES, classes.read_classes, stretch)
        lanes += classes.class_lanes(machine, ground, say)
        figure = plots.stacked(lanes, plots.chainage_axis(machine, say), 310 + 50 * len(lanes))
        chart(figure, "deviations", zoom)
        plan, profile = st.columns(2)
        with plan:
            chart(course.plan(), "plan", zoom)
        with profile:
            chart(course.profile(), "profile", zoom)
    if not machine.axis.elements:
        st.caption(say("The site file names no design axis, so it is drawn straight and level."))


@panel()
def _past(view: View, covered: series.Reach | None, chosen: float | Stretch) -> None:
    say, key, time_ms = view.say, view.key(f"past-{chosen}"), None
    if covered is None:
        notice(say("No boring with a chainage has been recorded yet."))
        return
    if view.machine.row_is == "sample" and covered.first_ms and covered.last_ms:
        # Counted on from one offset, so that a change of the clocks skips or repeats no moment.
        start_ms = covered.first_ms + -covered.first_ms % 1000
        first = local(view.site, start_ms).replace(tzinfo=None)
        last = first + timedelta(seconds=max((covered.last_ms - start_ms) // 1000, 1))
        label = f"{say('Time')} ({utc_offset(view.site, start_ms)[1]})"
        step = timedelta(seconds=10)
        picked = st.slider(label, first, last, last, step, "YYYY-MM-DD HH:mm:ss", key)
        until: float = start_ms + (picked - first).total_seconds() * 1000
        time_ms = round(until)
    else:
        low_m, high_m = covered.low_m, max(covered.high_m, covered.low_m + 1)
        label, face_m = (
            say.column("chainage_m", view.machine),
            (low_m, high_m)[view.machine.direction > 0],
        )
        until = st.slider(label, low_m, high_m, face_m, 0.5, "%.1f", key)
    if then := view.read(moment.TABLES, moment.read_moment, until):
        screen.show(screen.past_screen(view, then, time_ms), "past-cab")
