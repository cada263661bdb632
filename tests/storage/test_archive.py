import sqlite3
import threading
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from storage.archive import Archive
from storage.compaction import compact, remove_leftovers
from storage.samples import read_samples, samples_frame
from tunneling.errors import BorewiseError
from tunneling.rows import Rows
from tunneling.tables import SCHEMAS, to_frame


def samples(seconds, machine="m", column="thrust_kn"):
    seconds = np.array(seconds, np.int64)
    return samples_frame([(machine, Rows(seconds * 1000, seconds, (column,), 1.0 * seconds[None]))])


def cycle(advance_mm, provisional):
    one = np.ones(1, np.int64)
    columns = {"advance_mm": one * advance_mm, "provisional": np.array([provisional])}
    return to_frame("cycles", [{"key": one, "time": one, "machine": "m"} | columns])


@given(st.lists(st.tuples(st.sampled_from("ab"), st.lists(st.integers(0, 40))), max_size=16))
def test_any_overlapping_writes_hold_each_row_once_and_read_back_in_order(tmp_path_factory, writes):
    archive = Archive(tmp_path_factory.mktemp("archive"))
    for machine, seconds in writes:
        archive.add("samples", samples(seconds, machine))
        compact(archive, grace_s=0)
    for machine in "ab":
        expected = sorted({second for name, some in writes if name == machine for second in some})
        assert [i for frame in read_samples(archive, machine) for i in frame["id"]] == expected
        found = archive.query("SELECT id FROM samples ORDER BY id", machine=machine, start_ms=5000)
        assert found["id"].to_list() == [second for second in expected if second >= 5]
        start_ms = archive.start_of_newest("samples", machine, 3)
        found = archive.query("SELECT id FROM samples ORDER BY id", (), machine, start_ms)
        assert found["id"].to_list()[-3:] == expected[-3:]
        assert (start_ms is None) == (len(expected) < 3)


def test_readers_see_every_row_once_while_two_writers_add_and_compact(tmp_path):
    archive = Archive(tmp_path)

    def write():
        for second in range(100):
            archive.add("samples", samples([second]))
            compact(archive)

    writers = [threading.Thread(target=write) for _ in range(2)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        ids = archive.query("SELECT id FROM samples ORDER BY id")["id"].to_list()
        assert ids == list(range(len(ids)))
    compact(archive, grace_s=0)
    assert archive.spans("samples")["m"] == (0, 99_000, 100)
    assert len(list(tmp_path.glob("samples/*"))) < 12


def test_a_closed_cycle_replaces_a_provisional_one_and_never_the_reverse(tmp_path):
    archive, seen = Archive(tmp_path), []
    for revision in (cycle(100, True), cycle(200, True), cycle(300, False), cycle(100, True)):
        with archive.writing() as writer:
            writer.add_cycles(revision)
        seen.append(archive.query("SELECT advance_mm FROM cycles").item())
    assert seen == [100, 200, 300, 300]


def test_a_failed_write_leaves_no_trace(tmp_path):
    archive = Archive(tmp_path)
    with pytest.raises(ZeroDivisionError), archive.writing() as writer:
        writer.add("samples", samples([1]))
        raise ZeroDivisionError
    assert not archive.spans("samples")
    assert not list(tmp_path.glob("samples/*"))


def test_leftovers_of_a_killed_writer_are_cleared_and_whole_files_kept(tmp_path):
    archive = Archive(tmp_path)
    archive.add("samples", samples([1]))
    (tmp_path / "samples/.half.tmp").write_bytes(b"PAR1")
    samples([2]).write_parquet(tmp_path / "samples/whole.parquet")
    remove_leftovers(archive)
    assert len(list(tmp_path.glob("samples/*"))) == 1
    assert pl.read_parquet(next(tmp_path.glob("unlisted/samples/*")))["id"].item() == 2


def test_names_stay_text_and_columns_may_come_and_go(tmp_path):
    archive, machine = Archive(tmp_path / "a[1]*'x=1"), "'; DROP VIEW samples; --/../"
    archive.add("samples", samples([1], machine, 'odd "tag"'))
    archive.add("samples", samples([2], "other"))
    found = archive.query('SELECT "odd ""tag""", thrust_kn, rpm FROM samples', machine=machine)
    assert found.rows() == [(1.0, None, None)]


def test_an_empty_archive_has_every_table_and_creates_nothing(tmp_path):
    archive = Archive(tmp_path / "none")
    for table, schema in SCHEMAS.items():
        assert archive.query(f"FROM {table}").columns == list(schema)
    assert archive.query("SELECT count(*) FROM rings").item() == 0
    assert not archive.folder.exists()


def test_a_newer_format_or_a_lost_catalog_is_refused(tmp_path):
    archive = Archive(tmp_path)
    archive.add("samples", samples([1]))
    with closing(sqlite3.connect(tmp_path / "catalog.sqlite")) as catalog:
        catalog.execute("PRAGMA user_version = 2")
    with pytest.raises(BorewiseError, match="Upgrade"):
        archive.query("FROM samples")
    (tmp_path / "catalog.sqlite").unlink()
    with pytest.raises(BorewiseError, match="missing"):
        archive.add("samples", samples([1]))
