import time

import msgspec
import pytest

from storage.health import Feed, Heartbeat, Pulse, machine_health
from storage.project import Project
from tunneling.site import Machine, Site


@pytest.mark.parametrize(
    ("row_age_s", "phase", "period_s", "beat_age_s", "trouble", "state"),
    [
        (1, "steady", 1, 1, None, "boring"),
        (1, "idle", 1, 1, None, "machine stopped"),
        (100, "steady", 1, 1, None, "feed lost"),
        (100, "steady", 60, 1, None, "boring"),
        (100, "steady", 1, 100, None, "worker stuck"),
        (100, "steady", 1, 1, "The disk is full.", "worker stuck"),
        (1, "steady", 1, None, None, "no worker"),
        (None, None, 1, 1, None, "no data"),
    ],
)
def test_each_cause_of_silence_has_its_own_state(
    tmp_path, row_age_s, phase, period_s, beat_age_s, trouble, state
):
    project, now = Project(tmp_path), time.time()
    project.remember(Site(name="s", machines={"m": Machine(name="m", kind="gripper")}))
    if phase:
        with project.archive.writing() as writer:
            writer.note("feed", "m", msgspec.json.encode(Feed(now - row_age_s, 0, phase, period_s)))
    if beat_age_s:
        Pulse(project).beat(Heartbeat(now - beat_age_s, trouble))
    assert [health.state for health in machine_health(project)] == [state]
