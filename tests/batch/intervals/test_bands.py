"""The served bands, on simulated drives."""

import dataclasses
import itertools

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from batch.intervals import rivals
from batch.intervals.states import Encoder
from batch.intervals.training import fit, forecasts, losses
from storage.simulated_logs import simulated_drive
from tunneling.errors import NotEnoughDataError
from tunneling.intervals.advisor import LoadAdvisor
from tunneling.intervals.message import SCHEMA
from tunneling.intervals.needs import LOADS
from tunneling.intervals.rival import interval_score, last_known
from tunneling.intervals.states import follow_states
from tunneling.packing import pack, unpack
from tunneling.rows import NO_TIME
from tunneling.simulator.scenario import Scenario


def changed(ticks, name, where, change):
    latest = ticks.latest.copy()
    line = latest[ticks.names.index(name)]
    line[where] = change(line[where])
    return dataclasses.replace(ticks, latest=latest)


def coverage(ticks, load, band, where):
    loads = ticks.now(LOADS[load])
    return ((band.low <= loads) & (loads <= band.high))[where].mean()


def mid_push(ticks, after):
    """A tick with ten minutes of the same push on either side."""
    return next(at for at in itertools.count(after) if ticks.push[at - 60] == ticks.push[at + 60])


@pytest.fixture(scope="module")
def rough(shield):
    """Later ticks with missing values, and a step that raises an alert."""
    ticks = shield.ticks.take(slice(2500, 2900))
    ticks = changed(ticks, "torque_knm", slice(mid_push(ticks, 60), None), lambda each: 2 * each)
    for name, step in (("thrust_kn", 7), ("rpm", 11), ("group_2_bar", 13)):
        ticks = changed(ticks, name, slice(None, None, step), lambda each: np.nan)
    return ticks


@given(cuts=st.lists(st.integers(1, 399), unique=True, max_size=12))
def test_blocks_and_checkpoints_change_nothing(shield, load_model, rough, cuts):
    whole = LoadAdvisor(shield.machine, load_model, None).advise(rough)
    state, parts, alerts = None, [], []
    for start, end in itertools.pairwise([0, *sorted(cuts), len(rough)]):
        advisor = LoadAdvisor(shield.machine, load_model, state)
        advice = advisor.advise(rough.take(slice(start, end)))
        parts.append(advice.columns)
        alerts += [alert._replace(tick=start + alert.tick) for alert in advice.alerts]
        state = unpack(pack(advisor.save()))

    assert whole.alerts and alerts == whole.alerts
    for name in [*SCHEMA, "status"]:
        joined = np.concatenate([part[name] for part in parts])
        np.testing.assert_array_equal(joined, whole.columns[name])


@given(at=st.integers(20, 380))
def test_a_band_knows_no_later_setting_and_no_load_under_a_minute_old(
    shield, load_model, rough, at
):
    other = rough
    for name in LOADS.values():
        other = changed(other, name, rough.time_ms > rough.time_ms[at] - 60_000, lambda x: 3 * x)
    other = changed(other, "speed_mm_min", slice(at + 1, None), lambda each: each / 2)

    before, after = (forecasts(shield.machine, load_model, ticks) for ticks in (rough, other))

    for load in LOADS:
        old, new = np.array(before[load]), np.array(after[load])
        np.testing.assert_array_equal(old[:, : at + 1], new[:, : at + 1])
        assert not np.array_equal(old[:, at + 1 :], new[:, at + 1 :])


@pytest.mark.parametrize(("kind", "period_s"), [("shield", 10), ("gripper", 10), ("gripper", 60)])
def test_bands_cover_nine_in_ten_and_beat_the_last_load(kind, period_s):
    scenario = Scenario(kind=kind, period_s=period_s, boring_share=0.8, run_m=10, seed=3)
    drive = simulated_drive(scenario, 3 * period_s)
    drive = dataclasses.replace(drive, ticks=drive.ticks.take(drive.ticks.boring))
    later = slice(2500, None)

    served, rival = rivals.served(drive, later.start), rivals.last_load(drive, later.start)

    for load, channel in LOADS.items():
        assert 0.88 <= coverage(drive.ticks, load, served[load], later) <= 0.92
        ours, theirs = (
            interval_score(drive.ticks.now(channel), each[load].low, each[load].high)[later].mean()
            for each in (served, rival)
        )
        assert ours < 0.8 * theirs


def test_a_table_without_times_gets_bands(shield):
    ticks = shield.ticks.take(slice(None, None, 8))
    table = dataclasses.replace(
        shield,
        machine=msgspec.structs.replace(shield.machine, row_is="ring"),
        ticks=dataclasses.replace(ticks, time_ms=np.full(len(ticks), NO_TIME)),
    )
    bands = rivals.served(table, 250)
    assert 0.84 <= coverage(ticks, "torque", bands["torque"], slice(250, None)) <= 0.96


