import dataclasses
import json

import numpy as np
import polars as pl
import pytest

from batch.intervals import rivals
from batch.intervals.evaluation import evaluate
from storage.drives import drive_of_files
from storage.site_file import load_site
from tests.support import EXAMPLES, borewise
from tunneling.intervals.message import column
from tunneling.intervals.needs import LOADS
from tunneling.intervals.rival import interval_score
from tunneling.pipeline import Pipeline


@pytest.fixture(scope="module")
def out(shield, tmp_path_factory):
    out = tmp_path_factory.mktemp("intervals")
    evaluate(dataclasses.replace(shield, ticks=shield.ticks.take(slice(3200))), 2500, out)
    return out


def test_the_pipeline_publishes_what_evaluate_scores(shield, shield_rows, load_model, out):
    pipeline = Pipeline(shield.machine)
    pipeline.configure(shield.machine, {"intervals": load_model})
    blocks = (shield_rows.take(slice(at, at + 777)) for at in range(0, len(shield_rows), 777))
    published = pl.concat(pipeline.feed(rows).frame("intervals") for rows in blocks)
    published = published.filter(~pl.col("in_training")).head(700)
    scored = pl.read_csv(out / "predictions.csv").filter(method="served")

    for load, channel in LOADS.items():
        names = [channel, *(column(load, part) for part in ("expected", "low", "high"))]
        rows = scored.filter(quantity=load).select("actual", "predicted", "low", "high")
        np.testing.assert_array_equal(rows.to_numpy(), published.select(names).to_numpy())


def test_scores_follow_from_the_predictions(out):
    scores = json.loads((out / "scores.json").read_text())
    groups = pl.read_csv(out / "predictions.csv").partition_by("method", "quantity", as_dict=True)

    assert scores.keys() == {"paper", *rivals.METHODS} == {method for method, _ in groups}
    for (method, load), rows in groups.items():
        actual, low, high = rows.select("actual", "low", "high").to_numpy().T
        measures = scores[method]
        score = (high - low + 20 * ((low - actual).clip(0) + (actual - high).clip(0))).mean()
        assert measures[f"{load}_score"] == pytest.approx(score)
        assert measures[f"{load}_score_low"] < score < measures[f"{load}_score_high"]
        assert len(rows) == 700


def test_the_papers_tables_are_written(out):
    assert pl.read_csv(out / "torque_ensembles.csv").n_unique(["ensemble", "inputs"]) == 9
    assert pl.read_csv(out / "thrust_state_counts.csv")["states"].to_list() == [2, 3, 4, 5, 6]
    confusion = pl.read_csv(out / "torque_confusion_paper.csv").select("^called.*$").to_numpy()
    accuracy = json.loads((out / "scores.json").read_text())["paper"]["torque_state_accuracy"]
    assert confusion.trace() / confusion.sum() == pytest.approx(accuracy)
    assert "shuffled split" in (out / "report.html").read_text(encoding="utf-8")


def test_the_slurry_shield_meets_its_figures(field_data):
    machine = load_site(EXAMPLES / "slurry-shield.toml").machine()
    drive = drive_of_files(machine, sorted((field_data / "slurry-shield").glob("*.csv")))
    drive = dataclasses.replace(drive, ticks=drive.ticks.take(drive.ticks.boring))
    start = int(0.8 * len(drive.ticks))

    bands = rivals.served(drive, start)

    for load, most in (("torque", 1100), ("thrust", 650)):
        actual = drive.ticks.now(LOADS[load])[start:]
        low, high = bands[load].low[start:], bands[load].high[start:]
        assert 0.88 <= np.mean((low <= actual) & (actual <= high)) <= 0.92
        assert interval_score(actual, low, high).mean() <= most


def test_the_command_scores_a_real_ring_table_from_a_ring(field_data, tmp_path):
    files = sorted((field_data / "epb-rings").iterdir())
    command = ["evaluate", "intervals", *files, "--site", EXAMPLES / "epb-rings.toml"]

    done = borewise(*command, "--test-from", 350, "--out", tmp_path, "--dir", tmp_path / "none")

    assert "torque_coverage" in done.stdout
    assert pl.read_csv(tmp_path / "predictions.csv")["ring"][0] == 350
    assert not (tmp_path / "none").exists()
