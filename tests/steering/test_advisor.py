from dataclasses import replace
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from batch.steering.ppo import with_networks
from batch.steering.tuning import STARTS, with_method
from storage.convert import convert
from storage.drives import drive_of_rows
from tunneling.alignment.axis import Axis, Equation
from tunneling.alignment.plan import Element
from tunneling.channels import ATTITUDE
from tunneling.networks import Activation, Network
from tunneling.packing import pack, unpack
from tunneling.rows import RawRows
from tunneling.simulator.logs import Simulation
from tunneling.simulator.scenario import Scenario
from tunneling.steering.advisor import SteeringAdvisor
from tunneling.steering.feedback import PPO_INPUTS
from tunneling.steering.message import SCHEMA
from tunneling.steering.needs import controls
from tunneling.steering.rig import mixing, plants_of, rig_of
from tunneling.ticks import Phase, Ticks

TICK_M = 0.06


def calm(machine, model, count=60, head=(0, 0), heading=(0, 0)):
    """Channels of a machine that runs straight with its controls at neutral."""
    jitter = np.random.default_rng(0).normal(0, 0.3, (6, count))
    heads = np.add(np.c_[list(head)], np.outer(heading, TICK_M * np.arange(count)))
    angles = np.tile(np.c_[list(heading)], count)
    attitude = np.vstack([heads, heads - 8 * angles, angles]) + jitter * np.c_[[1] * 4 + [0.1] * 2]
    values = {n: line for n, line in zip(ATTITUDE, attitude, strict=True) if n in machine.channels}
    spread = mixing(machine.kind, machine.group_angles_deg)[1]
    neutral = spread @ plants_of(model)["neutral"][0] + 150 * (machine.kind == "shield")
    return values | {n: np.full(count, v) for n, v in zip(controls(machine), neutral, strict=True)}


def ticks_of(values, **others):
    lines = np.array(list(values.values()), dtype=float)
    order = np.arange(lines.shape[1])
    usual = {
        "key": order,
        "time_ms": 10_000 * order,
        "distance_m": TICK_M * order,
        "chainage_m": np.full(len(order), np.nan),
        "ring": np.full(len(order), np.nan),
        "phase": np.full(len(order), Phase.STEADY),
        "push": 0 * order,
        "guidance_age_s": 0.0 * order,
    }
    return Ticks(**usual | others, names=tuple(values), latest=lines, means=lines)


def advise(machine, model, ticks):
    return SteeringAdvisor(machine, model, None).advise(ticks, np.zeros(len(ticks), np.int64))


def efforts(machine, changes):
    return changes @ mixing(machine.kind, machine.group_angles_deg)[0]


def any_method(model, method, seed):
    """PID and MPC badly tuned, or policies that learned nothing."""
    random = np.random.default_rng(seed)
    if method in STARTS:
        return with_method(model, method, STARTS[method] * np.exp(random.normal(0, 2, 4)))
    shape = (PPO_INPUTS, 1) if method == "ppo" else (4, 2)
    network = Network.of([(random.normal(0, 30, shape), np.ones(shape[1]), Activation.NONE)])
    return with_networks(model, method, [network] * len(plants_of(model)))


METHODS = st.sampled_from(["pid", "mpc", "ppo", "paper"])
ODD = st.floats(-2000, 2000) | st.sampled_from([np.nan, np.inf, -np.inf, 0.0, 1e300])


def test_without_a_model_it_says_what_is_needed(gripper):
    drive, _ = gripper
    columns = advise(drive.machine, None, drive.ticks.take(slice(5))).columns
    assert columns["status"] == "no_model"
    assert "borewise train" in columns["reason"]


def test_another_machines_model_is_refused(gripper, shield):
    columns = advise(gripper[0].machine, shield[1], gripper[0].ticks.take(slice(5))).columns
    assert columns["status"] == "withheld"
    assert "other controls" in columns["reason"]


@given(cuts=st.lists(st.integers(1, 1199), max_size=6, unique=True))
def test_blocks_and_saved_state_change_nothing(learned, cuts):
    drive, model = learned
    ticks = drive.ticks.take(slice(1200))
    ground = drive.mapping.classes(ticks, 1)
    whole = SteeringAdvisor(drive.machine, model, None).advise(ticks, ground)
    state, parts, alerts = None, [], []
    for first, last in pairwise([0, *sorted(cuts), 1200]):
        advisor = SteeringAdvisor(drive.machine, model, state)
        advice = advisor.advise(ticks.take(slice(first, last)), ground[first:last])
        parts.append(advice.columns)
        alerts += [alert._replace(tick=first + alert.tick) for alert in advice.alerts]
        state = unpack(pack(advisor.save()))
    assert set(whole.columns) == {*SCHEMA, "status", "reason"}
    for name, column in whole.columns.items():
        np.testing.assert_array_equal(np.concatenate([part[name] for part in parts]), column)
    assert alerts == whole.alerts


