import json
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
import pytest

from batch.steering import paper
from batch.steering.attitude import fit_attitude
from batch.steering.environment import close_loop
from batch.steering.evaluation import policy_scores
from batch.steering.ppo import train_ppo
from batch.steering.training import fit, losses
from batch.steering.trials import CONDITIONS, TICK_M, trial
from batch.steering.tuning import with_method
from storage.drives import Drive, drive_of_files
from storage.site_file import load_site
from tests.support import EXAMPLES, borewise
from tunneling.errors import NotEnoughDataError
from tunneling.mapping import Mapping
from tunneling.simulator.scenario import Scenario
from tunneling.steering.advisor import SteeringAdvisor
from tunneling.steering.rig import class_rows, plants_of


def until(drive, meters):
    ticks = drive.ticks
    return replace(drive, ticks=ticks.take(ticks.distance_m - ticks.distance_m[0] < meters))


def with_channel(drive, name, change):
    ticks, line = drive.ticks, drive.ticks.names.index(name)
    latest, means = ticks.latest.copy(), ticks.means.copy()
    latest[line] = means[line] = change(means[line])
    return replace(drive, ticks=replace(ticks, latest=latest, means=means))


def test_a_short_drive_says_what_is_missing(gripper):
    with pytest.raises(NotEnoughDataError, match=r"needs 40 m .* There are 20 m"):
        fit(until(gripper[0], 20), 0, quick=True)


def test_a_first_model_forecasts_better_than_no_change(learned):
    drive = until(learned[0], 150)
    earlier = until(drive, 120)
    model, start = fit_attitude(earlier, quick=True), len(earlier.ticks)
    assert np.nanmean(losses(drive, model, start)) < 0.9 * np.nanmean(losses(drive, None, start))


def test_a_reversed_or_unrelated_control_is_found_out(gripper):
    drive = with_channel(until(gripper[0], 200), "gripper_difference_mm", np.negative)
    drive = with_channel(drive, "torque_cylinder_mm", np.flip)
    assert fit(drive, 0, quick=True).settings["effects"] == ["reversed", "unclear"]


def test_head_deviation_alone_and_no_classes_are_enough(gripper):
    drive = gripper[0]
    for name in ("heading_horizontal_mm_m", "heading_vertical_mm_m"):
        drive = with_channel(drive, name, lambda line: line * np.nan)
    channels = {
        name: each for name, each in drive.machine.channels.items() if "heading" not in name
    }
    machine = msgspec.structs.replace(drive.machine, channels=channels)
    model = fit(Drive(machine, drive.ticks, Mapping()), 0, quick=True)
    assert len(plants_of(model)) == 1
    ticks = drive.ticks.take(slice(2000))
    columns = SteeringAdvisor(machine, model, None).advise(ticks, np.full(2000, 3)).columns
    assert np.isfinite(columns["setpoints"]).mean() > 0.9


def test_on_the_simulator_it_beats_the_crew_whatever_differs(learned):
    drive, model = learned
    scenario = Scenario(drive.machine.kind, seed=42)
    served, manual = (
        trial(scenario, each, tuple(CONDITIONS), meters=100, starts=2).runs
        for each in (model, None)
    )
    for name in CONDITIONS:
        ours, theirs = (runs.filter(condition=name) for runs in (served, manual))
        most = 0.3 if name == "nominal" else 0.6
        assert ours["settled_rms_mm"].mean() < most * theirs["settled_rms_mm"].mean(), name
        assert ours["settled_largest_mm"].max() < 50, name
    assert served.filter(condition="nominal")["band_coverage"].mean() > 0.75


def test_the_guard_keeps_a_wild_controller_to_radius_offset_and_tolerance(learned):
    drive, model = learned
    wild = with_method(model, "pid", (5.0, 0.0, 0.0, 0.0))
    scenario = Scenario(drive.machine.kind, seed=43, curved=False)
    path = trial(scenario, wild, meters=60, starts=2).deviation_mm
    # The limits hold for the model; the true gain and drift add a little.
    every_4_m = path[:: round(4 / TICK_M)]
    assert np.quantile(np.abs(np.diff(every_4_m, axis=0)) / 4, 0.95) < 1.25 * 50 / 8
    assert np.abs(np.diff(every_4_m, 2, axis=0)).max() / 4**2 < 1.25 * 1000 / 500
    assert (-np.sign(path[0]) * path).max() < 55


