from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tunneling.errors import BorewiseError
from tunneling.simulator.fleet import Fleet
from tunneling.simulator.logs import Simulation
from tunneling.simulator.scenario import Scenario
from tunneling.ticks import Phase

KINDS = ("gripper", "shield")
each_kind = pytest.mark.parametrize("kind", KINDS)


def table_of(simulation, chunks):
    channel_of = {source.column: name for name, source in simulation.machine.channels.items()}
    return pl.concat(
        pl.DataFrame(
            {
                channel_of.get(tag, tag): line
                for tag, line in zip(c.raw.tags, c.raw.numbers, strict=True)
            }
            | {"phase": c.phase, "gec": c.gec, "distance_m": c.distance_m}
            | {"true_horizontal": c.deviation_mm[0], "true_vertical": c.deviation_mm[1]}
        )
        for c in chunks
    )


@cache
def drive(kind, meters=1500, period_s=30, **settings):
    simulation = Simulation(Scenario(kind, period_s=period_s, boring_share=0.6, **settings))
    chunks = list(simulation.bore(meters))
    return (
        table_of(simulation, chunks),
        [cycle for chunk in chunks for cycle in chunk.cycles],
        [face for chunk in chunks for face in chunk.mapping],
    )


@given(st.sampled_from(KINDS), st.lists(st.integers(0, 900), min_size=1, max_size=6))
def test_a_drive_is_the_same_however_it_is_cut(kind, counts):
    scenario = Scenario(kind, period_s=20, boring_share=0.7, mapping_lag_m=0)
    whole, simulation = Simulation(scenario).rows(sum(counts)), Simulation(scenario)
    parts = [simulation.rows(count) for count in counts]
    assert np.array_equal(np.hstack([part.raw.numbers for part in parts]), whole.raw.numbers)
    assert [cycle for part in parts for cycle in part.cycles] == whole.cycles
    assert [face for part in parts for face in part.mapping] == whole.mapping


def test_the_seed_decides_the_drive_and_the_period_does_not():
    fine = Simulation(Scenario(seed=4)).rows(60_001)
    coarse = Simulation(Scenario(seed=4, period_s=60)).rows(1_001)
    assert np.array_equal(fine.deviation_mm[:, ::60], coarse.deviation_mm)
    assert fine.cycles == coarse.cycles != Simulation(Scenario(seed=5)).rows(60_001).cycles


@each_kind
def test_the_true_cycles_describe_the_log(kind):
    table, cycles, _ = drive(kind, 100, 1)
    assert (drive(kind)[0]["phase"] > 0).mean() == pytest.approx(0.6, abs=0.04)
    for cycle in cycles:
        rows = table.filter(pl.col("time").is_between(cycle.start_ms - 1000, cycle.end_ms + 1000))
        assert rows["thrust_kn"][0] == 0 == rows["thrust_kn"][-1]
        assert rows["thrust_kn"][1] > 0 < rows["thrust_kn"][-2]
        assert rows["stroke_mm"][-1] - rows["stroke_mm"][0] == pytest.approx(
            cycle.advance_mm, abs=0.1
        )
        assert rows["speed_mm_min"].sum() / 60 == pytest.approx(cycle.advance_mm, rel=0.02)
        assert 119_000 <= cycle.steady_ms - cycle.start_ms <= 240_000
    assert {cycle.shut_down_ms == cycle.end_ms for cycle in cycles} == {True, False}
    assert table.filter(phase=Phase.STEADY, thrust_kn=0).height > 0  # Dropouts.
    false_starts = (
        table.with_columns(attempt=(pl.col("thrust_kn") > 0).rle_id())
        .filter(pl.col("thrust_kn") > 0, phase=Phase.IDLE)
        .group_by("attempt")
        .agg(pl.col("speed_mm_min").sum() / 60)["speed_mm_min"]
    )
    assert len(false_starts) > 5
    assert false_starts.max() < 15


