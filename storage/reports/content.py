"""What a report says. ``excel`` and ``printable`` give it its form."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

import polars as pl
import polars.selectors as cs

from storage.archive import Archive
from storage.project import Project
from storage.reports import periods, plots, series
from storage.reports.periods import HOUR_MS, Period, local, on_site_clock
from storage.reports.production import by_reason, read_production
from storage.reports.series import Stretch
from storage.stops import stop_reasons
from tunneling.errors import BorewiseError, NotEnoughDataError
from tunneling.labels.language import Language
from tunneling.site import Machine, Site

MOST_DAYS = 366
PLOTTED = ("thrust_kn", "torque_knm", "speed_mm_min", "rpm")
_MEANS = (*PLOTTED, "penetration_mm_rev", "fpi", "tpi", "specific_energy_mj_m3")
#: The columns that hold Borewise's own words.
_WORDED = {"reason", "shift", "severity", "message", "state", "detail", "measure", "rival_name"}
_CYCLE_COLUMNS = (
    *("cycle", "ring", "start_time", "end_time", "chainage_m", "advance_mm", "duration_min"),
    *_MEANS,
    "provisional",
)


@dataclass
class Report:
    site: Site
    machine: Machine
    say: Language
    title: str
    #: Such as ``shift-2026-03-01-Day``, for the files' names.
    name: str
    #: Keyed by column name, as are the tables' columns. Tables are keyed by their titles.
    summary: dict[str, float | None] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    figures: list[plots.Figure] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def heading(self) -> list[tuple[str, str]]:
        say, site = self.say, self.site
        lines = [(say("Site"), site.name), (say("Machine"), self.machine.name)]
        lines.append((say("Time zone"), site.time_zone))
        return lines + ([(say("Data"), say("simulated"))] if site.simulated else [])

    def add_table(self, title: str, frame: pl.DataFrame) -> None:
        if len(frame):
            self.tables[title] = for_reading(self.site, self.machine, frame, self.say)


def for_reading(site: Site, machine: Machine, frame: pl.DataFrame, say: Language) -> pl.DataFrame:
    """On the site's clock and in the reader's language, without the columns that hold nothing."""
    frame = on_site_clock(site, frame.select(each for each in frame if each.count()))
    for name in _WORDED & set(frame.columns):
        said = {text: say.message(text) for text in frame[name].drop_nulls().unique()}
        frame = frame.with_columns(pl.col(name).replace(said))
    return frame.rename(lambda name: say.column(name, machine))


def numbered_cycles(archive: Archive, machine: Machine) -> pl.DataFrame:
    """All of a machine's cycles, counted from 1 in the order of boring."""
    order = "time" if machine.row_is == "sample" else f"{machine.direction} * chainage_m, time, id"
    return archive.query(
        f"SELECT row_number() OVER (ORDER BY {order}) AS cycle, duration_s / 60 AS duration_min,"
        " * EXCLUDE (id, machine) FROM cycles ORDER BY 1",
        machine=machine.name,
    )


def cycles_in(cycles: pl.DataFrame, stretch: Stretch) -> pl.DataFrame:
    if not stretch.by_time:
        return cycles.filter(pl.col("chainage_m").is_between(stretch.low, stretch.high))
    start, end = pl.col("time"), pl.coalesce("end_time", "time")
    return cycles.filter(start.dt.epoch("ms") <= stretch.high, end.dt.epoch("ms") >= stretch.low)


def cycle_table(cycles: pl.DataFrame) -> pl.DataFrame:
    table = cycles.select(_CYCLE_COLUMNS)
    return table if table["provisional"].any() else table.drop("provisional")


def shift_report(
    project: Project, site: Site, machine: Machine, say: Language, shift: Period
) -> Report:
    title = f"{say('Shift report')}: {shift.day} {say(shift.shift)}"
    report = Report(site, machine, say, title, f"shift-{shift.day}-{shift.shift}")
    return _of_period(report, project, shift)