def test_scores_compare_methods_on_the_usual_runs():
    runs = pl.DataFrame(
        {
            "method": ["served", "served", "pid", "manual"],
            "condition": ["nominal", "half_gain", "nominal", "nominal"],
            "mean_deviation_mm": [3.0, 9.0, 4.0, 30.0],
            "travel": [5.0, 50.0, 10.0, 20.0],
        }
    ).with_columns(
        machine=pl.lit("shield"), gec=3, settled_deviation_mm=1.0, settled_rms_mm=1.0,
        beyond_tolerance=0.0, band_coverage=0.9,
    )  # fmt: skip
    served = policy_scores(runs)["served"]
    assert served["below_manual"] == pytest.approx(0.9)
    assert served["below_pid"] == pytest.approx(0.25)
    assert served["travel_vs_pid"] == pytest.approx(0.5)
    assert served["half_gain_deviation_mm"] == 9


def test_ppo_learns_to_steer(gripper):
    drive, model = gripper
    machine, trained = drive.machine, train_ppo(drive.machine, model, 100_000, seed=0)
    assert len({weights.tobytes() for weights in trained.arrays["weights"]}) == len(
        plants_of(model)
    )
    idle = replace(trained, arrays={**trained.arrays, "weights": 0 * trained.arrays["weights"]})
    learned, unlearned = (close_loop(machine, each, 20, 200, 5) for each in (trained, idle))
    assert learned.deviation_mm < 0.6 * unlearned.deviation_mm


def test_the_papers_policy_keeps_to_the_efforts_it_saw(gripper):
    samples = paper.samples_of(until(gripper[0], 60), class_rows([]), length_m=8.0)
    network = paper.fit_policy(samples, steps=2000, seed=0).network
    assert network.layers[:4, 1].tolist() == [64, 64, 64, 2]
    efforts = network.predict(np.random.default_rng(0).normal(0, 1e6, (200, 4)))
    seen = samples.inputs[:, 4:]
    to_an_end = np.minimum(abs(efforts - seen.min(axis=0)), abs(efforts - seen.max(axis=0)))
    assert np.quantile(to_an_end, 0.9) < 0.01


def test_the_papers_networks_beat_no_change_where_the_efforts_matter(monkeypatch):
    monkeypatch.setattr(paper, "MEAN_BATCHES", 2)
    inputs = np.random.default_rng(0).uniform(-40, 40, (500, 6)) + 100
    outputs = (inputs[:, :4] + np.tile(inputs[:, 4:], 2)) / 2
    rows = np.where(np.arange(500) < 490, 1, 2)
    fits = paper.shuffled_r2(paper.Samples(inputs, outputs, rows), seed=0)
    assert list(fits) == [1]
    assert fits[1]["no_change"].max() < 0.4 < 0.7 < fits[1]["paper"].min()


def test_evaluate_attitude_on_field_rings(field_data, tmp_path):
    table, site = field_data / "shield-rings/zj.csv", EXAMPLES / "shield-rings-zj.toml"
    borewise("evaluate", "attitude", table, "--site", site, "--out", "out", cwd=tmp_path)
    scores = json.loads((tmp_path / "out/scores.json").read_text())
    assert scores["no_change"]["mae_mm"] == pytest.approx(2.58, abs=0.01)
    assert scores["served"]["mae_mm"] < min(2.33, scores["linear"]["mae_mm"])
    assert min(scores["served"]["effect_horizontal"], scores["served"]["effect_vertical"]) > 0
    assert scores["paper"]["r2"] > 0.8
    rows = pl.read_csv(tmp_path / "out/predictions.csv").filter(method="served")
    error = (rows["actual"] - rows["predicted"]).abs().mean()
    assert error == pytest.approx(scores["served"]["mae_mm"])


def test_a_ring_table_with_spikes_gets_advice_for_each_ring(field_data):
    machine = load_site(EXAMPLES / "shield-rings.toml").machine()
    drive = drive_of_files(machine, [field_data / "shield-rings/tsjy.csv"])
    start = int(0.7 * len(drive.ticks))
    model = fit(replace(drive, ticks=drive.ticks.take(slice(start))), 0, quick=True)
    assert np.nanmean(losses(drive, model, start)) < np.nanmean(losses(drive, None, start))
    ground = np.zeros(len(drive.ticks), np.int64)
    columns = SteeringAdvisor(machine, model, None).advise(drive.ticks, ground).columns
    assert np.isfinite(columns["setpoints"][start:]).mean() > 0.9
