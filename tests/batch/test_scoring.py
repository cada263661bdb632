import dataclasses
import json

import msgspec
import numpy as np
import plotly.graph_objects as go
import polars as pl
import pytest

from batch import scoring
from batch.split import first_tested_tick
from storage.simulated_logs import simulated_drive
from tunneling.errors import BorewiseError
from tunneling.simulator.scenario import Scenario


def test_ranges_are_wider_where_neighbors_are_alike():
    random = np.random.default_rng(0)
    runs = np.repeat(random.normal(size=40), 100)
    along, shuffled = (
        scoring.mean_with_range("x", each) for each in (runs, random.permutation(runs))
    )

    assert along["x_high"] - along["x_low"] == pytest.approx(3.92 * runs.std() / 40**0.5, rel=0.3)
    assert shuffled["x_high"] - shuffled["x_low"] < 0.1


def test_scores_are_strict_json_and_a_report_escapes_text(tmp_path):
    scoring.write_scores(tmp_path, {"served": {"a": np.float32(1), "b": np.nan}})
    name = "<img src=x>"
    parts = [name, pl.DataFrame({name: [name]}), go.Figure(go.Scatter(name=f"</script>{name}"))]
    scoring.write_report(tmp_path, name, {name: parts})

    assert json.loads((tmp_path / "scores.json").read_text()) == {"served": {"a": 1}}
    assert name not in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def drive():
    """100 ticks a minute apart, from ring 20 and chainage 1,100 falling, in UTC+8."""
    drive = simulated_drive(Scenario(period_s=10, boring_share=0.8), 2)
    places = np.arange(100)
    ticks = dataclasses.replace(
        drive.ticks.take(places),
        time_ms=1_767_571_200_000 + 60_000 * places,
        chainage_m=1100.0 - places,
        ring=20.0 + places // 2,
    )
    machine = msgspec.structs.replace(drive.machine, direction=-1, time_zone="Asia/Shanghai")
    return dataclasses.replace(drive, machine=machine, ticks=ticks)


@pytest.mark.parametrize(
    "text",
    ["40", "ring 40", "1060", "1060.4", "K1+060", "2026-01-05 08:40", "2026-01-05T00:40:00Z"],
)
def test_test_from_is_a_ring_a_chainage_or_a_time(drive, text):
    assert first_tested_tick(drive, text) == 40


@pytest.mark.parametrize("text", ["5", "2000", "soon", "chainage 40", "2031-01-01"])
def test_test_from_off_the_drive_says_what_the_drive_covers(drive, text):
    with pytest.raises(BorewiseError, match="ring 20 to 69; chainage 1100 to 1001"):
        first_tested_tick(drive, text)


def test_test_from_that_fits_twice_is_not_guessed(drive):
    ticks = dataclasses.replace(drive.ticks, chainage_m=drive.ticks.chainage_m - 1000)
    both = dataclasses.replace(drive, ticks=ticks)
    with pytest.raises(BorewiseError, match="'ring 40' or 'chainage 40'"):
        first_tested_tick(both, "40")
    assert first_tested_tick(both, "chainage 40") == 60
