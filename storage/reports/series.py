"""Long series thinned in DuckDB. Each bin keeps its lowest and highest value, so peaks survive."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from storage.archive import Archive
from tunneling.site import Machine

BINS = 900
#: Deviations are averaged over cells of this length first, so slow boring weighs no more than fast.
_CELL_M = 0.1
_AS_BUILT_EVERY_M = 0.5
#: Ticks whose guidance is too old say nothing about where the head was.
_GUIDED = """guidance_age_s <= $stale_s AND chainage_m IS NOT NULL
    AND head_horizontal_mm IS NOT NULL AND head_vertical_mm IS NOT NULL"""


class Stretch(NamedTuple):
    """Milliseconds or chainages, with both ends included."""

    by_time: bool
    low: float
    high: float

    def query(self, archive: Archive, machine: Machine, sql: str, **params: float) -> pl.DataFrame:
        """In the SQL, ``{within}`` stands for the condition that a row lies in the stretch."""
        if self.by_time:
            sql = sql.replace("{within}", "true", 1)
            return archive.query(sql, params, machine.name, int(self.low), int(self.high))
        sql = sql.replace("{within}", "chainage_m BETWEEN $low AND $high", 1)
        return archive.query(sql, params | {"low": self.low, "high": self.high}, machine.name)

    @property
    def bin_width(self) -> float:
        return max(self.high - self.low, 1) / BINS


class Reach(NamedTuple):
    low_m: float
    high_m: float
    first_ring: int | None
    last_ring: int | None
    first_ms: int | None
    last_ms: int | None


WHOLE_DRIVE = Stretch(False, float("-inf"), float("inf"))


def reach(archive: Archive, machine: Machine, stretch: Stretch = WHOLE_DRIVE) -> Reach | None:
    """What the machine covered in the stretch; None if no tick there has a chainage."""
    sql = """SELECT min(chainage_m), max(chainage_m), min(ring), max(ring),
        epoch_ms(min(time)), epoch_ms(max(time)) FROM track WHERE {within}"""
    found = stretch.query(archive, machine, sql).row(0)
    return None if found[0] is None else Reach(*found)


def envelopes(
    archive: Archive, machine: Machine, table: str, columns: tuple[str, ...], stretch: Stretch
) -> dict[str, pl.DataFrame]:
    """For each column a frame of ``first``, ``last``, ``low`` and ``high``, with a row a bin."""
    source = table
    if table == "samples" and not stretch.by_time:
        # A table's row is a tick, whose id ends in the row's. The tick knows the chainage.
        source = """(SELECT samples.* REPLACE (track.chainage_m AS chainage_m) FROM samples
            JOIN track ON samples.id = split_part(track.id, '/', -1)::BIGINT)"""
    ends = "min(chainage_m) AS first, max(chainage_m) AS last"
    place = f"floor(chainage_m / {stretch.bin_width})"
    if stretch.by_time:
        ends = "epoch_ms(min(time)) AS first, epoch_ms(max(time)) AS last"
        # DuckDB holds microseconds, and turning every row's into milliseconds is slow.
        place = f"epoch_us(time) // {1000 * max(round(stretch.bin_width), 1)}"
    extremes = "".join(
        f", min({_quoted(name)}) AS low_{at}, max({_quoted(name)}) AS high_{at}"
        for at, name in enumerate(columns)
    )
    sql = f"""WITH chosen AS (SELECT * FROM {source} WHERE {{within}})
        SELECT {ends} {extremes}
        FROM chosen GROUP BY {place} ORDER BY 1"""
    bins = stretch.query(archive, machine, sql)
    return {
        name: bins.select("first", "last", low=f"low_{at}", high=f"high_{at}").drop_nulls()
        for at, name in enumerate(columns)
    }


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def deviations(archive: Archive, machine: Machine, stretch: Stretch) -> pl.DataFrame:
    """The head's deviation by chainage, a row a bin.

    Guidance scatters and spikes far more than a tunnel does, so the head and the tail are taken at
    their median over each meter. For each axis a bin has the mean of those, the ``_least`` and the
    ``_most``, and the ``_low`` and ``_high`` of the readings themselves. It holds so many ``cells``
    of tunnel, of which so many have their readings ``within`` the tolerance.
    """
    limits = machine.steering
    axes = ("horizontal", "vertical")
    per_cell = "".join(
        f""", avg(head_{axis}_mm) AS {axis}, min(head_{axis}_mm) AS {axis}_low,
        max(head_{axis}_mm) AS {axis}_high, avg(tail_{axis}_mm) AS {axis}_tail"""
        for axis in axes
    )
    medians = ", ".join(
        f"median({name}) OVER (PARTITION BY floor(m)) AS {name}"
        for axis in axes
        for name in (axis, f"{axis}_tail")
    )
    per_bin = "".join(
        f""", avg({axis}) AS {axis}, min({axis}) AS {axis}_least, max({axis}) AS {axis}_most,
        min({axis}_low) AS {axis}_low,
        max({axis}_high) AS {axis}_high, avg({axis}_tail) AS {axis}_tail"""
        for axis in axes
    )
    sql = f"""
        WITH cells AS MATERIALIZED (
            SELECT avg(chainage_m) AS m {per_cell},
                avg((abs(head_horizontal_mm) <= $across_mm
                    AND abs(head_vertical_mm) <= $up_mm)::INT) AS within
            FROM track WHERE {{within}} AND {_GUIDED}
            GROUP BY floor(chainage_m / {_CELL_M})
        ), size AS (SELECT greatest(max(m) - min(m), 1) / {BINS} AS width FROM cells)
        SELECT avg(m) AS chainage_m, min(m) AS first, max(m) AS last {per_bin},
            count(*) AS cells, sum(within) AS within
        FROM (SELECT * REPLACE ({medians}) FROM cells), size
        GROUP BY floor(m / width) ORDER BY 1"""
    return stretch.query(
        archive,
        machine,
        sql,
        across_mm=limits.tolerance_horizontal_mm,
        up_mm=limits.tolerance_vertical_mm,
        stale_s=limits.stale_guidance_s,
    )


def by_meter(bins: pl.DataFrame) -> pl.DataFrame:
    """Bins shorter than a meter, joined."""
    means = pl.col(
        "chainage_m", "horizontal", "vertical", "horizontal_tail", "vertical_tail"
    ).mean()
    meters = bins.group_by(meter=pl.col("chainage_m").floor(), maintain_order=True)
    return meters.agg(pl.min("first"), pl.max("last"), means)


def deviation_summary(bins: pl.DataFrame) -> dict[str, float]:
    """The share of the length within tolerance, and the largest deviations with their signs."""
    if bins.is_empty():
        return {}

    def largest(axis: str) -> pl.Expr:
        low, high = pl.min(f"{axis}_least"), pl.max(f"{axis}_most")
        return pl.when(high >= -low).then(high).otherwise(low)

    return bins.select(
        within_tolerance_pct=100 * pl.sum("within") / pl.sum("cells"),
        largest_horizontal_mm=largest("horizontal"),
        largest_vertical_mm=largest("vertical"),
    ).row(0, named=True)


def as_built(archive: Archive, machine: Machine, stretch: Stretch) -> pl.DataFrame:
    """The head's path, a point each half meter or ring. With a design axis, in its coordinates."""
    sql = f"""
        SELECT avg(chainage_m) AS chainage_m, max(ring) AS ring, max(time) AS time,
            median(head_horizontal_mm) AS horizontal_mm, median(head_vertical_mm) AS vertical_mm
        FROM track WHERE {{within}} AND {_GUIDED}
        GROUP BY floor(chainage_m / {_AS_BUILT_EVERY_M}) ORDER BY 1"""
    points = stretch.query(archive, machine, sql, stale_s=machine.steering.stale_guidance_s)
    if not machine.axis.elements:
        return points
    chainage_m, *offsets_mm = points["chainage_m", "horizontal_mm", "vertical_mm"].to_numpy().T
    names: Sequence[str] = ("easting", "northing", "elevation")
    design = machine.axis.position(chainage_m)
    built = machine.axis.as_built(chainage_m, offsets_mm[0], offsets_mm[1], machine.direction)
    return points.with_columns(
        pl.Series(prefix + name, values, nan_to_null=True)
        for prefix, coordinates in (("", built), ("design_", design))
        for name, values in zip(names, coordinates, strict=True)
    )
