"""Cycles from logs built by hand, where the right answer is plain."""

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.cycles import MARGIN_S, boundary_errors_s
from tunneling.cleaning import learnable
from tunneling.cycles.tracker import Tracker
from tunneling.pipeline import Pipeline, turned_off
from tunneling.rows import Rows
from tunneling.simulator.scenario import Scenario
from tunneling.site import Machine, Source
from tunneling.ticks import Phase

START_MS = 1_700_000_000_000
FULL = {"thrust_kn": 12_000.0, "torque_knm": 1_500.0, "speed_mm_min": 60.0, "rpm": 6.0}


def log(*stretches, period_s=1):
    """Stretches of (seconds, effort at the start, effort at the end); None for no rows."""
    effort = np.concatenate(
        [np.linspace(*np.array(ends, float), seconds) for seconds, *ends in stretches]
    )
    columns = {name: level * effort for name, level in FULL.items()}
    columns["penetration_mm_rev"] = np.where(effort > 0, 10.0, 0.0)
    columns["stroke_mm"] = np.nancumsum(effort)
    logged = ~np.isnan(effort) & (np.arange(len(effort)) % period_s == 0)
    columns["time"] = START_MS + 1000.0 * np.arange(len(effort))
    return {name: values[logged] for name, values in columns.items()}


def prepared(columns, **settings):
    time_ms = columns.pop("time").astype(np.int64)
    channels = {name: Source(column=name) for name in columns}
    machine = Machine(name="m", kind="gripper", channels=channels, cutters=50, diameter_m=7.0)
    rows = Rows(time_ms, np.arange(len(time_ms)), tuple(columns), np.array([*columns.values()]))
    return replace(machine, **settings), rows


def cycles_of(columns, **settings):
    machine, rows = prepared(columns, **settings)
    pipeline = Pipeline(machine)
    outputs = pipeline.feed(rows)
    outputs.extend(pipeline.pause())
    return outputs.frame("cycles").to_dicts()


def seconds(time):
    return time.timestamp() - START_MS / 1000


IDLE = (600, 0, 0)
PUSH = [(180, 0.05, 1), (1500, 1, 1)]


@pytest.mark.parametrize("period_s", [1, 5, 30, 60])
def test_stages_and_indices_at_any_sampling(period_s):
    (cycle,) = cycles_of(log(IDLE, *PUSH, (120, 1, 0.05), IDLE, period_s=period_s))
    margin = max(period_s, 10)
    assert seconds(cycle["start_time"]) == 600
    assert seconds(cycle["steady_time"]) == pytest.approx(780, abs=margin)
    assert seconds(cycle["shutdown_time"]) == pytest.approx(2280, abs=margin + 1)
    assert seconds(cycle["end_time"]) == 2400 - period_s
    assert cycle["advance_mm"] == pytest.approx(1657.5, abs=1)
    assert not cycle["provisional"]
    assert cycle["fpi"] == pytest.approx(12_000 / (50 * 10), rel=0.01)
    assert cycle["tpi"] == pytest.approx(1_500 / (50 * 10), rel=0.01)
    area_m2 = np.pi * 3.5**2
    energy = (12_000 / area_m2 + 2 * np.pi * 1_500 / (area_m2 * 0.010)) / 1000
    assert cycle["specific_energy_mj_m3"] == pytest.approx(energy, rel=0.01)


@pytest.mark.parametrize("period_s", [1, 30, 60])
def test_a_false_start_makes_no_cycle_and_a_dropout_splits_none(period_s):
    false_start, dropout = [(60, 0.1, 0.1), (120, 0, 0)], (max(period_s, 30), 0, 0)
    columns = log(IDLE, *false_start, *PUSH, dropout, (600, 1, 1), IDLE, period_s=period_s)
    (cycle,) = cycles_of(columns)
    assert seconds(cycle["start_time"]) == 780
    assert cycle["advance_mm"] == pytest.approx(2194.5, abs=1)


def test_a_gap_closes_a_cycle_and_the_end_of_input_only_provisionally():
    first, second = cycles_of(log(*PUSH, (3600, None, None), *PUSH))
    assert (first["provisional"], second["provisional"]) == (False, True)
    (_, revised) = cycles_of(log(*PUSH, (3600, None, None), *PUSH, (300, 1, 1), IDLE))
    assert revised["id"] == second["id"]
    assert revised["advance_mm"] == pytest.approx(second["advance_mm"] + 300)


