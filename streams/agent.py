"""What the Faust agent does with frames, and the order in which it makes that safe.

Outputs are sent and awaited, then the archive is written, then the checkpoint, and only then are
the frames acknowledged. After a crash the same frames give the same outputs again.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from itertools import chain, repeat
from typing import Any, TypeVar

from storage.compaction import compact
from storage.project import Project
from streams import metrics
from streams.archiver import Unarchived
from streams.broker_log import BrokerLog
from streams.frames import Frame, decode_frame
from streams.intake import lost_to_retention
from streams.partition import Partition, rejected_columns
from tunneling.advice import Columns

log = logging.getLogger("borewise")

#: Under a backlog, outputs gather for this long, since many cost little more to send than one.
_PUBLISH_EVERY_S = 0.1
#: With this many values unarchived (8 bytes each), frames wait for the archive.
_MOST_UNARCHIVED_CELLS = 10_000_000
#: Upkeep lets advice go first for at most this long, so that a backlog cannot starve it.
_GIVE_WAY_S = 0.2
_Item = TypeVar("_Item")


class Agent:
    def __init__(self, project: Project, broker: BrokerLog) -> None:
        self._project, self._broker = project, broker
        self.partitions: dict[int, Partition] = {}
        #: Why nothing is being acknowledged.
        self.trouble: str | None = None
        self._unarchived = Unarchived()
        self._sends: list[asyncio.Future[Any]] = []
        self._acknowledgments: list[Callable[[], Awaitable[Any]]] = []
        self._oldest_record_ms: list[int] = []
        self._published_at = 0.0
        self._taking, self._sending, self._committing = (asyncio.Lock() for _ in range(3))

    @property
    def unarchived_cells(self) -> int:
        return self._unarchived.cells

    async def handle(
        self, message: Any, acknowledge: Callable[[], Awaitable[Any]], more_waiting: bool
    ) -> None:
        """Take in a frame that Faust delivers: once, and after all those before it."""
        async with self._taking:
            partition = await self._catch_up(message.partition, message.offset)
            if message.offset == partition.next_offset:
                self._take(partition, message)
            self._acknowledgments.append(acknowledge)
            if not more_waiting or time.monotonic() - self._published_at > _PUBLISH_EVERY_S:
                self._publish()
            await self._make_room()

    async def tend(self, ends: dict[int, int]) -> None:
        """Given the end of each partition that is ours: let the others go, and leave none behind.

        Faust can drop queued frames at a rebalance, and would then wait for a later one.
        """
        async with self._taking:
            for number in self.partitions.keys() - ends.keys():
                del self.partitions[number]
            for number, end in ends.items():
                if partition := self.partitions.get(number):
                    end = max(end, partition.next_offset)
                    partition.resume_paused()
                (await self._catch_up(number, end)).give_out_silent(self._unarchived)

    async def commit(self, checkpoint: bool) -> None:
        records, acknowledgments = defaultdict(list), []
        if checkpoint:
            acknowledgments, self._acknowledgments = self._acknowledgments, []
            due = [zip(repeat(at), each.checkpoint()) for at, each in self.partitions.items()]
            async for number, record in _giving_way(chain(*due)):
                records[number].append(record)
        await self._settle()
        for number, changed in records.items():
            await asyncio.gather(*await self._broker.send("checkpoints", number, changed))
        async for acknowledge in _giving_way(acknowledgments):
            await acknowledge()

    async def _settle(self) -> None:
        """On return, all that was made before the call is safe in Kafka and the archive."""
        async with self._committing:
            self._publish()
            sends, self._sends = self._sends, []
            unarchived, self._unarchived = self._unarchived, Unarchived()
            await asyncio.gather(*sends)
            while unarchived:
                try:
                    await asyncio.to_thread(unarchived.store, self._project.archive)
                    await asyncio.to_thread(compact, self._project.archive)
                    self.trouble = None
                    break
                except OSError as error:
                    self.trouble = f"The archive cannot be written, so nothing moves on: {error}"
                    log.error(self.trouble)
                    await asyncio.sleep(2)

    async def _make_room(self) -> None:
        if self.trouble or self._unarchived.cells > _MOST_UNARCHIVED_CELLS:
            await self._settle()

    async def _catch_up(self, number: int, offset: int) -> Partition:
        """The partition, with every frame before that offset taken in."""
        partition = self.partitions.get(number)
        if partition is None:
            bounds = await self._broker.bounds("checkpoints", number)
            records = {
                record.key or b"": record.value
                async for record in self._broker.read("checkpoints", number, *bounds)
            }
            partition = self.partitions[number] = Partition(self._project, records)
            if partition.next_offset > (await self._broker.bounds("frames", number))[1]:
                log.error("Frames of partition %d were reset. Its machines start afresh.", number)
                partition = self.partitions[number] = Partition(self._project, {})
            log.info("Partition %d resumes at frame %d", number, partition.next_offset)
        if partition.next_offset < offset:
            first, _ = await self._broker.bounds("frames", number)
            if first > partition.next_offset:
                topic = self._broker.topics["frames"]
                lost = lost_to_retention(topic, number, partition.next_offset, first)
                self._unarchived.outputs.blocks["rejected"].append(rejected_columns([lost]))
                partition.next_offset = first
            async for record in self._broker.read("frames", number, partition.next_offset, offset):
                self._take(partition, record)
                await self._make_room()
            partition.next_offset = max(partition.next_offset, offset)
        return partition

    def _take(self, partition: Partition, message: Any) -> None:
        try:
            frame = decode_frame(message.value)
        except ValueError as error:
            log.error("Offset %d of the frames topic is no frame: %s", message.offset, error)
            frame = Frame([], [])
        if frame.parts:
            self._oldest_record_ms.append(frame.received_ms)
        partition.take(message.offset, frame, self._unarchived)

    def _publish(self) -> None:
        self._published_at = time.monotonic()
        if unpublished := self._unarchived.take_unpublished():
            self._sends.append(asyncio.ensure_future(self._send(unpublished)))
        for time_ms in self._oldest_record_ms:
            metrics.LATENCY.observe(time.time() - time_ms / 1000)
        self._oldest_record_ms.clear()

    async def _send(self, tables: dict[str, list[Columns]]) -> None:
        async with self._sending:  # First come, first served, so messages keep their order.
            queued = [await self._broker.publish(*table) for table in tables.items()]
        await asyncio.gather(*(future for futures in queued for future in futures))


async def _giving_way(items: Iterable[_Item]) -> AsyncIterator[_Item]:
    until = time.monotonic() + _GIVE_WAY_S
    for item in items:
        yield item
        if time.monotonic() < until:
            await asyncio.sleep(0)
