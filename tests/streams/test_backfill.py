"""Imports: any order, any overlap, killed or repeated."""

import shutil
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from storage.logs.summary import Summary
from storage.project import Project
from storage.simulated_logs import log_frame, simulated_rows, write_site
from streams.backfill import Backfill
from tests.support import borewise, wait_for
from tunneling.simulator.logs import Simulation
from tunneling.simulator.scenario import Scenario, site_of

COUNT = 6000
SCENARIO = Scenario("shield", seed=3, period_s=10, boring_share=0.7, curved=False)
MACHINE = SCENARIO.machine()


@pytest.fixture(scope="module")
def rows():
    return simulated_rows(SCENARIO, COUNT)


@pytest.fixture(scope="module")
def log():
    return log_frame(Simulation(SCENARIO).rows(COUNT))


def tables(folder, names=("cycles", "track")):
    archive = Project(folder).archive
    return [archive.query(f"FROM {name} ORDER BY id").rows() for name in names]


@pytest.fixture(scope="module")
def clean(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("clean")
    Backfill(Project(folder), MACHINE).add([rows], live=False)
    assert len(tables(folder)[0]) > 10
    return folder


@settings(max_examples=8)
@given(st.lists(st.integers(1, COUNT - 1), max_size=4), st.integers(0, 500), st.randoms())
def test_any_order_and_overlap_gives_the_same_cycles(
    tmp_path_factory, rows, clean, cuts, overlap, chance
):
    folder, edges = tmp_path_factory.mktemp("project"), [0, *sorted(cuts), COUNT]
    pieces = [rows.take(slice(a, b + overlap)) for a, b in pairwise(edges)]
    chance.shuffle(pieces)
    added = sum(Backfill(Project(folder), MACHINE).add([piece], live=False) for piece in pieces)
    assert added == COUNT
    assert tables(folder) == tables(clean)


def test_an_import_recomputes_advice_except_what_was_issued_live(tmp_path, rows, demo):
    project = Project(tmp_path)
    Backfill(project, MACHINE).add([rows.take(slice(3000))], live=False)
    Backfill(project, MACHINE).add([rows.take(slice(3000, None))], live=True)
    shutil.copytree(demo / "models", tmp_path / "models")
    Backfill(Project(tmp_path), MACHINE).add([rows], live=False)
    sql = "SELECT DISTINCT live, model_version IS NULL, epoch_ms(time) >= ? FROM intervals"
    found = project.archive.query(sql, [int(rows.time_ms[3000])])
    assert sorted(found.rows()) == [(False, False, False), (True, True, True)]


def test_importing_again_after_correcting_the_site_file_replaces_the_rows(tmp_path, log):
    local = pl.from_epoch("time", "ms").dt.to_string("%Y-%m-%d %H:%M:%S")
    log.with_columns(local).write_csv(path := tmp_path / "log.csv")
    head = replace(MACHINE.channels["head_horizontal_mm"], sign=-1)
    wrong_sign = replace(MACHINE, channels=MACHINE.channels | {"head_horizontal_mm": head})
    for machine in (replace(MACHINE, time_zone="Asia/Shanghai"), wrong_sign, MACHINE):
        Backfill(Project(tmp_path / "corrected"), machine).import_logs([path], Summary())
    Backfill(Project(tmp_path / "right"), MACHINE).import_logs([path], Summary())
    names = "samples", "cycles", "track"
    assert tables(tmp_path / "corrected", names) == tables(tmp_path / "right", names)


def test_a_killed_import_and_two_at_once_end_as_one_clean_import(tmp_path, start, log, clean):
    log.write_csv(path := tmp_path / "log.csv")
    site, folder = write_site(tmp_path, site_of([SCENARIO])), tmp_path / "project"
    command = "run", path, "--site", site, "--dir", folder
    for table in ("samples", "track"):
        killed = start(*command)
        while killed.poll() is None and not any(folder.glob(f"archive/{table}/*")):
            pass
        killed.kill()
    assert [each.wait() for each in (start(*command), start(*command))] == [0, 0]
    assert tables(folder) == tables(clean)
    assert f"{COUNT:,} rows were in the archive already" in borewise(*command).stdout


def test_following_a_growing_log_resumes_after_a_kill(tmp_path, start, log, clean):
    site, folder = write_site(tmp_path, site_of([SCENARIO])), tmp_path / "project"
    (logs := tmp_path / "logs").mkdir()
    text, archive = log.write_csv().encode(), Project(folder).archive
    command = "run", logs, "--follow", "--site", site, "--dir", folder
    for share in (0.3, 0.6, 1):
        written = text[: int(share * len(text))]
        with (logs / "today.csv").open("ab") as file:
            file.write(written[file.tell() :])
        if share != 1:
            follower = start(*command).says("Following")
        lines = written.count(b"\n") - 1
        wait_for(lambda n=lines: archive.count("samples", "shield") == n, "whole lines")
        if share == 0.3:
            follower.kill()
        else:
            wait_for(lambda: not archive.notes("owed from"), "the cycles")
    assert "Worker" in borewise("status", "--dir", folder).stdout
    follower.stop()
    assert tables(folder) == tables(clean)
    live = archive.query("SELECT live FROM gec ORDER BY time")["live"]
    assert (live[0], live[-1]) == (False, True)