@pytest.mark.parametrize("fault", ["spike", "reset", "frozen", "missing", "noise"])
def test_advance_survives_a_faulty_stroke(fault):
    columns = log(IDLE, *PUSH, IDLE)
    stroke = columns["stroke_mm"]
    if fault == "spike":
        stroke[1000] += 900
    elif fault == "reset":
        stroke[1000:] -= 300
    elif fault == "noise":
        stroke += np.random.default_rng(0).normal(0, 2, len(stroke))
    else:
        stroke[1000:2000] = stroke[1000] if fault == "frozen" else np.nan
    (cycle,) = cycles_of(columns)
    assert cycle["advance_mm"] == pytest.approx(1594.5, abs=10)


@pytest.mark.parametrize("direction", [1, -1])
def test_chainage_rides_out_a_frozen_and_a_wild_survey(direction):
    columns = log(IDLE, *PUSH, IDLE)
    true_m = 5000 + direction * columns["stroke_mm"] / 1000
    survey = columns["chainage_m"] = true_m.copy()
    survey[900:1500], survey[1600], survey[1700:1750] = survey[900], 77.0, 0.0
    survey[2000:] -= direction * 0.05
    machine, rows = prepared(columns, direction=direction)
    ticks, _ = Tracker(machine).feed(rows)
    assert np.abs(ticks.chainage_m - true_m[(ticks.time_ms - START_MS) // 1000]).max() < 0.051
    assert (direction * np.diff(ticks.chainage_m) >= 0).all()


def test_a_new_ring_ends_a_cycle_and_places_it():
    columns = log(IDLE, *PUSH, (1000, 1, 1), IDLE)
    columns["ring"] = np.where(np.arange(len(columns["time"])) < 2280, 7.0, 8.0)
    columns["ring"][1000] = 99
    first, second = cycles_of(columns, ring_width_m=1.5, start_chainage_m=100.0, first_ring=7)
    assert (first["ring"], first["chainage_m"], first["end_chainage_m"]) == (7, 100.0, 101.5)
    assert (second["ring"], second["chainage_m"], second["chainage_source"]) == (
        8,
        101.5,
        "derived",
    )


def test_one_far_future_time_changes_nothing_and_a_lasting_one_is_taken_back():
    columns = log(IDLE, *PUSH, IDLE, *PUSH, IDLE)
    clean = cycles_of(dict(columns))
    for wrong in (slice(1000, 1001), slice(2400, 2500)):
        time = columns["time"].copy()
        time[wrong] += 3e11
        found = cycles_of(columns | {"time": time})
        for name in ("id", "end_time", "advance_mm"):
            assert [cycle[name] for cycle in found] == [cycle[name] for cycle in clean]


def test_ticks_come_at_the_cadence_while_boring_and_once_when_it_stops():
    machine, rows = prepared(log(IDLE, *PUSH, IDLE), cadence_s=20.0)
    ticks, _ = Tracker(machine).feed(rows)
    assert set(np.diff(ticks.time_ms[:-1])) == {20_000}
    assert ticks.phase[[0, 20, -1]].tolist() == [Phase.START_UP, Phase.STEADY, Phase.IDLE]
    assert (ticks.phase[:9] == Phase.START_UP).all()


def test_cleaning_keeps_complete_steady_ticks_within_three_sigma():
    columns = log(IDLE, *PUSH, IDLE)
    columns["torque_knm"][1501:1511], columns["rpm"][1801:1811] = 9_000, np.nan
    machine, rows = prepared(columns)
    ticks, _ = Tracker(machine).feed(rows)
    dropped = ~learnable(ticks, FULL) & (ticks.phase == Phase.STEADY)
    assert ((ticks.time_ms[dropped] - START_MS) // 1000).tolist() == [1510, 1810]
    assert not learnable(ticks, FULL)[ticks.phase != Phase.STEADY].any()


def test_a_missing_channel_turns_off_only_what_needs_it():
    machine, rows = prepared(log(IDLE, *PUSH, IDLE))
    assert set(turned_off(machine)) == {"policy"}
    assert "head_horizontal_mm" in turned_off(machine)["policy"]
    tables = Pipeline(machine).feed(rows).frames().keys() - {"alerts"}
    assert tables == {"cycles", "track", "gec", "intervals"}


@pytest.mark.parametrize("kind", ["gripper", "shield"])
def test_98_percent_of_simulated_boundaries_are_within_the_margin(kind):
    errors = boundary_errors_s(Scenario(kind, seed=11, boring_share=0.7), 250, ["borewise"])
    assert np.mean(errors["borewise"] <= MARGIN_S) >= 0.98