def day_report(
    project: Project, site: Site, machine: Machine, say: Language, first: date, last: date
) -> Report:
    if not 0 <= (last - first).days < MOST_DAYS:
        raise BorewiseError(
            f"A report covers 1 to {MOST_DAYS} days, from the earlier to the later."
        )
    days, dates = periods.days(site, first, last), list(map(str, sorted({first, last})))
    title = f"{say('Day report')}: {' – '.join(dates)}"
    report = Report(site, machine, say, title, f"day-{'-to-'.join(dates)}")
    return _of_period(report, project, Period(first, "", days[0].start_ms, days[-1].end_ms))


def _of_period(report: Report, project: Project, period: Period) -> Report:
    site, machine, say, archive = report.site, report.machine, report.say, project.archive
    start_ms, end_ms = period.start_ms, period.end_ms
    production = read_production(archive, machine, start_ms, end_ms)
    if production is None:
        raise NotEnoughDataError(
            f"{machine.name} has no rows with times. Ask for a ring or cycle report."
        )
    first, last = (_clock(site, each) for each in (production.first_ms, production.last_ms))
    if production.last_ms < start_ms or production.first_ms >= end_ms:
        raise NotEnoughDataError(
            f"{machine.name} has no rows then. Its log runs from {first} to {last}."
        )
    report.remarks.append(f"{_clock(site, start_ms)} – {_clock(site, end_ms)}")
    patience_ms = machine.cycles.gap_s * 1000
    if production.first_ms > start_ms + patience_ms or production.last_ms < end_ms - patience_ms:
        text = "The log runs from {} to {}; time outside it is not counted."
        report.remarks.append(say(text, first, last))
    report.summary = production.totals([period]).select(cs.numeric()).row(0, named=True)
    stretch = Stretch(True, start_ms, end_ms - 1)
    if production.has_durations:
        logged = Stretch(True, max(start_ms, production.first_ms), min(end_ms, production.last_ms))
        report.summary["unlogged_h"] = _unlogged_h(archive, machine, logged)
    if not period.shift:
        days = periods.days(site, period.day, local(site, end_ms - 1).date())
        parts = periods.shifts_by_day(site, days)
        if len(days) > 1:
            report.add_table(say("Days"), production.totals(days).drop("shift"))
            report.figures.append(plots.advance_figure(production.totals(parts), say))
        report.add_table(say("Shifts"), production.totals(parts))
    cycles = cycles_in(numbered_cycles(archive, machine), stretch)
    if len(cycles) and production.has_durations:
        report.remarks.append(
            say("A cycle that crosses the start or end counts with its part inside.")
        )
    _add_boring(report, archive, stretch, cycles)
    stops = production.stops(start_ms, end_ms, stop_reasons(project, machine.name))
    if len(stops):
        report.figures.append(plots.reasons_figure(by_reason(stops), say))
    report.add_table(say("Stops by reason"), by_reason(stops))
    report.add_table(say("Stops"), stops)
    return report


