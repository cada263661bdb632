"""Retraining and promotion, on a simulated shield's archive."""

import dataclasses
import json
import shutil

import msgspec
import numpy as np
import pytest

from batch.intervals import training as load_training
from batch.promotion import choose_test_start, judge
from batch.schedule import Schedule
from batch.training import train
from storage.drives import load_drive
from storage.live_skill import live_skill
from storage.mapping_store import add_mapping
from storage.project import Project
from storage.registry import Trial
from storage.simulated_logs import simulated_rows
from streams.backfill import Backfill
from tests.support import borewise, wait_for
from tunneling.errors import NotEnoughDataError
from tunneling.mapping import Basis, Entry, Mapping
from tunneling.simulator.scenario import Scenario, site_of
from tunneling.tables import to_frame

SCENARIO = Scenario(kind="shield", period_s=10, boring_share=0.8, run_m=8)
SITE = site_of([SCENARIO])
MACHINE = SITE.machine()


def add_rows(project, start, end):
    rows = simulated_rows(SCENARIO, end).take(slice(start, None))
    Backfill(project, MACHINE).add([rows], live=False)


def train_loads(project, site=SITE):
    (outcome,) = train(project, site, ["intervals"], quick=True)
    return outcome


def spoil(monkeypatch, change):
    """Make training change its model's torque correction."""
    fit = load_training.fit

    def spoiled(*arguments):
        model = fit(*arguments)
        model.arrays["torque.correction.base"] += change
        return model

    monkeypatch.setattr(load_training, "fit", spoiled)


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("untrained"))
    project.remember(SITE)
    add_rows(project, 0, 2500)
    return project


@pytest.fixture
def project(untrained, tmp_path):
    return Project(shutil.copytree(untrained.folder, tmp_path / "project"))


def test_the_first_model_is_tested_on_later_data_and_served(project):
    assert train_loads(project).promoted

    (card,) = project.registry.cards("shield")
    trial = card.trial
    assert card.trained_until == trial.trained_on.end_time.timestamp() * 1000
    assert trial.trained_on.end_time < trial.tested_on.start_time
    assert trial.tested_on.ticks == pytest.approx(trial.trained_on.ticks / 4, rel=0.02)
    assert trial.scores["candidate"] < trial.scores["rival"]
    assert "Nothing is new since v0001" in str(train_loads(project))


@pytest.mark.parametrize(
    ("change", "reason"),
    [(3, "does not beat the served model"), (np.nan, "no usable answer")],
)
def test_a_worse_candidate_is_not_promoted(project, monkeypatch, change, reason):
    train_loads(project)
    add_rows(project, 2500, 4000)
    spoil(monkeypatch, change)

    outcome = train_loads(project)

    assert outcome.result == "not promoted" and reason in outcome.reason
    assert project.registry.served("shield") == {"intervals": "v0001"}


def test_a_better_candidate_wins_on_data_that_neither_has_seen(project, monkeypatch):
    with monkeypatch.context() as patch:
        spoil(patch, 2)
        assert train_loads(project).promoted
    add_rows(project, 2500, 3000)

    assert train_loads(project).promoted

    first, second = (card.trial for card in project.registry.cards("shield"))
    assert first.trained_on.end_time < second.trained_on.end_time < second.tested_on.start_time
    assert second.scores["candidate"] < second.scores["served"]


def test_the_rival_must_be_beaten_and_silence_or_a_tie_is_no_win():
    rival, half = np.array([1.0, 1, 9, np.nan]), np.array([0.5, 0.5, 4, 0])
    assert judge("gec", half, rival, None)[0]
    assert judge("gec", half, rival, np.full(4, np.nan))[0]
    assert not judge("gec", 1.1 * rival, rival, 2 * rival)[0]
    assert not judge("gec", half, rival, half)[0]
    assert not judge("gec", np.array([1.5, 1.5, np.nan, 0]), rival, None)[0]


def test_ground_is_tested_on_mapped_ticks_that_hold_a_change_of_class(untrained):
    drive = load_drive(untrained, MACHINE)
    chainage = drive.ticks.chainage_m
    start, turn, end = np.nanquantile(chainage, [0, 0.45, 0.7])
    entries = [Entry(Basis.CHAINAGE, start, turn, 3), Entry(Basis.CHAINAGE, turn, end, 4)]
    mapped = dataclasses.replace(drive, mapping=Mapping.of(entries))

    assert start < chainage[choose_test_start("gec", mapped, None)] < turn
    with pytest.raises(NotEnoughDataError, match="borewise mapping"):
        choose_test_start("gec", drive, None)


