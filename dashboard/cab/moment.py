"""All that was known at one tick."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from storage.archive import Archive
from storage.reports.periods import DAY_MS
from tunneling.site import Machine

Row: TypeAlias = dict[str, Any]
#: The tables that a moment is read from.
TABLES = "track gec intervals policy alerts"
TRAIL_M = 10.0
#: An alert stays on the screen while the face is this near to where it was raised.
_ALERT_M = 2.0
_MOST_ALERTS = 2
_TRAIL_STEP_M = 1.0
_TRAIL_TICKS = 4000
_TRAIL_MS = 7 * DAY_MS


@dataclass(frozen=True)
class Moment:
    tick: Row
    time_ms: int | None
    #: ``ahead_m`` (negative, since it lies behind), ``horizontal`` and ``vertical``.
    trail: pl.DataFrame
    #: By table, what was issued for this very tick. The ground class outlasts a stop.
    advice: dict[str, Row]
    alerts: list[Row]


def read_moment(archive: Archive, machine: Machine, until: float | None = None) -> Moment | None:
    """The last tick up to a time, or up to a chainage in a table of rings or cycles."""
    name, start_ms, end_ms = machine.name, None, None
    if machine.row_is == "sample":
        end_ms = _last_tick_ms(archive, name, until)
        if end_ms is None:
            return None
        start_ms, reached, order = end_ms - _TRAIL_MS, "true", "time"
    else:
        reached = (
            "true" if until is None else f"{machine.direction} * (chainage_m - {until}) < 1e-6"
        )
        order = "distance_m"
    with archive.connect(TABLES, name, start_ms, end_ms) as database:
        ticks = database.sql(
            f"""SELECT id, epoch_ms(time) AS time_ms, chainage_m, ring, distance_m, phase,
                guidance_age_s, torque_knm, thrust_kn, speed_mm_min, rpm, COLUMNS('^(head|tail)_')
            FROM track WHERE {reached} ORDER BY {order} DESC LIMIT {_TRAIL_TICKS}"""
        ).pl()
        if ticks.is_empty():
            return None
        tick = ticks.row(0, named=True)
        ticks = ticks.with_columns(
            ahead_m=pl.col("distance_m") - tick["distance_m"],
            key=pl.col("id").str.split("/").list.last(),
        )
        boring = ticks.filter(pl.col("phase") != "idle")
        advice = {}
        for table, own in (("gec", boring), ("intervals", ticks), ("policy", ticks)):
            for key, time_ms in own["key", "time_ms"].head(1).iter_rows():
                # The time spares reading the rest of the file.
                then = "true" if time_ms is None else f"time = make_timestamptz({time_ms * 1000})"
                sql = f"SELECT * FROM {table} WHERE {then} AND id = ?"
                for row in database.sql(sql, params=[f"{name}/{table}/{key}"]).pl().to_dicts():
                    advice[table] = row
        alerts = database.sql(
            f"""SELECT epoch_ms(time) AS time_ms, severity, message FROM alerts
            WHERE list_contains(?, split_part(id, '/', -1))
            QUALIFY row_number() OVER (PARTITION BY kind ORDER BY time DESC) = 1
            ORDER BY severity = 'critical' DESC, time DESC LIMIT {_MOST_ALERTS}""",
            params=[ticks.filter(pl.col("ahead_m") > -_ALERT_M)["key"].to_list()],
        ).pl()
    return Moment(tick, tick["time_ms"], _trail(ticks, machine), advice, alerts.to_dicts())


def _last_tick_ms(archive: Archive, machine: str, until_ms: float | None) -> int | None:
    if until_ms is None:
        span = archive.spans("track").get(machine)
        return span.last_ms if span else None
    sql = "SELECT epoch_ms(max(time)) FROM track"
    last_ms: int | None = archive.query(sql, machine=machine, end_ms=int(until_ms)).item()
    return last_ms


def _trail(ticks: pl.DataFrame, machine: Machine) -> pl.DataFrame:
    guided = pl.col("guidance_age_s") <= machine.steering.stale_guidance_s
    return (
        ticks.filter(guided, pl.col("ahead_m").is_between(-TRAIL_M, 0))
        .group_by((pl.col("distance_m") / _TRAIL_STEP_M).floor())
        .agg(
            pl.mean("ahead_m"),
            horizontal=pl.median("head_horizontal_mm"),
            vertical=pl.median("head_vertical_mm"),
        )
        .drop("distance_m")
        .drop_nulls()
        .sort("ahead_m")
    )
