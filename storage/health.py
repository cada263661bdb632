"""Whether a quiet screen means a stopped machine, a lost feed or a stuck worker."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, TypeAlias

import msgspec

from storage.project import Project

State: TypeAlias = Literal[
    "boring", "machine stopped", "feed lost", "worker stuck", "no worker", "no data"
]

#: A worker beats every second. Silent for this long, it is stuck or was killed.
HEARTBEAT_PATIENCE_S = 15.0
#: A feed is lost after this long without a row, or after three of its own periods if longer.
_FEED_PATIENCE_S = 15.0
#: The heartbeat of a killed worker is forgotten after this long, if another has taken over.
_FORGET_S = 3600.0


class Feed(msgspec.Struct):
    """The newest that the archive has of a machine. Stored with the rows, as a note."""

    #: Wall-clock seconds since 1970 at which a row last moved the machine's clock.
    received_at: float
    last_row_ms: int | None
    phase: str
    period_s: float = 0.0
    #: When rows last came at all, even if late.
    heard_at: float = 0.0


class Heartbeat(msgspec.Struct):
    at: float
    #: Why the whole worker makes no progress.
    trouble: str | None = None
    #: Why single machines are paused.
    paused: dict[str, str] = {}
    #: Records and frames that wait in Kafka.
    lag: int = 0


class MachineHealth(msgspec.Struct, frozen=True):
    name: str
    state: State
    detail: str
    phase: str | None = None
    last_row_ms: int | None = None
    #: Wall-clock seconds since that row arrived.
    age_s: float | None = None


class Pulse:
    """The heartbeat file of one process that feeds the archive."""

    def __init__(self, project: Project) -> None:
        self.path = project.folder / "workers" / f"{socket.gethostname()}-{os.getpid()}.json"

    def beat(self, heartbeat: Heartbeat) -> None:
        # On a full disk the file goes stale, which says the same.
        with suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            next_path = self.path.with_suffix(".next")
            next_path.write_bytes(msgspec.json.encode(heartbeat))
            next_path.replace(self.path)


@contextmanager
def pulse(project: Project) -> Iterator[Pulse]:
    """Only a clean stop removes the heartbeat, so that a crash shows."""
    for path, heartbeat in heartbeats(project).items():
        if time.time() - heartbeat.at > _FORGET_S:
            path.unlink(missing_ok=True)
    mine = Pulse(project)
    yield mine
    for path, heartbeat in heartbeats(project).items():
        if path == mine.path or time.time() - heartbeat.at > HEARTBEAT_PATIENCE_S:
            path.unlink(missing_ok=True)


@contextmanager
def beating(project: Project) -> Iterator[None]:
    """A heartbeat from a thread of its own, for a process that feeds the archive without Kafka."""
    done = threading.Event()
    with pulse(project) as heart:

        def keep_beating() -> None:
            heart.beat(Heartbeat(time.time()))
            while not done.wait(1.0):
                heart.beat(Heartbeat(time.time()))

        thread = threading.Thread(target=keep_beating, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def heartbeats(project: Project) -> dict[Path, Heartbeat]:
    found = {}
    for path in (project.folder / "workers").glob("*.json"):
        with suppress(OSError, msgspec.DecodeError):
            found[path] = msgspec.json.decode(path.read_bytes(), type=Heartbeat)
    return found


def worker_trouble(beats: list[Heartbeat], now: float) -> tuple[State, str] | None:
    """What is wrong with the workers as a whole."""
    alive = [beat for beat in beats if now - beat.at <= HEARTBEAT_PATIENCE_S]
    if not beats:
        return "no worker", "No worker is running; this is recorded data."
    if not alive:
        silent_s = now - max(beat.at for beat in beats)
        return "worker stuck", f"No worker has given a sign of life for {silent_s:.0f} s."
    return next((("worker stuck", beat.trouble) for beat in alive if beat.trouble), None)


def machine_health(project: Project) -> list[MachineHealth]:
    now, feeds = time.time(), project.archive.notes("feed")
    beats = list(heartbeats(project).values())
    trouble = worker_trouble(beats, now)
    paused = {
        name: reason
        for beat in beats
        if now - beat.at <= HEARTBEAT_PATIENCE_S
        for name, reason in beat.paused.items()
    }
    health = []
    for name in project.site().machines:
        feed = msgspec.json.decode(feeds[name], type=Feed) if name in feeds else None
        state, detail = _judge(feed, paused.get(name), trouble, now)
        newest = (feed.phase, feed.last_row_ms, now - feed.received_at) if feed else ()
        health.append(MachineHealth(name, state, detail, *newest))
    return health


def _judge(
    feed: Feed | None, paused: str | None, trouble: tuple[State, str] | None, now: float
) -> tuple[State, str]:
    if paused:
        return "worker stuck", paused
    if feed is None:
        stuck = trouble and trouble[0] == "worker stuck"
        return trouble if trouble and stuck else ("no data", "No row has arrived yet.")
    patience_s = max(_FEED_PATIENCE_S, 3 * feed.period_s)
    age_s = now - feed.received_at
    # One worker's trouble is not that of a machine which another worker keeps current.
    if trouble and (trouble[0] == "no worker" or age_s > patience_s):
        return trouble
    if age_s > patience_s and now - feed.heard_at <= patience_s:
        return "feed lost", "Rows arrive, but none newer than the last. Check the logger's clock."
    if age_s > patience_s:
        return "feed lost", f"No row for {age_s:.0f} s, and the worker is well."
    if feed.phase == "idle":
        return "machine stopped", "Rows arrive, and the machine is not boring."
    return "boring", f"Phase: {feed.phase}."
