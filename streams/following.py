"""The loop behind ``--follow``: hand on what a logger adds, then remember how far that got."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from storage.convert import Converted
from storage.logs.following import Follower
from storage.logs.summary import Summary
from storage.project import Project
from tunneling.site import Machine

_POLL_EVERY_S = 0.5


def until_stopped() -> threading.Event:
    """An event that Ctrl-C and SIGTERM set."""
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def follow_logs(
    project: Project,
    machine: Machine,
    paths: Sequence[Path],
    destination: str,
    deliver: Callable[[Iterator[Converted], bool], object],
) -> Summary:
    """``deliver`` makes new blocks safe. It is told whether they were written just now."""
    kind = f"followed to {destination}"
    stored = project.archive.notes(kind).get(machine.name, b"{}")
    follower = Follower(paths, machine, msgspec.json.decode(stored))
    stopping, caught_up = until_stopped(), False

    def blocks() -> Iterator[Converted]:
        for _, converted in follower.poll():
            if len(converted.rows):
                yield converted
            if stopping.is_set():
                return

    while not stopping.is_set():
        deliver(blocks(), caught_up)
        caught_up = True
        if (positions := msgspec.json.encode(follower.positions)) != stored:
            with project.archive.writing() as writer:
                writer.note(kind, machine.name, stored := positions)
        time.sleep(_POLL_EVERY_S)
    return follower.summary
