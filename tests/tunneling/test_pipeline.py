"""What the pipeline promises, with trained models and a feed that misbehaves."""

from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from storage.project import Project
from storage.simulated_logs import simulated_rows
from tunneling.channels import ATTITUDE
from tunneling.mapping import Basis, Entry, Mapping
from tunneling.packing import pack, unpack
from tunneling.pipeline import Outputs, Pipeline
from tunneling.rows import Rows, join_rows
from tunneling.simulator.scenario import Scenario

COUNT = 2400
kinds = st.sampled_from(["gripper", "shield"])
cuts = st.lists(st.integers(0, COUNT), max_size=12).map(sorted)


@cache
def feed(kind):
    """With resent, late and far-future rows, gaps, and guidance that lags and runs ahead."""
    rows = simulated_rows(Scenario(kind, seed=5, period_s=5, boring_share=0.8), 2 * COUNT)
    chance = np.random.default_rng(5)
    order = np.delete(np.arange(len(rows)), slice(900, 1000))[:COUNT]
    odd = chance.choice(COUNT, 120, replace=False)
    order[odd[:40]] = np.maximum(order[odd[:40]] - chance.integers(1, 30, 40), 0)
    rows = rows.take(order)
    rows.time_ms[odd[40:45]] += 10**11
    guidance = np.isin(rows.names, ATTITUDE)
    rows.values[np.ix_(~guidance, odd[45:])] = np.nan
    rows.time_ms[odd[45:]] += chance.integers(-60_000, 60_000, 75)
    return rows


def run(folder, kind, blocks, restart=False):
    project = Project(folder)
    machine = project.site().machine(kind)
    models, outputs, pipeline = project.served_models(machine), Outputs(), Pipeline(machine)
    start_m = np.nanmin(feed(kind).column("chainage_m"))
    pipeline.set_mapping(Mapping.of([Entry(Basis.CHAINAGE, start_m - 50, start_m + 1, 3)]))
    for rows in blocks:
        pipeline.configure(machine, models)
        outputs.extend(pipeline.feed(rows))
        pipeline.pause()
        if restart:
            pipeline = Pipeline(machine, unpack(pack(pipeline.save())))
    return outputs.frames()


@cache
def whole(folder, kind):
    frames = run(folder, kind, [feed(kind)])
    assert len(frames["cycles"]) >= 3
    assert all("ok" in frames[table]["status"] for table in ("gec", "intervals", "policy"))
    return frames


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for table, frame in expected.items():
        assert found[table].sort("id").equals(frame.sort("id")), table


@given(kinds, cuts, st.booleans())
def test_outputs_depend_neither_on_blocks_nor_on_a_restart_between_them(demo, kind, cuts, restart):
    blocks = (feed(kind).take(slice(*ends)) for ends in pairwise([0, *cuts, COUNT]))
    assert_same(run(demo, kind, blocks, restart), whole(demo, kind))


def test_a_restart_after_every_row_changes_nothing(demo):
    blocks = (feed("shield").take(slice(row, row + 1)) for row in range(COUNT))
    assert_same(run(demo, "shield", blocks, restart=True), whole(demo, "shield"))


@given(kinds, st.integers(200, COUNT - 1), st.floats(0, 3))
def test_outputs_do_not_depend_on_later_rows(demo, kind, cut, factor):
    early, late = feed(kind).take(slice(cut)), feed(kind).take(slice(cut, None))
    changed = Rows(late.time_ms, late.id, late.names, late.values * factor)
    both = run(demo, kind, [join_rows([early, changed])])
    for table, frame in run(demo, kind, [early]).items():
        assert both[table].filter(pl.col("id").is_in(frame["id"].implode())).equals(frame), table


def spoiled(folder, channel, value):
    """Outputs with that channel at that value from row 600 to row 1200, and those rows' times."""
    rows = simulated_rows(Scenario("shield", seed=5, period_s=5, boring_share=0.85), COUNT)
    rows.column(channel)[600:1200] = value
    during = pl.col("time").dt.epoch("ms").is_between(*rows.time_ms[[600, 1199]])
    frames = run(folder, "shield", [rows])
    assert_same(
        run(folder, "shield", [rows.take(slice(1000)), rows.take(slice(1000, None))], True), frames
    )
    return frames, during


@pytest.mark.parametrize("value", [2000.0, np.nan])
def test_a_frozen_or_vanished_load_raises_one_alert_and_withholds_what_rests_on_it(demo, value):
    frames, during = spoiled(demo, "torque_knm", value)
    assert frames["alerts"]["kind"].to_list().count("sensors_frozen") == 1
    for table in ("gec", "intervals"):
        assert set(frames[table].filter(during)["status"][62:]) == {"withheld"}
        assert frames[table]["status"][-1] == "ok"


def test_a_vanished_tag_stops_only_the_advice_that_needs_it(demo):
    frames, during = spoiled(demo, "head_horizontal_mm", np.nan)
    assert set(frames["intervals"].filter(during)["status"]) == {"ok"}
    assert set(frames["policy"].filter(during)["status"][120:]) == {"withheld"}
    assert "ok" in frames["policy"]["status"][-20:]