def test_a_damaged_served_model_is_replaced(project):
    train_loads(project)
    next(project.folder.rglob("v0001.safetensors")).write_bytes(b"")
    outcome = train_loads(project)
    assert outcome.promoted and "v0001 is missing or damaged" in outcome.reason


def test_one_failure_stops_nothing_else(project, monkeypatch):
    machines = {
        "empty": msgspec.structs.replace(MACHINE, name="empty"),
        "twin": msgspec.structs.replace(MACHINE, name="twin", models_from="shield"),
        "shield": MACHINE,
    }
    monkeypatch.setattr(load_training, "fit", lambda *arguments: 1 / 0)

    site = msgspec.structs.replace(SITE, machines=machines)
    outcomes = train(project, site, ["intervals", "gec"], quick=True)

    assert [each.result for each in outcomes] == [*["skipped"] * 4, "failed", "skipped"]
    assert "no rows" in outcomes[0].reason and "uses shield's models" in outcomes[2].reason
    assert project.registry.machines() == []


def test_live_skill_counts_only_unseen_rows_and_drift_brings_training_forward(project):
    assert live_skill(project.archive, MACHINE) == []
    train_loads(project)
    add_rows(project, 2500, 3500)
    schedule = Schedule(project, ["gec", "intervals"], every_s=6 * 3600)
    unseen = "SELECT count(*) FROM intervals WHERE status = 'ok' AND NOT in_training"

    skills = live_skill(project.archive, MACHINE)

    assert [skill.ticks for skill in skills] == [project.archive.query(unseen).item()] * 2
    assert all(skill.beats_rival and skill.coverage > 0.8 for skill in skills)
    assert schedule.due(MACHINE, 0) == ["gec", "intervals"]
    assert schedule.due(MACHINE, 3600) == []

    good = project.registry.load("shield", "intervals", "v0001")
    bad = dataclasses.replace(
        good,
        settings=good.settings | {"id": "bad"},
        arrays=good.arrays | {"torque.correction.base": np.array([30.0])},
    )
    project.registry.add("shield", "intervals", bad, Trial(promoted=True, reason=""))
    add_rows(project, 3500, 4500)
    assert schedule.due(MACHINE, 4000) == ["intervals"]
    assert schedule.due(MACHINE, 4600) == []
    assert schedule.due(MACHINE, 6 * 3600) == ["gec", "intervals"]


def test_live_ground_skill_is_scored_on_the_mapping_as_it_now_stands(tmp_path):
    archive, places = Project(tmp_path).archive, np.arange(200)
    advice = {
        "key": places,
        "machine": "shield",
        "time": places * 10_000,
        "chainage_m": places + 0.5,
        "model_version": "v0001",
        "status": "ok",
        "in_training": places < 50,
        "gec": np.where(places < 110, 3, 4),
        "mapped_class": "III",
    }
    archive.add("gec", to_frame("gec", [advice]))
    add_mapping(
        archive, MACHINE, [Entry(Basis.CHAINAGE, 0, 100, 3), Entry(Basis.CHAINAGE, 100, 150, 4)]
    )

    (skill,) = live_skill(archive, MACHINE)

    assert (skill.ticks, skill.served, skill.rival) == (100, 0.9, 0.5)


def test_two_trainers_at_once_make_one_version_and_the_schedule_stops_cleanly(project, start):
    arguments = ["train", "intervals", "--quick", "--dir", project.folder]
    with project.registry.training_lock("shield", "intervals"):
        once, scheduled = start(*arguments), start(*arguments, "--every", "6h")
        for each in (once, scheduled):
            wait_for(lambda each=each: "Waiting for another job" in each.output, "the lock")

    assert once.wait(120) == 0
    wait_for(lambda: "shield intervals:" in scheduled.output, "the scheduled job")
    scheduled.terminate()

    assert scheduled.wait(30) == 0
    assert "Nothing is new since v0001" in once.output + scheduled.output
    assert [card.version for card in project.registry.cards("shield")] == ["v0001"]


def test_the_models_command(project):
    def models(*arguments, fails=False):
        done = borewise("models", *arguments, "--dir", project.folder, fails=fails)
        return done.stdout + done.stderr

    train_loads(project)
    model = project.registry.load("shield", "intervals", "v0001")
    project.registry.add("shield", "intervals", model, Trial(promoted=True, reason=""))

    assert "now serves intervals v0001" in models("rollback", "intervals")
    assert "v0001: served, pinned" in models()
    assert json.loads(models("show", "intervals", "v0001"))["trial"]["scores"]["rival"] > 0
    assert "v0009 of shield is missing" in models("pin", "intervals", "v0009", fails=True)
    models("pin", "intervals", "v0002")
    models("unpin", "intervals")
    pointer = project.registry.pointer("shield", "intervals")
    assert (pointer.version, pointer.pinned) == ("v0002", False)
