"""Reports against sums taken straight from a log that crosses midnight and a change of clocks."""

import io
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from storage.logs.importing import Summary
from storage.project import Project
from storage.reports import periods, series
from storage.reports.files import excel, file_stem, printable
from storage.reports.production import logged_span
from storage.reports.request import Request, reports
from storage.reports.series import Stretch
from storage.site_file import load_site
from storage.stops import StopReason, add_stop_reason
from streams.backfill import Backfill
from tests.support import borewise
from tunneling.errors import BorewiseError
from tunneling.labels.language import Language
from tunneling.site import Shift, Site

NAME = "=1+1 <b>'; DROP TABLE cycles; --"
NOTES = ["=HYPERLINK(1)", "{=1+1}", "<script>alert(1)</script>", "http://127.0.0.1/", "@SUM(1)"]
BERLIN = ZoneInfo("Europe/Berlin")
PERIOD_S = 5
#: Clocks go back on 25 October, and forward on 29 March.
CHANGES = [date(2026, 10, 25), date(2026, 3, 29)]
SITE = f"""
format = 1
name = "<i>Site</i>"
time_zone = "Europe/Berlin"
shifts = [{{ name = "Early", start = "06:00" }}, {{ name = "Late", start = "14:00" }},
    {{ name = "Night", start = "22:00" }}]
[machines."{NAME}"]
kind = "gripper"
time = "t"
start_chainage_m = 500
[machines."{NAME}".channels]
speed_mm_min = "speed"
thrust_kn = "thrust"
torque_knm = "torque"
rpm = "rpm"
head_horizontal_mm = "across"
head_vertical_mm = "up"
"""


def at_ms(day, hour=0):
    return datetime(day.year, day.month, day.day, hour, tzinfo=BERLIN).timestamp() * 1000


