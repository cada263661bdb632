"""Training jobs: from the archive to a candidate, its test, and the registry."""

import dataclasses
import functools
import hashlib
import importlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, cast

import msgspec
import numpy as np
from filelock import Timeout

from batch.promotion import choose_test_start, data_range, judge
from storage.drives import Drive, load_drive
from storage.progress import progress_bar
from storage.project import Project
from storage.registry import Registry, Trial
from tunneling.arrays import Floats
from tunneling.errors import BorewiseError, NotEnoughDataError
from tunneling.model import Model, Task
from tunneling.pipeline import turned_off
from tunneling.site import Machine, Site

_log = logging.getLogger(__name__)

#: The package under ``batch`` that trains each task. It is imported only when it is needed.
_AREAS: dict[Task, str] = {"gec": "gec", "intervals": "intervals", "policy": "steering"}


class Trainer(Protocol):
    """The ``training`` module of an area."""

    def fit(self, drive: Drive, seed: int, quick: bool) -> Model: ...

    def losses(self, drive: Drive, model: Model | None, test_from: int) -> Floats:
        """Forward from that tick, NaN where unscored. No model means the trivial rival."""


@dataclass(frozen=True)
class Outcome:
    machine: str
    task: Task
    #: ``skipped`` is for want of data or channels, and ``failed`` for a fault.
    result: Literal["promoted", "not promoted", "skipped", "failed"]
    reason: str
    version: str | None = None

    @property
    def promoted(self) -> bool:
        return self.result == "promoted"

    @property
    def failed(self) -> bool:
        return self.result == "failed"

    def __str__(self) -> str:
        version = f"{self.version} " if self.version else ""
        return f"{self.machine} {self.task}: {version}{self.result}. {self.reason}"


def train(
    project: Project, site: Site, tasks: Sequence[Task], quick: bool = False, seed: int = 0
) -> list[Outcome]:
    """Train these tasks for every machine. One that fails does not stop the others."""
    return [
        outcome
        for machine in site.machines.values()
        for outcome in train_machine(project, machine, tasks, quick, seed)
    ]


def train_machine(
    project: Project, machine: Machine, tasks: Sequence[Task], quick: bool, seed: int
) -> Iterator[Outcome]:
    drive = functools.cache(lambda: load_drive(project, machine))
    off = turned_off(machine)
    for task in tasks:
        if machine.models_from:
            yield Outcome(machine.name, task, "skipped", f"It uses {machine.models_from}'s models.")
        elif task in off:
            yield Outcome(machine.name, task, "skipped", off[task])
        else:
            yield _guarded_job(project.registry, machine.name, task, drive, quick, seed)


def _guarded_job(
    registry: Registry, name: str, task: Task, drive: Callable[[], Drive], quick: bool, seed: int
) -> Outcome:
    try:
        loaded, lock = drive(), registry.training_lock(name, task)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            _log.warning("Waiting for another job that is training %s for %s.", task, name)
            lock.acquire()
        try:
            return run_job(registry, loaded, task, quick, seed)
        finally:
            lock.release()
    except NotEnoughDataError as error:
        return Outcome(name, task, "skipped", str(error))
    except (BorewiseError, OSError) as error:
        return Outcome(name, task, "failed", str(error))
    except Exception as error:  # A fault in one model must not end the others, or the schedule.
        _log.exception("Training %s for %s failed.", task, name)
        return Outcome(name, task, "failed", f"{type(error).__name__}: {error}")


def run_job(
    registry: Registry,
    drive: Drive,
    task: Task,
    quick: bool = False,
    seed: int = 0,
) -> Outcome:
    """Train one candidate, test it on later data, and store it."""
    name, ticks = drive.machine.name, drive.ticks
    pointer = registry.pointer(name, task)
    # With the pin in it, a winner that was held back gets another trial once the pin is gone.
    fingerprint = _fingerprint(drive, task, [quick, seed, pointer.pinned])
    served, note = None, ""
    if pointer.version and registry.fault(name, task, pointer.version):
        note = f" The served {pointer.version} is missing or damaged."
    elif pointer.version:
        served = registry.load(name, task, pointer.version)
    for card in () if note else registry.cards(name):
        # A winner that no pointer knows is from a job killed in its last step.
        finished = not card.trial.promoted or card.version in pointer.history
        if card.task == task and card.trial.fingerprint == fingerprint and finished:
            return Outcome(name, task, "skipped", f"Nothing is new since {card.version}.")

    test_from = choose_test_start(task, drive, served)
    trainer = cast(Trainer, importlib.import_module(f"batch.{_AREAS[task]}.training"))
    with progress_bar(f"Training {task} for {name}", 4, "steps") as bar:
        candidate = trainer.fit(_before(drive, test_from), seed, quick)
        bar.update()

        def losses(model: Model | None) -> Floats:
            found = trainer.losses(drive, model, test_from)
            bar.update()
            return found

        promoted, reason, scores = judge(
            task, losses(candidate), losses(None), losses(served) if served else None
        )
    if not promoted and not pointer.version:
        note = " Nothing is served yet: train again on more data, or use `borewise models pin`."
    trial = Trial(
        promoted=promoted,
        reason=reason + note,
        seed=seed,
        trained_on=data_range(ticks, slice(test_from)),
        tested_on=data_range(ticks, slice(test_from, None)),
        scores=scores,
        fingerprint=fingerprint,
    )
    card = registry.add(name, task, candidate, trial)
    result: Literal["promoted", "not promoted"] = (
        "promoted" if card.trial.promoted else "not promoted"
    )
    return Outcome(name, task, result, card.trial.reason, card.version)


def _before(drive: Drive, end: int) -> Drive:
    """Views of the earlier ticks. ``Ticks.take`` would copy them: a gigabyte for a year."""
    parts = vars(drive.ticks).items()
    views: dict[str, Any] = {name: each[..., :end] for name, each in parts if name != "names"}
    return dataclasses.replace(drive, ticks=dataclasses.replace(drive.ticks, **views))


def _fingerprint(drive: Drive, task: Task, options: list[int]) -> str:
    digest = hashlib.sha256(msgspec.json.encode([drive.machine, options]))
    digest.update(np.ascontiguousarray(drive.ticks.key).data)
    if task != "intervals":
        digest.update(drive.mapping.spans.tobytes())
    return digest.hexdigest()[:16]