@given(
    method=METHODS,
    seed=st.integers(0, 99),
    head=st.tuples(st.floats(-300, 300), st.floats(-300, 300)),
    faults=st.lists(st.tuples(st.integers(0, 9), st.integers(0, 59), st.integers(1, 30), ODD)),
)
def test_no_input_makes_advice_break_a_limit_or_hold_a_nan(learned, method, seed, head, faults):
    drive, model = learned
    machine, model = drive.machine, any_method(model, method, seed)
    values = calm(machine, model, head=head)
    for line, first, length, value in faults:
        list(values.values())[line % len(values)][first : first + length] = value
    columns = advise(machine, model, ticks_of(values)).columns
    ok = columns["status"] == "ok"
    assert ok.any() or faults or max(map(abs, head)) > 190
    for name in set(SCHEMA) - {"instruction", "crossing_m"}:
        assert np.isfinite(columns[name][ok]).all(), name
    assert np.isnan(columns["setpoints"][~ok]).all()
    assert all(columns["reason"][~ok])
    limits = rig_of(machine, model).controls
    setpoints, changes = columns["setpoints"][ok], columns["changes"][ok]
    assert ((limits["low"] <= setpoints) & (setpoints <= limits["high"])).all()
    assert (np.abs(changes) <= limits["move"] + 0.11).all()
    if machine.kind == "shield":
        assert (np.abs(changes.sum(axis=1)) <= 0.41).all()


@given(side=st.integers(0, 1), size=st.floats(25, 150), method=st.sampled_from(list(STARTS)))
def test_a_mirrored_deviation_gives_mirrored_advice(learned, side, size, method):
    drive, model = learned
    machine, model = drive.machine, with_method(model, method, STARTS[method])
    for sign, way in zip((1, -1), (("left", "right"), ("down", "up"))[side], strict=True):
        ticks = ticks_of(calm(machine, model, 10, sign * size * np.eye(2)[side]))
        columns = advise(machine, model, ticks).columns
        assert sign * efforts(machine, columns["changes"][-1])[side] < 0
        assert f"Steer {way}" in columns["instruction"][-1]


def test_units_do_not_change_the_advice(shield):
    _, model = shield
    simulation = Simulation(Scenario("shield", seed=41, period_s=10, boring_share=0.8))
    machine, raw = simulation.machine, simulation.rows(1500).raw
    numbers, channels = raw.numbers.copy(), dict(machine.channels)
    for names, unit, factor in ((ATTITUDE[:4], "m", -0.001), (machine.groups, "MPa", 0.1)):
        for name in names:
            numbers[raw.tags.index(channels[name].column)] *= factor
            sign = 1 if factor > 0 else -1
            channels[name] = msgspec.structs.replace(channels[name], unit=unit, sign=sign)
    other = msgspec.structs.replace(machine, channels=channels)
    first, second = (
        advise(each, model, drive_of_rows(each, [convert(each, rows).rows]).ticks).columns
        for each, rows in ((machine, raw), (other, RawRows(raw.tags, numbers)))
    )
    assert np.isfinite(first["setpoints"]).mean() > 0.9
    np.testing.assert_allclose(first["setpoints"], second["setpoints"], atol=0.11)


def test_a_curve_ahead_gives_the_same_advice_whichever_way_chainage_runs(learned):
    drive, model = learned
    arc = Element(
        station_m=0, length_m=500, easting=0, northing=0, azimuth_rad=0,
        start_curvature=1 / 900, end_curvature=1 / 900,
    )  # fmt: skip
    falling = Equation(station_m=0, chainage_m=9000, sense=-1)
    values, stations = calm(drive.machine, model, 5), 100 + TICK_M * np.arange(5)
    changes = []
    for axis, direction, chainage_m in (
        (Axis(), 1, stations),
        (Axis(elements=(arc,)), 1, stations),
        (Axis(elements=(arc,), equations=(falling,)), -1, 9000 - stations),
    ):
        machine = msgspec.structs.replace(drive.machine, axis=axis, direction=direction)
        advice = advise(machine, model, ticks_of(values, chainage_m=chainage_m))
        changes.append(efforts(machine, advice.columns["changes"][-1]))
    straight, rising, fallen = changes
    assert rising[0] > straight[0] + 3
    np.testing.assert_allclose(fallen, rising, atol=0.11)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("regrip", "regripping"),
        ("silence", "no recent reading"),
        ("frozen", "have not changed"),
        ("far", "beyond what the model knows"),
        ("control", "outside their range"),
        ("gauge", "no reading"),
    ],
)
def test_advice_is_withheld_with_the_reason(learned, fault, words):
    drive, model = learned
    machine = drive.machine
    values = calm(machine, model, head=(600 * (fault == "far"), 0))
    ticks = ticks_of(values)
    if fault == "regrip":
        ticks.phase[-1] = Phase.IDLE
    elif fault == "silence":
        ticks.guidance_age_s[-1] = 700
    elif fault == "frozen":
        ticks.latest[:, 10:] = ticks.latest[:, [10]]
    elif fault != "far":
        ticks.means[-1, -1] = 690 if fault == "control" else np.nan
    columns = advise(machine, model, ticks).columns
    assert columns["status"][-1] == "withheld"
    assert words in columns["reason"][-1]
    assert columns["instruction"][-1] is None