def test_grippers_swing_in_a_regrip_without_turning_the_machine():
    stops = (
        drive("gripper", 100, 1)[0]
        .group_by("distance_m")
        .agg(pl.col("gripper_difference_mm").std(), pl.col("true_horizontal").n_unique())
        .filter(pl.col("gripper_difference_mm") > 20)
    )
    assert stops.height > 50
    assert stops["true_horizontal"].max() == 1


def test_the_gripper_has_the_papers_means():
    steady = drive("gripper")[0].filter(phase=Phase.STEADY)
    paper = {"speed_mm_min": 36.6, "rpm": 5.89, "thrust_kn": 12_474, "torque_knm": 1_501}
    assert steady.select(paper.keys()).mean().row(0, named=True) == pytest.approx(paper, rel=0.1)
    assert set(steady["gec"]) == {2, 3, 4, 5}


def test_rings_keep_their_width_and_the_groups_add_up_to_the_thrust():
    steady = drive("shield", 100, 1, groups=6)[0].filter(pl.col("thrust_kn") > 0)
    starts = steady.group_by("ring").agg(pl.col("distance_m").min()).sort("ring")
    assert starts["distance_m"].to_numpy() == pytest.approx(1.5 * np.arange(len(starts)), abs=0.05)
    pressure = steady.select(pl.mean_horizontal(pl.col("^group_._bar$"))).to_series()
    assert np.corrcoef(pressure, steady["thrust_kn"])[0, 1] > 0.99


@pytest.mark.parametrize("direction", [1, -1])
def test_the_mapping_is_true_and_late(direction):
    scenario = Scenario(direction=direction)
    table, _, faces = drive("gripper", 150, 30, direction=direction, run_m=10)
    table = table.with_columns(place=scenario.chainage_m(table["distance_m"].to_numpy()))
    assert sum(face.end_m - face.start_m for face in faces) == pytest.approx(120, abs=4)
    for face in faces:
        inside = table.filter(pl.col("place").is_between(face.start_m, face.end_m, "none"))
        assert set(inside["gec"]) == {face.gec}
        at_the_time = table.filter(pl.col("time") >= face.revealed_ms)["distance_m"][0]
        assert at_the_time - inside["distance_m"].max() >= 30


@each_kind
def test_the_manual_crew_holds_what_real_crews_hold(kind):
    boring = drive(kind)[0].filter(pl.col("phase") > 0)
    assert 25 < np.sqrt((boring["true_horizontal"] ** 2 + boring["true_vertical"] ** 2).mean()) < 41
    ground = np.repeat([2, 3, 4, 5], 50)
    fleet = Fleet(Scenario(kind), len(ground), step_m=0.2, ground=ground)
    squares = np.mean([(fleet.step(None).deviation_mm ** 2).sum(axis=1) for _ in range(1000)], 0)
    for rms_mm in np.sqrt(squares.reshape(4, -1).mean(axis=1)):
        assert 25 < rms_mm < 41


def ring_statistics(head, tail):
    """Robust, since guidance has spikes: ring-to-ring changes, and the spread of head to tail."""
    changes = np.diff(head), np.diff(head, 2), np.diff(head - tail), head - tail
    return [1.4826 * np.median(np.abs(each - np.median(each))) for each in changes]


def test_the_shield_wanders_like_the_real_ones(field_data):
    real = [
        ring_statistics(rings[f"DX_DS_{axis}"].to_numpy(), rings[f"DX_DW_{axis}"].to_numpy())
        for rings in map(pl.read_csv, (field_data / "shield-rings").glob("*.csv"))
        for axis in (1, 2)
    ]
    rings = drive("shield")[0].filter(phase=Phase.STEADY).group_by("ring").mean().sort("ring")
    for axis in ("horizontal", "vertical"):
        simulated = ring_statistics(
            *(rings[f"{end}_{axis}_mm"].to_numpy() for end in ("head", "tail"))
        )
        assert np.all(simulated > 0.9 * np.min(real, axis=0))
        assert np.all(simulated < 1.1 * np.max(real, axis=0))