def boring_report(
    project: Project,
    site: Site,
    machine: Machine,
    say: Language,
    kind: Literal["ring", "cycle"],
    first: int,
    last: int,
) -> Report:
    """On the rings, or the cycles, of those numbers."""
    every = numbered_cycles(project.archive, machine)
    cycles = every.filter(pl.col(kind).is_between(first, last))
    numbers = list(map(str, dict.fromkeys((first, last))))
    if cycles.is_empty():
        low, high = every.select(low=pl.min(kind), high=pl.max(kind)).row(0)
        held = f"no {kind}s" if low is None else f"{kind}s {low} to {high}"
        raise NotEnoughDataError(f"No {kind} {' to '.join(numbers)}: {machine.name} has {held}.")
    title = (
        f"{say('Ring report') if kind == 'ring' else say('Cycle report')}: {' – '.join(numbers)}"
    )
    report = Report(site, machine, say, title, f"{kind}-{'-to-'.join(numbers)}")
    weight = pl.col("steady_s").fill_null(1)
    report.summary = (
        cycles.select(
            advance_m=pl.when(pl.count("advance_mm") > 0).then(pl.sum("advance_mm") / 1000),
            cycles=pl.len(),
            boring_h=pl.when(pl.count("duration_s") > 0).then(pl.sum("duration_s") / 3600),
            **{
                name: (pl.col(name).dot(weight) / weight.filter(pl.col(name).is_not_null()).sum())
                for name in _MEANS
            },
        )
        .fill_nan(None)
        .row(0, named=True)
    )
    if machine.row_is == "sample":
        times = cycles.select(pl.min("start_time"), pl.max("end_time")).select(
            pl.all().dt.epoch("ms")
        )
        stretch = Stretch(True, *times.row(0))
    else:
        ends = cycles.select(low=pl.min("chainage_m"), high=pl.max("chainage_m")).fill_null(0)
        stretch = Stretch(False, *ends.row(0))
    _add_boring(report, project.archive, stretch, cycles)
    return report


def _add_boring(report: Report, archive: Archive, stretch: Stretch, cycles: pl.DataFrame) -> None:
    """What every report has: place, deviations, traces, cycles and alerts."""
    machine, say = report.machine, report.say
    if covered := series.reach(archive, machine, stretch):
        # A table's tick stands at the start of its ring or cycle.
        known_m = cycles["end_chainage_m"].drop_nulls().to_list()
        ends_m = [] if machine.row_is == "sample" else known_m
        places_m = sorted([covered.low_m, covered.high_m, *ends_m])[:: machine.direction]
        from_m, to_m = places_m[0], places_m[-1]
        report.summary |= {"from_chainage_m": from_m, "to_chainage_m": to_m}
        report.summary |= {"from_ring": covered.first_ring, "to_ring": covered.last_ring}
    names = tuple(name for name in PLOTTED if name in machine.channel_names)
    if names and stretch.low < stretch.high:
        channels = series.envelopes(archive, machine, "samples", names, stretch)
        phased = cycles if machine.row_is == "sample" else cycles.clear()
        figure = plots.traces_figure(report.site, machine, stretch, channels, phased, {}, say)
        report.figures.append(figure)
    deviations = series.deviations(archive, machine, stretch)
    report.summary |= series.deviation_summary(deviations)
    if len(deviations) > 1:
        lanes = plots.deviation_lanes(machine, deviations, say)
        report.figures.append(plots.stacked(lanes, plots.chainage_axis(machine, say), 380))
    report.summary = {name: value for name, value in report.summary.items() if value is not None}
    report.add_table(say("Cycles"), cycle_table(cycles))
    sql = "SELECT time, chainage_m, severity, message FROM alerts WHERE {within} ORDER BY 1, 2"
    report.add_table(say("Alerts"), stretch.query(archive, machine, sql))


def _unlogged_h(archive: Archive, machine: Machine, stretch: Stretch) -> float:
    """The gaps in the log. Whether the machine stood in them is not known; they count as stops."""
    gap_ms = round(machine.cycles.gap_s * 1000)
    # No gap fits within a bin of that length, so only the bins' ends need comparing.
    sql = f"""
        WITH bins AS (
            SELECT epoch_ms(min(time)) AS first, epoch_ms(max(time)) AS last FROM samples
            GROUP BY epoch_ms(time) // {gap_ms}
            UNION ALL VALUES ($start, $start), ($end, $end)
        ), steps AS (SELECT first - lag(last) OVER (ORDER BY first, last) AS ms FROM bins)
        SELECT coalesce(sum(ms), 0)::DOUBLE FROM steps WHERE ms > {gap_ms}"""
    unlogged_ms: float = stretch.query(
        archive, machine, sql, start=stretch.low, end=stretch.high
    ).item()
    return unlogged_ms / HOUR_MS


def _clock(site: Site, time_ms: int) -> str:
    return local(site, time_ms).isoformat(" ", "minutes")
