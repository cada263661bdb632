from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from storage.project import Project
from storage.reports.periods import MINUTE_MS
from storage.reports.production import Production
from storage.stops import REASONS, StopReason, add_stop_reason, stop_reasons
from tunneling.errors import BorewiseError


def stops(reasons, start_min=0, end_min=300):
    """Of a log of 300 minutes with boring from 5 to 30, from 90 to 120 and from 200 to 230."""
    starts_ms = np.array([5, 90, 200]) * MINUTE_MS
    ends_ms = np.array([30, 120, 230]) * MINUTE_MS
    nothing = np.empty(0)
    log = Production(0, 300 * MINUTE_MS, True, starts_ms, ends_ms, np.ones(3), nothing, nothing)
    found = log.stops(start_min * MINUTE_MS, end_min * MINUTE_MS, reasons)
    return found["duration_min", "reason"].rows()


def entry(start_min, end_min, reason):
    return StopReason(start_min * MINUTE_MS, end_min and end_min * MINUTE_MS, reason)


def test_a_reason_without_an_end_lasts_until_the_machine_bores_again():
    assert stops([entry(30, None, "Survey")]) == [
        (5, "Short stop"),
        (60, "Survey"),
        (80, "No reason given"),
        (70, "No reason given"),
    ]


def test_a_later_entry_splits_replaces_or_withdraws_an_earlier_one():
    entered = [entry(30, None, "Survey"), entry(40, 50, "Breakdown"), entry(80, None, None)]
    assert stops(entered, 35, 90) == [
        (5, "Survey"),
        (10, "Breakdown"),
        (30, "Survey"),
        (10, "No reason given"),
    ]


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 200), st.sampled_from(REASONS))))
def test_reasons_never_change_the_time_stopped(entered):
    reasons = [
        entry(start, start + length if length else None, why) for start, length, why in entered
    ]
    assert sum(minutes for minutes, _ in stops(reasons)) == 215


def test_two_engineers_entering_at_once_lose_nothing(tmp_path):
    project = Project(tmp_path)
    entries = [entry(minute, None, "Other") for minute in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: add_stop_reason(project, "../a", each), entries))
    assert set(stop_reasons(project, "../a")) == set(entries)
    assert stop_reasons(project, "b") == []


@pytest.mark.parametrize(
    ("content", "cause"), [('{"format": 2}', "Upgrade"), ('{"form', "damaged")]
)
def test_a_newer_or_damaged_file_is_refused_and_left_alone(tmp_path, content, cause):
    path = tmp_path / "stops" / "reasons.json"
    path.parent.mkdir()
    path.write_text(content)
    with pytest.raises(BorewiseError, match=cause):
        add_stop_reason(Project(tmp_path), "a", entry(1, None, "Other"))
    assert path.read_text() == content