def test_the_grippers_guidance_is_as_noisy_and_as_slow_as_yinsongs():
    readings = drive("gripper", 100, 1)[0].filter(pl.col("head_vertical_mm").diff() != 0)
    holds_s = np.diff(readings["time"]) / 1000
    assert np.percentile(holds_s, [50, 90, 99]) == pytest.approx([5, 50, 292], rel=0.2)
    assert (readings["head_vertical_mm"] - readings["true_vertical"]).std() == pytest.approx(
        11, 0.1
    )


def held(scenario, effort, meters=5, **knobs):
    """Where the head is after that far with the starting controls changed by this effort."""
    fleet = Fleet(scenario, 8, **knobs)
    names = scenario.rig().controls
    setpoints = np.column_stack([fleet.reading.values[name] for name in names]) + fleet.mix @ effort
    for _ in range(10 * meters):
        fleet.step(setpoints)
    return fleet.reading.deviation_mm


@each_kind
def test_the_controls_act_in_their_direction_with_the_gain_and_lag_asked_for(kind):
    scenario = Scenario(kind, ground=3, curved=False)

    def effect(effort, **knobs):
        return (held(scenario, effort, **knobs) - held(scenario, [0, 0], **knobs)).mean(axis=0)

    right, up = effect([10, 0]), effect([0, 10])
    assert right[0] > 1
    assert (right[1], up[0], up[1]) == pytest.approx((0, 0, right[0]), abs=1e-6)
    assert effect([10, 0], gain=0.5)[0] == pytest.approx(right[0] / 2, rel=0.01)
    assert 0 < effect([10, 0], lag_m=2.0)[0] < 0.8 * right[0]


def test_more_pressure_on_the_left_turns_a_shield_right_and_at_the_crown_down():
    scenario = Scenario("shield")
    assert scenario.machine().group_angles_deg == (0, 90, 180, 270)
    fleets = [Fleet(scenario, 1) for _ in range(2)]
    for _ in range(30):
        even = fleets[0].step(np.array([[100.0, 100, 100, 100]]))
        uneven = fleets[1].step(np.array([[130.0, 100, 100, 130]]))
    assert np.sign(uneven.deviation_mm - even.deviation_mm).tolist() == [[1, -1]]


def test_a_machine_that_is_not_steered_leaves_a_curve_on_its_outside():
    scenario = Scenario("shield", ground=3)
    fleets = [Fleet(each, 100) for each in (scenario, replace(scenario, curved=False))]
    curvature = fleets[0].machine.axis.curvature(fleets[0].reading.values["chainage_m"] + 2, 1)[0]
    for _ in range(50):
        curved, straight = (fleet.step(np.full((100, 4), 100.0)) for fleet in fleets)
    outward_mm = (curved.deviation_mm - straight.deviation_mm)[:, 0]
    assert np.corrcoef(outward_mm, curvature)[0, 1] < -0.99


@each_kind
def test_a_fleet_starts_where_it_is_told_and_nan_keeps_the_controls(kind):
    offset_mm = np.array([[100.0, -40.0], [0.0, 5.0]])
    fleet = Fleet(Scenario(kind), 2, start_offset_mm=offset_mm)
    before = fleet.truth()
    assert np.array_equal(before.deviation_mm, offset_mm)
    fleet.step(np.full((2, len(fleet.mix)), np.nan))
    assert np.array_equal(fleet.truth().effort, before.effort)
    assert np.abs(fleet.truth().deviation_mm - offset_mm).max() < 0.1


@pytest.mark.parametrize("bad", [{"period_s": 0}, {"boring_share": np.nan}, {"ground": 1}])
def test_an_impossible_scenario_is_refused(bad):
    with pytest.raises(BorewiseError, match=next(iter(bad))):
        Scenario(**bad)
