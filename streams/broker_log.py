"""A worker's own writes to Kafka, and its reads outside the consumer groups."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from itertools import groupby, repeat
from operator import itemgetter
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from streams import metrics
from streams.connection import Connection
from streams.messages import to_messages
from streams.topics import MOST_MESSAGE_BYTES, Topics
from tunneling.advice import Columns

#: Below the broker's default limit of 1 MiB.
_BATCH_BYTES = 900_000


class BrokerLog:
    def __init__(self, connection: Connection, topics: Topics) -> None:
        self.topics = topics
        self._producer = AIOKafkaProducer(
            **connection.options,
            acks="all",
            max_batch_size=_BATCH_BYTES,
            max_request_size=MOST_MESSAGE_BYTES,
        )
        self._reader = AIOKafkaConsumer(
            **connection.options, auto_offset_reset="earliest", fetch_max_wait_ms=100
        )

    async def start(self) -> None:
        await asyncio.gather(self._producer.start(), self._reader.start())

    async def stop(self) -> None:
        await asyncio.gather(self._producer.stop(), self._reader.stop())

    async def send(
        self, name: str, partition: int, records: Iterable[tuple[bytes | None, bytes]]
    ) -> list[asyncio.Future[Any]]:
        """Queue records in order. They are safe in Kafka once the futures are done."""
        time_ms = int(time.time() * 1000)
        batches = [self._producer.create_batch()]
        for key, value in records:
            if batches[-1].append(timestamp=time_ms, key=key, value=value) is None:
                batches.append(self._producer.create_batch())
                batches[-1].append(timestamp=time_ms, key=key, value=value)
        return [
            await self._producer.send_batch(batch, self.topics[name], partition=partition)
            for batch in batches
        ]

    async def publish(self, table: str, blocks: list[Columns]) -> list[asyncio.Future[Any]]:
        """Queue each row as JSON, keyed by its machine."""
        by_partition: dict[int, list[tuple[bytes | None, bytes]]] = defaultdict(list)
        for block in blocks:
            for machine, rows in groupby(to_messages(table, block), itemgetter(0)):
                records = zip(repeat(machine.encode()), map(itemgetter(1), rows))
                by_partition[self.topics.partition(table, machine)] += records
        metrics.PUBLISHED.labels(table).inc(sum(map(len, by_partition.values())))
        return [
            future
            for partition, records in by_partition.items()
            for future in await self.send(table, partition, records)
        ]

    async def answers(self) -> bool:
        return bool(await self._producer.client.force_metadata_update())

    async def bounds(self, name: str, partition: int) -> tuple[int, int]:
        """The first offset that Kafka still holds, and the one after the last."""
        place = TopicPartition(self.topics[name], partition)
        self._reader.assign([place])
        first = await self._reader.beginning_offsets([place])
        end = await self._reader.end_offsets([place])
        self._reader.assign([])
        return first[place], end[place]

    async def read(self, name: str, partition: int, start: int, end: int) -> AsyncIterator[Any]:
        """The records from one offset up to, not including, another."""
        place = TopicPartition(self.topics[name], partition)
        self._reader.assign([place])
        self._reader.seek(place, start)
        while await self._reader.position(place) < end:
            for record in (await self._reader.getmany(timeout_ms=1000)).get(place, ()):
                if record.offset < end:
                    yield record
        self._reader.assign([])
