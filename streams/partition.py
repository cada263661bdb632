"""The machines of one frame partition. Their state is a function of the frames up to an offset."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, starmap

import numpy as np

from storage.project import Project
from streams import checkpoints, metrics
from streams.archiver import Unarchived, feed_of
from streams.frames import Frame, Part, Rejection
from tunneling.advice import Columns
from tunneling.arrays import State
from tunneling.errors import BorewiseError
from tunneling.mapping import Mapping
from tunneling.model import Model, Task
from tunneling.pipeline import Pipeline

log = logging.getLogger("borewise")

#: A machine is silent, and its open cycle is given out, after at least this long without a row.
_LEAST_SILENCE_S = 3.0


@dataclass
class _Member:
    #: The last frame that its state has taken in.
    offset: int = -1
    #: A checkpoint, until the settings and models to go with it are loaded.
    state: State | None = None
    pipeline: Pipeline | None = None
    settings: str = ""
    models: dict[Task, str] = field(default_factory=dict)
    checkpointed: bool = True
    #: The frame at which it waits, what that frame asks for, and why it cannot have it.
    paused: tuple[int, Part, str] | None = None
    moved_at: float = 0.0
    heard_at: float = field(default_factory=time.time)
    #: When it will count as silent; None once that has been acted on.
    silent_at: float | None = None


class Partition:
    def __init__(self, project: Project, records: dict[bytes, bytes]) -> None:
        """Start from checkpoint records. What they lack is rebuilt from ``next_offset`` on."""
        self._project = project
        self._members = {
            name: _Member(offset, state, None, settings, models, silent_at=0.0)
            for name, (offset, state, settings, models) in checkpoints.machines_in(records).items()
        }
        header = checkpoints.unseal(records.get(checkpoints.HEADER_KEY))
        if records and not header:
            log.warning("A checkpoint is damaged or unfinished. Rebuilding it from the frames.")
        self.next_offset: int
        self.next_offset, offsets = header or (0, {})
        for name, offset in offsets.items():
            if (reached := self._members.setdefault(name, _Member()).offset) < offset:
                log.warning("The checkpoint of %r is damaged. Rebuilding it from the frames.", name)
                self.next_offset = min(self.next_offset, reached + 1)
        self._checkpointed_to = self.next_offset

    @property
    def paused(self) -> dict[str, str]:
        return {name: member.paused[2] for name, member in self._members.items() if member.paused}

    def take(self, offset: int, frame: Frame, into: Unarchived) -> None:
        self.next_offset = offset + 1
        if frame.rejected:
            into.outputs.blocks["rejected"].append(rejected_columns(frame.rejected))
        for part in frame.parts:
            if (member := self._members.get(part.machine)) is None:
                member = self._members[part.machine] = _Member()
            if offset <= member.offset:
                continue
            into.add_samples(part.machine, part.rows)
            if member.paused:
                continue
            try:
                pipeline = self._configure(member, part.machine, part.settings, part.models)
            except BorewiseError as error:
                member.paused = offset, part, f"{part.machine} is paused: {error}"
                _raise_alarm(part, "machine_paused", member.paused[2], into)
                continue
            member.offset, member.checkpointed = offset, False
            try:
                self._feed(member, pipeline, part, into)
            except Exception as error:
                # A fault with one machine's rows must not stop the others on its partition.
                log.exception("The pipeline of %r failed", part.machine)
                member.pipeline = member.state = None
                message = f"{part.machine} starts afresh after an internal error: {error!r}"
                _raise_alarm(part, "pipeline_restarted", message, into)

    def _feed(self, member: _Member, pipeline: Pipeline, part: Part, into: Unarchived) -> None:
        if part.mapping is not None:
            pipeline.set_mapping(Mapping.load(part.mapping))
        tracker, now = pipeline.tracker, time.time()
        passed_over = tracker.passed_over
        into.outputs.extend(pipeline.feed(part.rows))
        if passed_over := tracker.passed_over - passed_over:
            metrics.LATE_ROWS.inc(passed_over)
        if passed_over < len(part.rows):
            member.moved_at = now
        into.feeds[part.machine] = feed_of(tracker, member.moved_at)
        usual_s = min(tracker.period_s, now - member.heard_at)
        member.heard_at, member.silent_at = now, now + max(_LEAST_SILENCE_S, 2 * usual_s)

    def _configure(
        self, member: _Member, name: str, settings: str, versions: dict[Task, str]
    ) -> Pipeline:
        if member.pipeline and (settings, versions) == (member.settings, member.models):
            return member.pipeline
        machine = self._project.stored_machine(settings)
        owner, registry = machine.models_from or name, self._project.registry
        models: dict[Task, Model] = {}
        for task, version in versions.items():
            try:
                models[task] = registry.load(owner, task, version)
            except BorewiseError as error:
                if registry.served(owner).get(task) == version:
                    raise
                log.error("%r goes on without a model that is no longer served: %s", name, error)
        pipeline = member.pipeline or Pipeline(machine, member.state, live=True)
        pipeline.configure(machine, models)
        member.pipeline, member.state = pipeline, None
        member.settings, member.models = settings, versions
        metrics.show_models(name, {task: model.version for task, model in models.items()})
        return pipeline

    def resume_paused(self) -> None:
        """Set ``next_offset`` back to where a paused machine waits, if it can now go on."""
        for name, member in self._members.items():
            if member.paused:
                offset, part, _ = member.paused
                try:
                    self._configure(member, name, part.settings, part.models)
                except BorewiseError:
                    continue
                log.info("%r resumes", name)
                member.paused, self.next_offset = None, min(self.next_offset, offset)

    def give_out_silent(self, into: Unarchived) -> None:
        now = time.time()
        for name, member in self._members.items():
            if member.silent_at is not None and now >= member.silent_at and not member.paused:
                member.silent_at = None
                if member.pipeline:
                    into.outputs.extend(member.pipeline.pause())
                elif member.state:
                    try:
                        machine = self._project.stored_machine(member.settings)
                    except BorewiseError as error:
                        log.error("The open cycle of %r cannot be given out: %s", name, error)
                    else:
                        into.outputs.extend(Pipeline(machine, member.state).pause())

    def checkpoint(self) -> Iterator[tuple[bytes, bytes]]:
        """Records for what has changed. Frames may be taken while they are being made.

        The header is fixed now and given last, so it never runs ahead of the rest.
        """
        changed = {name: each for name, each in self._members.items() if not each.checkpointed}
        waits = (member.paused[0] for member in self._members.values() if member.paused)
        resume_from = min((self.next_offset, *waits))
        if not changed and resume_from == self._checkpointed_to:
            return iter(())
        self._checkpointed_to = resume_from
        offsets = {name: member.offset for name, member in self._members.items()}
        header = checkpoints.HEADER_KEY, checkpoints.seal((resume_from, offsets))
        return chain(starmap(_record_of, changed.items()), [header])


def _record_of(name: str, member: _Member) -> tuple[bytes, bytes]:
    member.checkpointed = True
    state = member.pipeline and member.pipeline.save()
    content = (member.offset, state, member.settings, member.models)
    return checkpoints.machine_key(name), checkpoints.seal(content)


def rejected_columns(rejected: list[Rejection]) -> Columns:
    columns: Columns = dict(
        zip(Rejection._fields, map(list, zip(*rejected, strict=True)), strict=True)
    )
    return columns | {"key": np.zeros(len(rejected), np.int64), "time": np.array(columns["time"])}


def _raise_alarm(part: Part, kind: str, message: str, into: Unarchived) -> None:
    log.error(message)
    time_ms = part.rows.time_ms[:1]
    into.outputs.blocks["alerts"].append(
        {
            "key": time_ms,
            "time": time_ms,
            "machine": part.machine,
            "live": np.ones(1, bool),
            "kind": kind,
            "severity": "critical",
            "message": message,
        }
    )
