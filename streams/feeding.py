"""The loop around intake: records from the site's topics in, frames out, then the commit.

It has its own consumer because Faust spends about 200 µs on each record it delivers.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener
from aiokafka.errors import CommitFailedError, IllegalStateError

from streams.broker_log import BrokerLog
from streams.connection import Connection
from streams.frames import Rejection, encode_frame
from streams.intake import Intake, lost_to_retention
from streams.topics import INPUTS

#: A dead worker's partitions move on after this long.
SESSION_S = 8
_COMMIT_EVERY_S = 1.0


class Feeder(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, connection: Connection, broker: BrokerLog, intake: Intake) -> None:
        self._broker, self._intake = broker, intake
        self._consumer = AIOKafkaConsumer(
            **connection.options,
            group_id=f"{broker.topics.prefix}.intake",
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            session_timeout_ms=SESSION_S * 1000,
            heartbeat_interval_ms=1000,
            fetch_max_wait_ms=100,
            max_partition_fetch_bytes=4_000_000,
        )
        #: By topic and partition, the offset after the last record that is safe in a frame.
        self._packed_to: dict[Any, int] = {}
        self._committed_to: dict[Any, int] = {}
        self._reached_at = time.monotonic()

    @property
    def lag(self) -> int:
        return sum(
            max((self._consumer.highwater(place) or 0) - self._packed_to[place], 0)
            for place in self._packed_to.keys() & self._consumer.assignment()
        )

    @property
    def trouble(self) -> str | None:
        silent_s = time.monotonic() - self._reached_at
        return f"Kafka has not answered for {silent_s:.0f} s." if silent_s > SESSION_S + 2 else None

    async def on_partitions_revoked(self, revoked: object) -> None:
        await self._commit()

    def on_partitions_assigned(self, assigned: object) -> None:
        self._packed_to.clear()
        self._intake.forget_sent()

    async def run(self, held: Callable[[], bool], stopping: asyncio.Event) -> None:
        self._consumer.subscribe([self._broker.topics[name] for name in INPUTS], listener=self)
        async with self._consumer:
            committed_at = time.monotonic()
            while not stopping.is_set():
                if held():
                    await asyncio.sleep(0.1)
                    continue
                if fetched := await self._consumer.getmany(timeout_ms=250, max_records=20_000):
                    await self._forward(fetched)
                if time.monotonic() - committed_at > _COMMIT_EVERY_S:
                    await self._commit()
                    committed_at = time.monotonic()
                    if await self._broker.answers():
                        self._reached_at = committed_at
            await self._commit()

    async def _forward(self, fetched: dict[Any, list[Any]]) -> None:
        lost = [gap for place in fetched if (gap := await self._lost(place, fetched[place][0]))]
        sends = []
        for partition, frames in self._intake.pack(fetched, lost).items():
            encoded = ((None, encode_frame(frame)) for frame in frames)
            sends += await self._broker.send("frames", partition, encoded)
        await asyncio.gather(*sends)
        self._packed_to |= {place: records[-1].offset + 1 for place, records in fetched.items()}

    async def _lost(self, place: Any, record: Any) -> Rejection | None:
        wanted = self._packed_to.get(place) or await self._consumer.committed(place)
        if wanted is None or record.offset <= wanted:
            return None
        # Transactions leave gaps between offsets too, so ask where the log begins.
        first = (await self._consumer.beginning_offsets([place]))[place]
        return (
            lost_to_retention(place.topic, place.partition, wanted, first)
            if first > wanted
            else None
        )

    async def _commit(self) -> None:
        ours = self._packed_to.keys() & self._consumer.assignment()
        offsets = {place: self._packed_to[place] for place in ours}
        if offsets and offsets != self._committed_to:
            # In a rebalance the next owner repeats a few records, which changes nothing.
            with suppress(CommitFailedError, IllegalStateError):
                await self._consumer.commit(offsets)
                self._committed_to = offsets
