"""Days and shifts, in the site's time zone. A day runs from midnight to midnight."""

from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl
import polars.selectors as cs

from tunneling.site import Site

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS


class Period(NamedTuple):
    #: The local date on which it starts.
    day: date
    #: Empty for a whole day.
    shift: str
    start_ms: int
    #: The first moment after it.
    end_ms: int


def local(site: Site, time_ms: int) -> datetime:
    return datetime.fromtimestamp(time_ms / 1000, ZoneInfo(site.time_zone))


def utc_offset(site: Site, time_ms: int) -> tuple[int, str]:
    """In milliseconds, and as in ``UTC+08:00``."""
    then = local(site, time_ms)
    offset_ms = (then.utcoffset() or timedelta()) // timedelta(milliseconds=1)
    return offset_ms, f"UTC{then.isoformat()[-6:]}"


def instant_ms(site: Site, day: date, clock: time = time()) -> int:
    """A time that occurs twice means the first; one that is skipped moves on with the clocks."""
    return round(datetime.combine(day, clock, ZoneInfo(site.time_zone)).timestamp() * 1000)


def on_site_clock(site: Site, frame: pl.DataFrame) -> pl.DataFrame:
    """Every instant as the site's clocks showed it."""
    instants = cs.datetime(time_zone="*")
    return frame.with_columns(
        instants.dt.convert_time_zone(site.time_zone).dt.replace_time_zone(None)
    )


def days(site: Site, first: date, last: date) -> list[Period]:
    return _periods(site, first, last, [(time(), "")])


def shifts(site: Site, first: date, last: date) -> list[Period]:
    """The shifts that start on those days."""
    starts = sorted((time.fromisoformat(each.start), each.name) for each in site.shifts)
    return _periods(site, first, last, starts)


def shifts_over(site: Site, first_ms: int, last_ms: int) -> list[Period]:
    """The whole shifts in which those times, and all between, fall."""
    first, last = local(site, first_ms).date() - timedelta(1), local(site, last_ms).date()
    near = shifts(site, first, last)
    return [shift for shift in near if shift.start_ms <= last_ms and shift.end_ms > first_ms]


def shifts_by_day(site: Site, whole_days: list[Period]) -> list[Period]:
    """The shifts cut at each midnight, so that a day's parts add up to the day."""
    return [
        Period(day.day, each.shift, max(each.start_ms, day.start_ms), min(each.end_ms, day.end_ms))
        for day in whole_days
        for each in shifts_over(site, day.start_ms, day.end_ms - 1)
    ]


def _periods(site: Site, first: date, last: date, starts: list[tuple[time, str]]) -> list[Period]:
    dates = [first + timedelta(count) for count in range((last - first).days + 2)]
    edges = sorted((instant_ms(site, day, at), day, name) for day in dates for at, name in starts)
    return [
        Period(day, name, start_ms, end_ms)
        for (start_ms, day, name), (end_ms, _, _) in pairwise(edges)
        if day <= last
    ]