def test_unseen_ground_raises_one_alert_and_coverage_recovers_within_a_ring(shield, load_model):
    at = mid_push(shield.ticks, 3000)
    noise = np.random.default_rng(0).normal(1.8, 0.15, len(shield.ticks) - at)
    ticks = changed(shield.ticks, "torque_knm", slice(at, None), lambda each: each * noise)
    ring_later = np.searchsorted(ticks.distance_m, ticks.distance_m[at] + 1.5)

    alerts = LoadAdvisor(shield.machine, load_model, None).advise(ticks).alerts
    band = forecasts(shield.machine, load_model, ticks)["torque"]

    near = [alert for alert in alerts if abs(alert.tick - at) < 50]
    assert [(alert.kind, alert.tick - at) for alert in near] == [("torque_above_band", 5)]
    assert coverage(ticks, "torque", band, slice(ring_later, ring_later + 300)) >= 0.85


def test_one_spike_raises_no_alert_and_leaves_the_band_near(shield, load_model):
    at = mid_push(shield.ticks, 3000)
    calm = shield.ticks.take(slice(at + 60))
    spiked = changed(calm, "torque_knm", slice(at, at + 1), lambda each: 90_000)

    before, after = (
        LoadAdvisor(shield.machine, load_model, None).advise(t) for t in (calm, spiked)
    )

    assert after.alerts == before.alerts
    ratio = after.columns["torque_high_knm"][at:] / before.columns["torque_high_knm"][at:]
    assert ratio.max() < 1.25


def test_a_new_model_gives_bands_from_its_first_tick(shield, load_model):
    waiting = LoadAdvisor(shield.machine, None, None)
    assert "borewise train" in waiting.advise(shield.ticks.take(slice(3000))).columns["reason"]
    next_ticks = shield.ticks.take(slice(3000, 3010))

    switched = LoadAdvisor(shield.machine, load_model, waiting.save()).advise(next_ticks).columns
    cold = LoadAdvisor(shield.machine, load_model, None).advise(next_ticks).columns

    assert set(switched["status"]) == {"ok"}
    np.testing.assert_allclose(switched["torque_expected_knm"], switched["torque_knm"], rtol=0.2)
    assert cold["status"][0] == "withheld"


def test_state_stays_small_even_when_the_clock_is_set_back(shield, load_model):
    advisor = LoadAdvisor(shield.machine, load_model, None)
    advisor.advise(shield.ticks)
    advisor.advise(shield.ticks.take(slice(1000)))
    assert len(pack(advisor.save())) < 20_000


def test_a_model_for_other_thrust_groups_is_not_used(shield, load_model):
    machine = msgspec.structs.replace(shield.machine, group_angles_deg=(0, 60, 120, 180, 240, 300))
    columns = LoadAdvisor(machine, load_model, None).advise(shield.ticks).columns
    assert columns["status"] == "no_model" and "4 thrust groups" in columns["reason"]


def test_a_machine_with_one_load_gets_its_band(shield):
    channels = {key: each for key, each in shield.machine.channels.items() if key != "torque_knm"}
    machine = msgspec.structs.replace(shield.machine, channels=channels)
    assert list(rivals.served(dataclasses.replace(shield, machine=machine), 500)) == ["thrust"]


@pytest.mark.parametrize("stuck", [np.nan, 1500.0])
def test_a_dead_load_is_named(shield, load_model, stuck):
    def dead_from(start):
        ticks = changed(shield.ticks, "torque_knm", slice(start, None), lambda each: stuck)
        return dataclasses.replace(shield, ticks=ticks)

    with pytest.raises(NotEnoughDataError, match=r"torque_knm looks dead.*training"):
        fit(dead_from(0), 0, True)
    with pytest.raises(NotEnoughDataError, match=r"torque_knm looks dead.*test"):
        losses(dead_from(3000), load_model, 3000)


def test_hmm_states_are_found_in_order_and_the_filter_equals_the_library():
    random = np.random.default_rng(0)
    truth = np.repeat(random.integers(4, size=60), 40)
    loads = random.normal(1000 + 500 * truth, 120)
    encoder = Encoder(loads)
    states = encoder.states(loads)
    belief = np.full(4, 0.25)

    found = follow_states(loads[:1500], belief, *states)[0]

    assert np.mean(encoder.encode(loads) == truth) > 0.99
    assert np.mean(found - 1 == truth[:1500]) > 0.97
    # At the last row, the library's smoothed probabilities are the filtered ones.
    library = encoder._hmm.predict_proba(encoder._standard(loads[:1500]))[-1, encoder._order]
    np.testing.assert_allclose(belief, library, atol=1e-3)


def test_the_score_and_the_rivals_memory():
    scores = interval_score(np.array([5.0, 12.0, -1.0]), np.zeros(3), np.full(3, 10.0))
    np.testing.assert_allclose(scores, [10, 50, 30])
    assert last_known(np.array([0.0, 30, 60, 89, 500]), 60).tolist() == [-1, -1, 0, 0, 3]
    assert last_known(np.zeros(3), 0).tolist() == [-1, 0, 1]


def test_pressures_that_collapse_are_believed_from_their_second_tick(shield, load_model):
    at = mid_push(shield.ticks, 3000)
    ticks = shield.ticks.take(slice(at + 2))
    for group in shield.machine.groups:
        ticks = changed(ticks, group, slice(at, None), lambda each: each / 3)

    before, first, second = forecasts(shield.machine, load_model, ticks)["thrust"].expected[-3:]

    assert first > 0.9 * before and second < 0.7 * before