def made_log(change):
    """Three days of 50-minute pushes, one each 67 minutes, that speed up as they go."""
    start_ms = int(at_ms(change - timedelta(1)))
    seconds = np.arange(0, 72 * 3600, PERIOD_S)
    into_s = (seconds - 1500) % (67 * 60)
    boring = (seconds >= 1500) & (into_s < 3000)
    speed = np.where(boring, 20 + into_s / 50, 0)
    bored_m = np.cumsum(speed) * PERIOD_S / 60_000
    log = pl.DataFrame(
        {
            "t": start_ms + seconds * 1000,
            "speed": speed,
            "thrust": boring * 9000.0,
            "torque": boring * 1500.0,
            "rpm": boring * 6.0,
            "across": 70 * np.sin(bored_m / 5),
            "up": np.where(abs(seconds - 103_000) < 30, 500, 10 * np.cos(bored_m)),
            'odd "tag" {within} $low': np.where(seconds == 100_005, 999.0, 1.0),
        }
    )
    # The logger was off for ten minutes of a stop.
    return log.filter(~((into_s > 3200) & (into_s < 3800) & (seconds // (67 * 60) == 30)))


def imported(folder, log, site_text=SITE):
    (folder / "site.toml").write_text(site_text)
    log.write_csv(folder / "log.csv")
    project, site = Project(folder / "project"), load_site(folder / "site.toml")
    project.remember(site)
    Backfill(project, site.machine()).import_logs([folder / "log.csv"], Summary())
    return project


@pytest.fixture(scope="module", params=CHANGES, ids=str)
def drive(request, tmp_path_factory):
    log = made_log(request.param)
    return imported(tmp_path_factory.mktemp("drive"), log), log, request.param


def report(project, *asked, language="en", **named):
    site = project.site()
    (one,) = reports(project, site, site.machine(), Language(language), Request(*asked, **named))
    return one


def summary_sheet(content):
    sheet = openpyxl.load_workbook(io.BytesIO(content))["Summary"]
    return dict(sheet.iter_rows(values_only=True))


def assert_agrees(summary, log, start_ms, end_ms, hours):
    rows = log.filter(pl.col("t").is_between(start_ms, end_ms, "left"))
    boring_h = (rows["speed"] > 0).sum() * PERIOD_S / 3600
    assert summary["Advance (m)"] == pytest.approx(
        rows["speed"].sum() * PERIOD_S / 60_000, rel=2e-3
    )
    assert summary["Boring (h)"] == pytest.approx(boring_h, rel=3e-3)
    assert summary["Boring (h)"] + summary["Stopped (h)"] == pytest.approx(hours)
    assert summary["Utilization (%)"] == pytest.approx(100 * boring_h / hours, rel=3e-3)
    within = rows["speed"].filter(rows["across"].abs() <= 50).sum() / rows["speed"].sum()
    assert summary["Within tolerance (%)"] == pytest.approx(100 * within, abs=1)


def test_the_day_on_which_clocks_change_agrees_with_the_log(drive):
    project, log, day = drive
    made = report(project, "day", day)
    summary, hours = summary_sheet(excel(made)), 25 if day.month == 10 else 23
    assert_agrees(summary, log, at_ms(day), at_ms(day + timedelta(1)), hours)
    assert summary["Stopped, with no rows (h)"] == pytest.approx(600 / 3600)
    assert made.tables["Shifts"]["Shift"].to_list() == ["Night", "Early", "Late", "Night"]
    assert made.tables["Shifts"]["Advance (m)"].sum() == pytest.approx(summary["Advance (m)"])
    assert made.tables["Stops"]["Duration (min)"].sum() / 60 == pytest.approx(
        summary["Stopped (h)"]
    )
    assert "From chainage (m, derived)" in summary
    assert abs(summary["Largest horizontal deviation (mm)"]) == pytest.approx(70, abs=1)
    assert abs(summary["Largest vertical deviation (mm)"]) <= 10  # Not the spike in the guidance.
    assert len(made.tables["Cycles"]) - summary["Cycles"] in (0, 1)  # One may have begun before.


def test_the_night_shift_across_midnight_and_the_change_agrees_with_the_log(drive):
    project, log, day = drive
    eve = day - timedelta(1)
    summary = summary_sheet(excel(report(project, "shift", eve, shift="night")))
    assert_agrees(summary, log, at_ms(eve, 22), at_ms(day, 6), 9 if day.month == 10 else 7)


def test_a_provisional_cycle_counts_as_boring_and_a_stray_time_not_at_all(tmp_path):
    log = made_log(CHANGES[0]).head(2400)
    assert log["speed"][-1] > 0
    stray = log.head(1).with_columns(pl.col("t") + 20 * 365 * periods.DAY_MS)
    project = imported(tmp_path, pl.concat([log[:100], stray, log[100:]]))
    assert logged_span(project.archive, project.site().machine()) == (log["t"][0], log["t"][-1])
    first_ms, last_ms = log["t"][0], log["t"][-1]
    summary = summary_sheet(excel(report(project, "day")))
    assert_agrees(summary, log, first_ms, last_ms + 1, (last_ms - first_ms) / periods.HOUR_MS)


def test_a_live_push_counts_before_it_is_a_cycle(tmp_path):
    log = made_log(CHANGES[0]).head(2400)
    project = imported(tmp_path, log)
    with project.archive.writing() as writer:
        writer.remove("cycles", NAME, log["t"][0], log["t"][-1], pl.col("provisional"))
    summary = summary_sheet(excel(report(project, "day")))
    assert summary["Cycles"] == project.archive.count("cycles", NAME) + 1
    assert summary["Advance (m)"] == pytest.approx(log["speed"].sum() * PERIOD_S / 60_000, rel=3e-3)


def test_names_and_notes_stay_text(drive):
    project, _, day = drive
    for place, note in enumerate(NOTES):
        start_ms = round(at_ms(day, 2 * place + 4))
        entry = StopReason(start_ms, start_ms + 2 * periods.HOUR_MS, "Other", note)
        add_stop_reason(project, NAME, entry)
    made = report(project, "day", day)
    book = openpyxl.load_workbook(io.BytesIO(excel(made)))
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {NAME, *NOTES} <= {cell.value for cell in cells if cell.data_type == "s"}
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    page = printable(made).decode()
    assert "&lt;script&gt;alert(1)" in page and "&lt;i&gt;Site" in page
    assert "<script>alert(1)" not in page and NAME not in page


def test_a_thinned_trace_keeps_a_peak_of_one_row(drive):
    project, log, _ = drive
    tag, whole = log.columns[-1], Stretch(True, log["t"][0], log["t"][-1])
    bins = series.envelopes(project.archive, project.site().machine(), "samples", (tag,), whole)[
        tag
    ]
    assert len(bins) <= series.BINS + 1 < len(log) / 50
    assert bins["high"].to_list().count(999) == 1


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        (Request("day", date(2020, 1, 1)), "Its log runs from 2026"),
        (Request("shift", date(2020, 1, 1)), "Its log runs from 2026"),
        (Request("day", date(2026, 3, 2), date(2026, 3, 1)), "from the earlier to the later"),
        (Request("day", date(9999, 12, 31)), "must lie in the years"),
        (Request("shift", shift="Swing"), "only: Early, Late, Night"),
        (Request("ring"), "has no rings"),
        (Request("cycle", number=999), "cycles 1 to 65"),
        (Request("day", number=1), "--number goes with a ring or cycle report"),
    ],
)
def test_what_cannot_be_reported_is_refused_with_the_cause(drive, asked, cause):
    site = drive[0].site()
    with pytest.raises(BorewiseError, match=cause):
        reports(drive[0], site, site.machine(), Language(), asked)


def test_the_command_writes_a_cycle_in_chinese_inside_the_folder(tmp_path):
    project = imported(tmp_path, made_log(CHANGES[0]).head(2400))
    done = borewise("report", "cycle", "--number", 2, "--language", "zh", "--dir", project.folder)
    written = sorted((project.folder / "reports").iterdir())
    assert sorted(done.stdout.splitlines()) == list(map(str, written))
    summary = dict(openpyxl.load_workbook(written[1])["汇总"].iter_rows(values_only=True))
    assert summary["进尺 (m)"] == pytest.approx(2.5, rel=0.01)
    assert summary["推力 (kN)"] == pytest.approx(9000)


def test_the_command_says_what_to_do_on_an_empty_project(tmp_path):
    done = borewise("report", "--dir", tmp_path, fails=True, cwd=tmp_path)
    assert "borewise init" in done.stderr


@given(st.lists(st.text(max_size=200), min_size=2, max_size=2, unique=True))
def test_any_two_machines_get_safe_and_different_file_names(names):
    stems = {file_stem(name, "day") for name in names}
    assert len(stems) == 2
    assert all(len(stem.encode()) < 140 and not set(stem) & set('./\\:*?"<>|\0') for stem in stems)


@given(
    st.sampled_from(["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Shanghai"]),
    st.lists(st.times().map(lambda at: f"{at:%H:%M}"), min_size=1, max_size=4, unique=True),
)
def test_a_years_shifts_leave_no_gap_and_fill_its_days(zone, starts):
    shifts = tuple(Shift(name=start, start=start) for start in starts)
    site = Site(name="", machines={}, time_zone=zone, shifts=shifts)
    days = periods.days(site, date(2026, 1, 1), date(2026, 12, 31))
    parts = periods.shifts_by_day(site, days)
    assert all(one.end_ms == following.start_ms for one, following in pairwise(parts))
    assert (parts[0].start_ms, parts[-1].end_ms) == (days[0].start_ms, days[-1].end_ms)
    assert datetime.fromtimestamp(days[0].start_ms / 1000, UTC).astimezone(ZoneInfo(zone)).hour == 0


@pytest.mark.parametrize(("width", "advance_m"), [("ring_width_m = 1.5", 3.0), ("", None)])
def test_a_table_of_rings_counts_each_on_its_local_day(tmp_path, width, advance_m):
    site = f"""
        format = 1
        name = "Rings"
        time_zone = "Europe/Berlin"
        [machines.shield]
        kind = "shield"
        row_is = "ring"
        time = "t"
        {width}
        channels = {{ ring = "ring", thrust_kn = "thrust" }}
    """
    times = ["2026-05-01 23:50", "2026-05-02 00:10", "2026-05-02 23:59", "2026-05-03 00:00"]
    log = pl.DataFrame({"t": times, "ring": [1, 2, 3, 4], "thrust": 9000})
    summary = report(imported(tmp_path, log, site), "day", date(2026, 5, 2)).summary
    assert (summary["cycles"], summary.get("advance_m")) == (2, advance_m)
    assert "utilization_pct" not in summary
    if advance_m:
        assert summary["to_chainage_m"] - summary["from_chainage_m"] == advance_m
