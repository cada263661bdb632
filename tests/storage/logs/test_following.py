"""A folder that a logger is still writing to."""

import json
import os
import time
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from storage.logs import limits
from storage.logs.following import Follower
from tests.log_files import HEADER, MACHINE, as_text, imported, log, machine, write
from tunneling.errors import BorewiseError
from tunneling.site import Source


def _ids(follower):
    return [each for _, converted in follower.poll() for each in converted.rows.id.tolist()]


def _restarted(follower, folder):
    return Follower([folder], MACHINE, json.loads(json.dumps(follower.positions)))


def _append(path, data):
    with path.open("ab") as stream:
        stream.write(data)


@pytest.fixture
def expected(tmp_path_factory):
    return imported(write(tmp_path_factory.mktemp("whole") / "log.csv", log()))[0].id.tolist()


@settings(max_examples=12)
@given(
    cuts=st.lists(st.floats(0, 1), min_size=2, max_size=6),
    encoding=st.sampled_from(["utf-8-sig", "utf-16", "gb18030"]),
)
def test_any_writes_and_restarts_give_the_ids_of_an_import(tmp_path_factory, cuts, encoding):
    folder = tmp_path_factory.mktemp("live")
    hour = log(6, datetime(2024, 10, 27, 2), 600)
    rows = [row for row in hour + hour for _ in range(3)]
    data = as_text([HEADER, *rows]).replace("\n", "\r\n").encode(encoding)
    follower, ids, start = Follower([folder], MACHINE, {}), [], 0
    for end in [*sorted(int(cut * len(data)) for cut in cuts), len(data)]:
        _append(folder / "log.csv", data[start:end])
        ids += _ids(follower)
        follower, start = _restarted(follower, folder), end
    assert ids == imported(folder)[0].id.tolist()
    assert len(set(ids)) == 36


def test_a_rotated_file_is_read_to_its_end_and_no_further(tmp_path, expected):
    follower = Follower([tmp_path], MACHINE, {})
    write(tmp_path / "log.csv", log()[:10])
    assert _ids(follower) == expected[:10]
    _append(tmp_path / "log.csv", as_text(log()[10:20]).encode())
    (tmp_path / "log.csv").rename(tmp_path / "log.csv.1")
    write(tmp_path / "log.csv", log()[20:])
    assert _ids(follower) == expected[10:]
    assert _ids(follower) == []


@pytest.mark.parametrize("count", [5, 30])
def test_a_file_that_is_emptied_and_filled_again(tmp_path, expected, count):
    follower = Follower([write(tmp_path / "log.csv", log()[:10])], MACHINE, {})
    assert _ids(follower) == expected[:10]
    write(tmp_path / "log.csv", log()[10 : 10 + count])
    assert _ids(follower) == expected[10 : 10 + count]


def test_a_last_line_without_an_end_waits_until_the_file_is_still(tmp_path, expected):
    path = tmp_path / "log.csv"
    path.write_text(as_text([HEADER, *log()]).rstrip(), encoding="utf-8")
    follower = Follower([tmp_path], MACHINE, {})
    assert _ids(follower) == expected[:-1]
    os.utime(path, (time.time() - 4000,) * 2)
    assert _ids(follower) == expected[-1:]
    assert _ids(follower) == []


def test_a_workbook_that_is_copied_slowly_and_then_grows(tmp_path, expected):
    path, frame = tmp_path / "log.xlsx", pl.DataFrame(log(), HEADER, orient="row")
    frame[:25].write_excel(path)
    data = path.read_bytes()
    path.write_bytes(data[:2000])
    follower = Follower([tmp_path], MACHINE, {})
    assert _ids(follower) == []
    _append(path, data[2000:])
    assert _ids(follower) == expected[:25]
    frame.write_excel(path)
    assert _ids(_restarted(follower, tmp_path)) == expected[25:]


def test_positions_never_run_ahead_of_the_rows(tmp_path, expected, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CELLS", 90)
    follower = Follower([write(tmp_path / "log.csv", log())], MACHINE, {})
    pairs = follower.poll()
    seen = [each for _ in range(2) for each in next(pairs)[1].rows.id.tolist()]
    rest = _ids(_restarted(follower, tmp_path))
    assert sorted({*seen, *rest}) == sorted(expected)
    assert len(rest) < len(expected)


def test_a_bad_file_is_reported_and_the_feed_goes_on(tmp_path, expected, caplog):
    follower = Follower([tmp_path], MACHINE, {})
    write(tmp_path / "a.csv", log()[:10])
    assert _ids(follower) == expected[:10]
    write(tmp_path / "b.csv", [row[1:] for row in log()], HEADER[1:])
    write(tmp_path / "c.csv", log()[10:])
    assert _ids(follower) == expected[10:]
    assert _ids(follower) == []
    assert caplog.text.count("no time column") == 1


def test_a_site_file_that_does_not_fit_stops_the_start(tmp_path):
    write(tmp_path / "log.csv", log())
    wrong = machine(channels={**MACHINE.channels, "thrust_kn": Source(column="Thrust", unit="MN")})
    with pytest.raises(BorewiseError, match="thrust_kn"):
        _ids(Follower([tmp_path], wrong, {}))
