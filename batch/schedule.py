"""Retraining on a schedule, and sooner when live scores drift."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence

from batch.training import Outcome, train_machine
from storage.live_skill import live_skill
from storage.project import Project
from tunneling.errors import BorewiseError
from tunneling.model import Task
from tunneling.site import Machine, Site

_log = logging.getLogger(__name__)

_CHECK_EVERY_S = 600.0
# Drift that retraining does not cure must not keep the computer busy.
_DRIFT_PAUSE_S = 3600.0


class Schedule:
    """Says which jobs are due. Times are seconds on any steady clock."""

    def __init__(self, project: Project, tasks: Sequence[Task], every_s: float) -> None:
        self._project, self._tasks, self._every_s = project, tasks, every_s
        self._ran_s: dict[tuple[str, Task], float] = {}

    def due(self, machine: Machine, now_s: float) -> list[Task]:
        waited = {
            task: now_s - self._ran_s.get((machine.name, task), -float("inf"))
            for task in self._tasks
        }
        due = {task for task in self._tasks if waited[task] >= self._every_s}
        if rested := {task for task in self._tasks if waited[task] >= _DRIFT_PAUSE_S} - due:
            for skill in live_skill(self._project.archive, machine):
                if skill.drifted and skill.task in rested:
                    _log.warning("%s: the live %s score has drifted.", machine.name, skill.quantity)
                    due.add(skill.task)
        self._ran_s |= {(machine.name, task): now_s for task in due}
        return [task for task in self._tasks if task in due]


def keep_training(
    project: Project,
    read_site: Callable[[], Site],
    tasks: Sequence[Task],
    every_s: float,
    quick: bool,
    seed: int,
) -> Iterator[Outcome]:
    """Never ends. The site is read anew each round, so that edits to it count."""
    schedule = Schedule(project, tasks, every_s)
    while True:
        machines: list[Machine] = []
        try:
            machines += read_site().machines.values()
        except (BorewiseError, OSError) as error:
            _log.error("%s", error)
        for machine in machines:
            try:
                due = schedule.due(machine, time.monotonic())
            except (BorewiseError, OSError) as error:
                _log.error("%s: %s", machine.name, error)
            else:
                yield from train_machine(project, machine, due, quick, seed)
        time.sleep(min(every_s, _CHECK_EVERY_S))
