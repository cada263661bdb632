import re
from datetime import UTC, datetime, timedelta

import duckdb
import polars as pl

from tests.support import ROOT
from tunneling.tables import SCHEMAS


def test_the_query_compares_stretches_followed_and_not():
    sql = re.search(r'borewise query "(.*?)"', (ROOT / "docs/steering.md").read_text(), re.S)[1]
    meter = pl.int_range(30)
    rows = pl.select(
        machine=pl.lit("east"),
        time=pl.lit(datetime(2026, 1, 5, tzinfo=UTC)) + meter * timedelta(minutes=30),
        distance_m=meter,
        head_horizontal_mm=pl.when(meter < 10).then(3).otherwise(30),
        head_vertical_mm=pl.when(meter < 10).then(4).otherwise(40),
        followed=meter < 10,
        status=pl.lit("ok"),
        in_training=False,
    )
    database = duckdb.connect()
    for table in ("policy", "track"):
        database.register(
            table, rows.select(name for name in rows.columns if name in SCHEMAS[table])
        )
    assert database.sql(sql).fetchall() == [("east", False, 2, 50.0), ("east", True, 1, 5.0)]
