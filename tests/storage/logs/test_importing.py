"""What only a whole file, or a folder of them, can settle."""

from datetime import datetime

import numpy as np
import pytest

from borewise import read_log
from storage.logs import limits
from storage.logs.importing import read_rows
from storage.site_file import load_site
from tests.log_files import HEADER, MACHINE, assert_same, imported, log, machine, write
from tests.support import EXAMPLES
from tunneling.errors import BorewiseError
from tunneling.rows import NO_TIME
from tunneling.site import Source, TimeSource

FEBRUARY = datetime(2024, 2, 1, 10)
DAY_FIRST, MONTH_FIRST = "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p"


def _days(rows):
    return set(np.datetime_as_string((rows.time_ms + 3_600_000).astype("M8[ms]"), "D"))


def test_files_come_in_the_order_of_their_rows_and_other_files_are_skipped(tmp_path):
    write(tmp_path / "a.csv", log()[20:])
    write(tmp_path / "b.csv", log()[:20])
    (tmp_path / "README.txt").write_text("These are the logs.\nAsk at the site office.\n")
    (tmp_path / "~$b.xlsx").write_text("locked")
    rows, summary = imported(tmp_path)
    assert np.diff(rows.time_ms).tolist() == [1000] * 39
    assert "README.txt: Skipped" in str(summary)


def test_day_and_month_are_never_guessed(tmp_path):
    write(tmp_path / "log.csv", log(start=FEBRUARY, spelled=DAY_FIRST))
    with pytest.raises(BorewiseError, match=r"'01/02/2024 10:00:00'.*date_order"):
        imported(tmp_path)
    for order, day in (("dmy", "2024-02-01"), ("mdy", "2024-01-02")):
        told = machine(time=TimeSource(column="Time", date_order=order))
        assert _days(imported(tmp_path, told)[0]) == {day}


@pytest.mark.parametrize("spelled", [DAY_FIRST, MONTH_FIRST])
@pytest.mark.parametrize("shown_by", ["a later row", "midnight", "another file"])
def test_the_log_may_settle_day_and_month(spelled, shown_by, tmp_path):
    first = log(1500, FEBRUARY, spelled=spelled)
    later = log(5, datetime(2024, 2, 13), spelled=spelled)
    if shown_by == "midnight":
        write(tmp_path / "a.csv", log(40, datetime(2024, 2, 1, 23, 59, 50), spelled=spelled))
    elif shown_by == "a later row":
        write(tmp_path / "a.csv", first + later)
    else:
        write(tmp_path / "a.csv", first)
        write(tmp_path / "b.csv", later)
    assert min(_days(imported(tmp_path)[0])) == "2024-02-01"


def test_a_stated_order_that_the_dates_contradict(tmp_path):
    write(tmp_path / "log.csv", log(start=FEBRUARY, spelled=DAY_FIRST) + log(spelled=DAY_FIRST))
    with pytest.raises(BorewiseError, match="do not fit"):
        imported(tmp_path, machine(time=TimeSource(column="Time", date_order="mdy")))


def test_dates_in_both_orders_are_refused(tmp_path):
    write(tmp_path / "log.csv", log(spelled=DAY_FIRST) + log(spelled=MONTH_FIRST))
    with pytest.raises(BorewiseError, match="others month first"):
        imported(tmp_path)


