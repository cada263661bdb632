from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from storage.times import read_times
from tunneling.errors import BorewiseError
from tunneling.rows import NO_TIME

#: 2017-11-13 15:12:17 in Shanghai.
MOMENT = 1_510_557_137_000


def _read(cell, zone="Asia/Shanghai", order=None):
    return read_times(pl.Series([cell]), zone, order)[0]


@pytest.mark.parametrize(
    "cell",
    [
        "2017-11-13 15:12:17",
        "2017/11/13  15:12:17 ",
        "2017-11-13T07:12:17Z",
        "2017-11-13T15:12:17.000000+08:00",
        "2017-11-13 01:42:17 -0530",
        "2017-11-13 07:12:17 UTC",
        "20171113T151217",
        "20171113151217",
        "2017-11-13_15-12-17",
        "13.11.2017 15:12:17,000",
        "13/11/2017 15:12:17",
        "11/13/2017 3:12:17 PM",
        "13-Nov-17 15:12:17",
        "Monday, November 13th, 2017 3:12:17 p.m.",
        "13. November 2017, 08:12:17 MEZ",
        "2017年11月13日 下午3:12:17",
        "2017年11月13日15时12分17秒",
        "1510557137",
        "1510557137000",
        "1510557137000000",
        "43052.6335300926",
    ],
)
def test_spellings_of_one_moment(cell):
    assert _read(cell) == MOMENT


@pytest.mark.parametrize(
    "cell",
    [
        None,
        "",
        "soon",
        "0",
        "12345",
        "15:12:17",
        "2017-02-30 10:00",
        "2017-11-13 25:00",
        "2017-11-13 15:12:17 CST",
        "1970-01-01 00:00:05",
        "1" * 400,
        "1-" * 40,
    ],
)
def test_what_is_not_a_time(cell):
    assert _read(cell) == NO_TIME


def test_midnight_and_noon():
    midnight = _read("2017-11-14")
    assert _read("2017-11-13 24:00") == _read("2017-11-14 12:00 AM") == midnight
    assert _read("2017-11-14 12:00 PM") == midnight + 12 * 3_600_000


def test_an_hour_that_never_was():
    assert _read("2024-03-31 02:30", "Europe/Berlin") == NO_TIME


def test_orders_of_day_month_and_year():
    assert _read("01.02.2024") == _read("01/02/2024", order="dmy") == _read("2024-02-01")
    assert _read("24/02/01", order="ymd") == _read("2024-02-01")
    for unclear in ("01/02/2024", "17/11/13"):
        with pytest.raises(BorewiseError, match="either way round"):
            _read(unclear)


@given(
    moments=st.lists(st.datetimes(datetime(1981, 1, 1), datetime(2100, 1, 1)), min_size=1),
    zone=st.sampled_from(["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "UTC"]),
    copies=st.sampled_from([1, 600]),
)
def test_local_times_agree_with_the_standard_library(moments, zone, copies):
    local = [each.replace(microsecond=0, tzinfo=UTC).astimezone(ZoneInfo(zone)) for each in moments]
    cells = pl.Series([f"{each:%F %T}" for each in local] * copies)
    expected = [each.replace(fold=0).timestamp() * 1000 for each in local]
    assert read_times(cells, zone).tolist() == expected * copies
