import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from batch.gec import evaluation
from batch.gec.calls import actual_classes, advised, join_calls, last_mapped
from batch.gec.lesson import lesson_of
from batch.gec.measures import macro_f1
from batch.gec.rivals import paper
from batch.gec.training import fit, fit_rivals, losses
from storage.drives import drive_of_files, drive_of_rows
from storage.mapping_sheet import read_mapping
from storage.simulated_logs import simulated_drive, simulated_rows
from storage.site_file import load_site
from tests.support import EXAMPLES
from tunneling.errors import NotEnoughDataError
from tunneling.gec.advisor import GroundAdvisor
from tunneling.gec.trail import Trail
from tunneling.mapping import Basis, Entry, Mapping
from tunneling.pipeline import Outputs, Pipeline
from tunneling.simulator.scenario import Scenario


def until(drive, end):
    return replace(drive, ticks=drive.ticks.take(slice(end)))


def test_what_wins_on_recent_ground_is_served(drive_of, scaled):
    telling = drive_of()
    model = fit(until(telling, 1_100), quick=True)
    assert model.settings["method"] in ("forest", "linear", "paper")
    assert losses(telling, model, 1_100).mean() < 0.2 * losses(telling, None, 1_100).mean()

    long_runs = drive_of(np.repeat([2, 4, 3, 2, 4, 3], 5))
    mute = scaled(long_runs, 1 / (7 - actual_classes(long_runs)))
    assert fit(mute, quick=True).settings["method"] in ("cautious", "even", "mapping")


def test_training_repeats_and_sees_no_mapping_beyond_the_lag(drive_of):
    drive = until(drive_of(), 1_000)
    known = [Entry(Basis.CHAINAGE, *span[1:4]) for span in drive.mapping.spans]

    def arrays(changed_from_m):
        mapping = Mapping.of([*known, Entry(Basis.CHAINAGE, changed_from_m, 2_000, 5)])
        model = fit(replace(drive, mapping=mapping), quick=True)
        return model.settings, {name: each.tobytes() for name, each in model.arrays.items()}

    assert arrays(1_094) == arrays(1_999)
    assert arrays(1_093) != arrays(1_999)


def test_clocks_and_copies_of_the_class_are_not_learned_from(drive_of):
    drive = drive_of()
    ticks, gec = drive.ticks, actual_classes(drive)
    current = ticks.means[1] * 0.4 + ticks.means[4]
    means = np.vstack([ticks.means, ticks.distance_m * 3, gec, current])
    names = (*ticks.names, "Hour meter", "Rock class", "Motor current")
    lesson = lesson_of(replace(drive, ticks=replace(ticks, names=names, means=means, latest=means)))
    assert lesson.columns == ("Oil temperature", "Motor current")
    chosen = [lesson.names[place] for place in paper.choose_channels(lesson, seed=0)]
    assert chosen[0] not in ("speed", "rpm", "penetration", "Oil temperature")


def test_too_little_to_learn_from_gives_the_reason(drive_of, scaled):
    elsewhere = Mapping.of([Entry(Basis.CHAINAGE, 0, 50, 3)])
    for drive, reason in (
        (replace(drive_of(), mapping=Mapping()), "has no mapping"),
        (replace(drive_of(), mapping=elsewhere), r"\(1,000 to 1,144 m\) is mapped"),
        (until(drive_of(), 100), "Too little"),
        (until(drive_of(), 0), "Too little"),
        (drive_of((3, 3, 3)), "class III almost throughout"),
        (scaled(drive_of(), np.nan), "dead"),
        (scaled(drive_of(), 0), "dead"),
    ):
        with pytest.raises(NotEnoughDataError, match=reason):
            fit(drive)


def test_a_worker_says_what_evaluate_scores(tmp_path, monkeypatch):
    scenario = Scenario(kind="gripper", period_s=60, boring_share=0.8, run_m=8, mapping_lag_m=3)
    machine, rows = scenario.machine(), simulated_rows(scenario, 4_000)
    drive = drive_of_rows(machine, [rows], simulated_drive(scenario, 200).mapping)
    refits = {}

    def recorded_fit(past, seed):
        return refits.setdefault(len(past.ticks), fit(past, seed, quick=True))

    monkeypatch.setattr(evaluation, "fit", recorded_fit)
    monkeypatch.setattr(evaluation, "BLOCKS", 3)
    scores = evaluation.evaluate(drive, None, tmp_path)

    # The first model is in place from the start; the others arrive while the machine bores.
    pipeline, outputs = Pipeline(machine), Outputs()
    pipeline.set_mapping(drive.mapping)
    arrivals = np.searchsorted(rows.time_ms, drive.ticks.time_ms[list(refits)[1:]])
    for (start, end), model in zip(pairwise([0, *arrivals, None]), refits.values(), strict=True):
        pipeline.configure(machine, {"gec": model})
        outputs.extend(pipeline.feed(rows.take(slice(start, end))))
    scored = pl.read_csv(tmp_path / "predictions.csv", try_parse_dates=True)
    served = scored.filter(method="served").with_columns(pl.col("time").dt.cast_time_unit("ms"))
    both = served.join(outputs.frame("gec"), "time")
    assert len(both) == len(served) > 1_000
    assert both["predicted"].to_list() == both["gec"].to_list()
    assert not both["in_training"].any()

    assert json.loads((tmp_path / "scores.json").read_text()) == scores
    for method in ("served", "paper", "last_mapped", "served_no_new_mapping"):
        actual, called = scored.filter(method=method).select("actual", "predicted")
        assert scores[method]["accuracy"] == metrics.accuracy_score(actual, called)
        f1 = metrics.f1_score(actual, called, average="macro")
        assert scores[method]["macro_f1"] == pytest.approx(f1)
    assert scores["served"]["accuracy_gain_low"] > 0
    assert scores["paper_shuffled"]["accuracy"] > max(0.85, scores["paper"]["accuracy"])
    assert "Shuffled split" in (tmp_path / "report.html").read_text()


def test_the_cautious_method_beats_the_last_mapped_class_on_the_yinsong_drive(field_data):
    machine = load_site(EXAMPLES / "yinsong-cycles.toml").machine()
    mapping = Mapping.of(read_mapping(field_data / "yinsong/mapping.xlsx", machine))
    drive = drive_of_files(machine, [field_data / "yinsong/cycles.csv"], mapping)
    edges = np.linspace(1_480, len(drive.ticks), 7).astype(int)
    state, parts = None, []
    for first, last in pairwise(edges):
        model = fit_rivals(lesson_of(until(drive, first)), ["cautious"], 0, False)["cautious"]
        advisor = GroundAdvisor(machine, model.to_model(0.0), state)
        parts.append(advised(advisor, drive, first if state else 0, last))
        state = advisor.save()
    actual = actual_classes(drive)
    scored = 1_480 + np.flatnonzero(actual[1_480:])
    served, trivial = (
        ((gec[scored] == actual[scored]).mean(), macro_f1(gec[scored], actual[scored]))
        for gec in (join_calls(parts).gec, last_mapped(Trail(machine), drive).gec)
    )
    assert trivial == pytest.approx((0.777, 0.715), abs=0.001)
    assert served[0] > trivial[0]
    assert served[1] > trivial[1]