@pytest.mark.parametrize("cut", [0, 30, 75, 120, 150])
def test_the_repeated_hour_of_daylight_saving(cut, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CELLS", 1000)
    rows = log(120, datetime(2024, 10, 27, 1), 60) + log(120, datetime(2024, 10, 27, 2), 60)
    for name, part in (("b.csv", rows[:cut]), ("a.csv", rows[cut:])):
        write(tmp_path / name, part)
    assert set(np.diff(imported(tmp_path)[0].time_ms)) == {60_000}


def test_a_spreadsheet_that_rounded_the_times(tmp_path):
    write(tmp_path / "log.csv", [["1.5105E+12", *row[1:]] for row in log()])
    with pytest.raises(BorewiseError, match="rounded"):
        imported(tmp_path)


def test_equal_rows_are_counted_across_blocks_and_overlaps_add_nothing(tmp_path, monkeypatch):
    rows = [row for row in log(10) for _ in range(7)]
    whole, _ = imported(write(tmp_path / "whole.csv", rows))
    assert len(set(whole.id)) == 70
    monkeypatch.setattr(limits, "BLOCK_CELLS", 50)
    assert_same(imported(tmp_path / "whole.csv")[0], whole)
    joined, _ = imported(write(tmp_path / "joined.csv", rows[:42] + rows[21:]))
    assert set(joined.id) == set(whole.id)


def test_a_long_file_with_its_newest_row_first(tmp_path, monkeypatch):
    expected, _ = imported(write(tmp_path / "a.csv", log()))
    monkeypatch.setattr(limits, "BLOCK_CELLS", 100)
    assert_same(imported(write(tmp_path / "b.csv", log()[::-1]))[0], expected)


@pytest.mark.parametrize(
    ("channel", "source", "said"),
    [
        ("thrust_kn", Source(column="Thrust", unit="MN"), "outside 0 to 400,000"),
        ("thrust_kn", Source(column="Thrust", unit="N"), "only about 15 kN"),
        ("thrust_kn", Source(column="Thrust", sign=-1), "below zero"),
        ("torque_knm", Source(column="Torque (kN·m)", unit="N·m"), "only about 2.5"),
        ("speed_mm_min", Source(column="Speed", unit="mm/s"), "outside 0 to 500"),
    ],
)
def test_a_wrong_unit_is_refused_before_the_first_row(channel, source, said, tmp_path):
    write(tmp_path / "idle.csv", [[row[0], 0, 0, 0, 0, 0, ""] for row in log(start=FEBRUARY)])
    write(tmp_path / "boring.csv", log())
    wrong = machine(channels={**MACHINE.channels, channel: source})
    with pytest.raises(BorewiseError, match=f"boring.csv.*{channel}.*{said}"):
        next(read_rows(tmp_path, wrong))


def test_a_row_of_units_is_held_against_the_site_file(tmp_path):
    write(tmp_path / "log.csv", [["", "t", "", "", "", "", ""], *log()])
    with pytest.raises(BorewiseError, match='Set unit = "t"'):
        imported(tmp_path)


def test_an_idle_day_and_a_dead_sensor_are_no_wrong_unit(tmp_path):
    noise = np.random.default_rng(1).uniform(0, 0.1, (40, 4)) * [200, 20, 1, 1]
    idle = [[r[0], *n.tolist(), 0, ""] for r, n in zip(log(start=FEBRUARY), noise, strict=True)]
    write(tmp_path / "idle.csv", idle)
    write(tmp_path / "dead.csv", [[*row[:5], 65_535, ""] for row in log()])
    rows, summary = imported(tmp_path)
    assert (len(rows), summary.blanked) == (80, {"head_vertical_mm": 40})


def test_missing_columns_and_doubts_are_noted(tmp_path):
    rows = [[*row[:5], 100 - at / 10, at / 1000] for at, row in enumerate(log(400))]
    write(tmp_path / "log.csv", rows, [*HEADER[:5], "Station", "Stroke"])
    more = {"chainage_m": Source(column="Station"), "stroke_mm": Source(column="Stroke")}
    said = str(imported(tmp_path, machine(channels=MACHINE.channels | more))[1])
    assert "missing: 'Deviation'" in said
    assert "Set direction = -1" in said
    assert "stroke does not grow" in said


def test_channels_that_are_merely_small_are_noted(tmp_path):
    rows = [[*r[:3], r[3] / 1000, r[4], r[2] / 1e5, ""] for r in log()]
    said = str(imported(write(tmp_path / "log.csv", rows))[1])
    assert "speed_mm_min stays under" in said
    assert "head_vertical_mm stays under" in said


def test_a_channel_that_holds_text_is_noted(tmp_path):
    write(tmp_path / "log.csv", [[row[0], "15 MN", *row[2:]] for row in log()])
    assert "'Thrust' holds mostly text" in str(imported(tmp_path)[1])


@pytest.mark.parametrize(("cell", "is_read"), [("K1+000.5", True), ("1000.5 m", False)])
def test_a_chainage_that_cannot_be_read_is_noted_in_python_too(tmp_path, caplog, cell, is_read):
    write(tmp_path / "log.csv", [[*row[:-1], cell] for row in log()], [*HEADER[:-1], "Station"])
    placed = machine(channels=MACHINE.channels | {"chainage_m": Source(column="Station")})
    assert set(read_log(tmp_path, placed)["chainage_m"]) == {1000.5 if is_read else None}
    assert ("'Station' holds mostly text" in caplog.text) != is_read


def test_a_table_of_rings_needs_no_times(tmp_path):
    rows = [[3, 9_000], [2, 8_000], ["", 8_500], [1, 7_000]]
    write(tmp_path / "rings.csv", rows, ["Ring", "F"])
    channels = {"ring": Source(column="Ring"), "thrust_kn": Source(column="F")}
    rings, summary = imported(tmp_path, machine(row_is="ring", time=None, channels=channels))
    assert rings.column("ring").tolist() == [1, 2, 3]
    assert set(rings.time_ms) == {NO_TIME}
    assert summary.set_aside == {"no ring number or chainage": 1}


@pytest.mark.parametrize(
    ("site", "path", "count", "torque_knm"),
    [
        ("yinsong", "yinsong/20171113.zip", 11_434, 3_236),
        ("yinsong", "yinsong/20150708-head.txt", 7, 0),
        ("yinsong-cycles", "yinsong/cycles.csv", 3_701, 3_879),
        ("gripper-30s", "gripper-30s", 260, 8_630),
        ("slurry-shield", "slurry-shield/800.csv", 629, None),
        ("shield-rings", "shield-rings/tsjy.csv", 2_345, 11_184),
        ("shield-rings-zj", "shield-rings/zj.csv", 3_089, 26_412),
        ("epb-rings", "epb-rings", 461, 4_852),
    ],
)
def test_field_data_loads_with_its_example(field_data, site, path, count, torque_knm):
    rows, summary = imported(field_data / path, load_site(EXAMPLES / f"{site}.toml").machine())
    assert len(set(rows.id)) == summary.read == count
    assert not summary.notes
    if torque_knm is not None:
        assert np.nanmax(rows.column("torque_knm")) == pytest.approx(torque_knm, abs=1)
