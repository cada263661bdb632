"""A worker: intake, the agent and the archiver in one process."""

import asyncio
import gc
import logging
import signal
import sys
import tempfile
import time
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from storage.compaction import remove_leftovers
from storage.health import HEARTBEAT_PATIENCE_S, Heartbeat, Pulse, pulse
from storage.project import Project
from streams import metrics
from streams.agent import Agent
from streams.app import FrameApp
from streams.broker_log import BrokerLog
from streams.connection import Connection
from streams.feeding import Feeder
from streams.intake import Intake
from streams.topics import Topics
from tunneling.site import Site

log = logging.getLogger("borewise")

_ARCHIVE_EVERY_S = 0.5
#: The end of a backlog is archived at once, if it holds enough values to be worth a file.
_BACKLOG_CELLS = 200_000
_FEW_RECORDS = 1_000
_LOOK_EVERY_S = 0.05
_CHECKPOINT_EVERY_S = 10.0
#: No commit for this long is a stuck worker. It allows for the first compilation of the kernels.
_STUCK_S = 45.0
_STOP_PATIENCE_S = 20.0


class Worker:
    def __init__(self, project: Project, site: Site, connection: Connection, topics: Topics):
        self._project, self._site = project, site
        self._connection, self._topics = connection, topics
        self._heartbeat = Heartbeat(time.time(), "The worker is starting.")
        self._committed_at = time.monotonic()
        self.stopping = asyncio.Event()

    def trouble(self) -> str | None:
        """For the health check, from any thread."""
        if time.time() - self._heartbeat.at > HEARTBEAT_PATIENCE_S:
            return "The worker does not respond."
        return self._heartbeat.trouble or next(iter(self._heartbeat.paused.values()), None)

    async def run(self) -> None:
        """Until SIGTERM or SIGINT. A failure is raised at once, and the process must then end."""
        stopping, loop = self.stopping, asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
        remove_leftovers(self._project.archive)
        intake = Intake(self._project, self._site, self._topics)
        # A batch of records is so many objects that by default the collector would never rest.
        gc.freeze()
        gc.set_threshold(100_000)
        # Advice would otherwise wait 5 ms for the archiver's thread at every read and write.
        sys.setswitchinterval(0.0002)
        with pulse(self._project) as heart, tempfile.TemporaryDirectory() as scratch:
            broker = BrokerLog(self._connection, self._topics)
            await broker.start()
            agent = Agent(self._project, broker)
            frames = FrameApp(self._connection, self._topics, agent, Path(scratch))
            feeder = Feeder(self._connection, broker, intake)
            await _until_first_failure(
                stopping,
                feeder.run(lambda: agent.trouble is not None, stopping),
                self._run_agent(frames, feeder, agent, stopping),
                self._beat(heart, frames, feeder, agent, stopping),
            )
            await broker.stop()
        log.info("Stopped.")

    async def _run_agent(
        self, frames: FrameApp, feeder: Feeder, agent: Agent, stopping: asyncio.Event
    ) -> None:
        await frames.app.start()
        log.info("Reading %s from %s.", self._topics["sensors"], self._connection.servers[0])
        checkpointed_at = time.monotonic()
        while not await _wait(stopping, _LOOK_EVERY_S):
            much = agent.unarchived_cells > _BACKLOG_CELLS
            caught_up = much and feeder.lag < _FEW_RECORDS and not frames.lag
            if time.monotonic() - self._committed_at < _ARCHIVE_EVERY_S and not caught_up:
                continue
            if frames.app.should_stop or frames.app.crashed:
                raise RuntimeError(f"The Faust app failed: {frames.app.crash_reason!r}")
            await frames.tend()
            if due := time.monotonic() - checkpointed_at > _CHECKPOINT_EVERY_S:
                checkpointed_at = time.monotonic()
            await agent.commit(checkpoint=due)
            self._committed_at = time.monotonic()
        await agent.commit(checkpoint=True)
        await frames.app.stop()

    async def _beat(
        self, heart: Pulse, frames: FrameApp, feeder: Feeder, agent: Agent, stopping: asyncio.Event
    ) -> None:
        while not await _wait(stopping, 1.0):
            paused = {
                name: why for each in agent.partitions.values() for name, why in each.paused.items()
            }
            waited_s = time.monotonic() - self._committed_at
            stuck = f"No progress for {waited_s:.0f} s." if waited_s > _STUCK_S else None
            records, waiting = feeder.lag, frames.lag
            metrics.LAG.labels("records").set(records)
            metrics.LAG.labels("frames").set(waiting)
            metrics.PAUSED.set(len(paused))
            trouble = agent.trouble or feeder.trouble or stuck
            self._heartbeat = Heartbeat(time.time(), trouble, paused, records + waiting)
            heart.beat(self._heartbeat)


async def _wait(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()


async def _until_first_failure(stopping: asyncio.Event, *jobs: Coroutine[Any, Any, None]) -> None:
    async def overdue() -> None:
        await stopping.wait()
        await asyncio.sleep(_STOP_PATIENCE_S)
        raise TimeoutError("The worker could not finish. The next start repeats what is left.")

    every: asyncio.Future[Any] = asyncio.gather(*jobs)
    watchdog: asyncio.Future[Any] = asyncio.ensure_future(overdue())
    done, _ = await asyncio.wait([every, watchdog], return_when=asyncio.FIRST_COMPLETED)
    watchdog.cancel()
    done.pop().result()