def test_a_spike_is_ignored_and_a_survey_correction_is_taken(learned):
    drive, model = learned
    values = calm(drive.machine, model, 100)
    for name in {"head_horizontal_mm", "tail_horizontal_mm"} & set(values):
        values[name][30] += 300
        values[name][60:] += 70
    columns = advise(drive.machine, model, ticks_of(values)).columns
    assert np.abs(columns["horizontal_mm"][:60]).max() < 3
    assert "jumped" in columns["reason"][62]
    assert np.abs(columns["horizontal_mm"][70:] - 70).max() < 5
    assert np.abs(columns["heading_horizontal_mm_m"][70:]).max() < 1
    assert "Steer left" in columns["instruction"][66]


def test_the_estimate_recovers_from_absurd_input(learned):
    drive, model = learned
    values = calm(drive.machine, model)
    values[controls(drive.machine)[0]][20] = 1e300
    columns = advise(drive.machine, model, ticks_of(values)).columns
    assert columns["status"][-1] == "ok"
    assert abs(columns["horizontal_mm"][-1]) + abs(columns["vertical_mm"][-1]) < 3


def test_cylinders_swinging_in_a_regrip_turn_nothing(gripper):
    drive, model = gripper
    ticks = ticks_of(calm(drive.machine, model))
    ticks.phase[30], ticks.push[31:] = Phase.IDLE, 1
    before = advise(drive.machine, model, ticks).columns["setpoints"]
    ticks.means[-2:, 30] += 90
    np.testing.assert_array_equal(advise(drive.machine, model, ticks).columns["setpoints"], before)


def test_an_alert_comes_once_before_the_tolerance_is_crossed_and_once_after(learned):
    drive, model = learned
    values = calm(drive.machine, model, 400, heading=(0, -3))
    alerts = advise(drive.machine, model, ticks_of(values)).alerts
    assert [alert.kind for alert in alerts] == ["tolerance_ahead", "tolerance_crossed"]
    crossed_m = 50 / 3
    assert crossed_m - 7 < alerts[0].tick * TICK_M < crossed_m - 3
    assert alerts[1].tick * TICK_M == pytest.approx(crossed_m, abs=0.7)
    assert "lower tolerance" in alerts[0].message


def test_a_group_at_the_end_of_its_range_shows_in_the_path_and_holds_up_no_other_axis(shield):
    drive, model = shield
    values = calm(drive.machine, model, 150, head=(30, 30), heading=(3, 0))
    # Steering left takes more pressure on the right, and there is no more.
    values["group_2_bar"][:] = values["group_4_bar"][:] = drive.machine.steering.group_range_bar[1]
    advice = advise(drive.machine, model, ticks_of(values))
    columns, early = advice.columns, 80
    assert columns["horizontal_mm"][early] < 50 < columns["path_horizontal_mm"][early].min()
    assert "Steer down" in columns["instruction"][early]
    assert [alert.kind for alert in advice.alerts] == ["tolerance_ahead", "tolerance_crossed"]
    assert advice.alerts[0].tick < early


def test_a_runaway_raises_the_alert_and_advice_resumes_on_the_way_back(learned):
    drive, model = learned
    out = calm(drive.machine, model, 300, head=(150, 0), heading=(5, 0))
    back = calm(drive.machine, model, 500, head=(240, 0), heading=(-5, 0))
    values = {name: np.append(out[name], back[name]) for name in out}
    advice = advise(drive.machine, model, ticks_of(values))
    assert advice.alerts[0].kind == "tolerance_crossed"
    assert "Ask the surveyor" in advice.columns["reason"][299]
    assert advice.columns["status"][-1] == "ok"


def test_advice_stays_steady_and_a_manual_drive_does_not_count_as_following(learned):
    drive, model = learned
    columns = advise(drive.machine, model, drive.ticks).columns
    words = [each for each in columns["instruction"] if each]
    assert sum(a != b for a, b in pairwise(words)) < 0.05 * len(words)
    assert columns["followed"].mean() < 0.05


def test_taking_up_the_setpoints_counts_as_following(gripper):
    drive, model = gripper
    ticks = ticks_of(calm(drive.machine, model))
    advisor = SteeringAdvisor(drive.machine, model, None)
    for tick in range(len(ticks)):
        columns = advisor.advise(ticks.take([tick]), np.zeros(1, np.int64)).columns
        ticks.means[-2:, tick + 1 :] = columns["setpoints"].T
    assert columns["followed"][0]


def test_an_effect_that_the_log_does_not_show_gives_direction_only(learned):
    drive, model = learned
    model = replace(model, settings={**model.settings, "effects": ["reversed", "identified"]})
    ticks = ticks_of(calm(drive.machine, model, head=(40, -40)))
    columns = advise(drive.machine, model, ticks).columns
    assert columns["instruction"][-1] == "Steer left. Steer up."
    assert "horizontal control turns the machine the wrong way" in columns["reason"][-1]
    assert np.isnan(columns["setpoints"]).all()
