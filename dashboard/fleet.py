"""All machines side by side."""

import polars as pl

from dashboard.charts import chart
from dashboard.view import View
from dashboard.widgets import panel, table
from storage.archive import Archive
from storage.reports import plots
from storage.reports.periods import on_site_clock
from storage.reports.series import BINS
from tunneling.labels.language import is_derived
from tunneling.site import Machine


def _read_cycles(archive: Archive, _: Machine) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each machine's totals, counted back from its own last cycle, and its meters over time."""
    totals = archive.query(
        """SELECT machine, last(coalesce(end_chainage_m, chainage_m) ORDER BY time, ring)
                FILTER (time IS NOT NULL OR ring IS NOT NULL) AS chainage_m,
            max(ring) AS ring, count(*) AS cycles, sum(advance_mm) / 1000 AS advance_m,
            sum(advance_mm) FILTER (time > newest - INTERVAL 7 DAY) / 1000 AS last_week_m,
            sum(advance_mm) FILTER (time > newest - INTERVAL 1 DAY) / 1000 AS last_day_m,
            100 * sum(duration_s) / epoch(max(end_time) - min(time)) AS utilization_pct
        FROM (SELECT *, max(coalesce(end_time, time)) OVER (PARTITION BY machine) AS newest
            FROM cycles)
        GROUP BY machine"""
    )
    curves = archive.query(
        f"""SELECT machine, max(time) AS time, max(advance_m) AS advance_m FROM (
            SELECT machine, coalesce(end_time, time) AS time, ntile({BINS}) OVER in_order AS bin,
                sum(advance_mm / 1000) OVER in_order AS advance_m
            FROM cycles WHERE time IS NOT NULL
            WINDOW in_order AS (PARTITION BY machine ORDER BY cycles.time))
        GROUP BY machine, bin ORDER BY machine, bin"""
    )
    return totals, curves


@panel(every_s=20)
def draw(view: View) -> None:
    say = view.say
    totals, curves = view.read("cycles", _read_cycles)
    states = pl.DataFrame([{"machine": each.name, "state": each.state} for each in view.healths()])
    machines = states.join(totals, "machine", "left", maintain_order="left")
    sources = [say("derived") if is_derived(each) else None for each in view.site.machines.values()]
    machines.insert_column(3, pl.Series(say("Chainage is"), sources, pl.String))
    table(view, machines.rename({"chainage_m": say.column("chainage_m")}))
    curves = on_site_clock(view.site, curves.drop_nulls())
    # More lines than colors could not be told apart. The machine in view is always among them.
    names = list(dict.fromkeys([view.machine.name, *view.site.machines]))
    lines = [
        plots.line(
            rows["time"].to_list(),
            rows["advance_m"].to_numpy(),
            color,
            plots.plain(name),
            width=2.5,
        )
        for name, color in zip(names, plots.SERIES, strict=False)
        if len(rows := curves.filter(machine=name))
    ]
    if lines:
        lane = plots.Lane(say.column("advance_m"), lines)
        chart(plots.stacked([lane], plots.DATE_AXIS, 340), "fleet")
