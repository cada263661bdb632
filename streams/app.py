"""The Faust app of a worker: the agent on the frames topic, and the tasks around it."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import faust
from faust.transport.drivers import aiokafka as driver

from streams.agent import Agent
from streams.connection import Connection
from streams.feeding import SESSION_S
from streams.topics import MOST_MESSAGE_BYTES, Topics

#: When frames wait and Faust delivers none for this long, the agent reads them itself.
_OVERDUE_S = 2.0


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        # Faust fixes this at 1.5 s, for which an idle partition can hold up a busy one.
        consumer._fetch_max_wait_ms = 100
        return consumer


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)


class _Transport(driver.Transport):
    Consumer = _Consumer


class FrameApp:
    """State lives in the agent's own checkpoints: Faust's tables lose messages on recovery."""

    def __init__(self, connection: Connection, topics: Topics, agent: Agent, scratch: Path) -> None:
        credentials: Any = connection.tls and faust.SSLCredentials(connection.tls)
        if connection.username:
            credentials = faust.SASLCredentials(
                username=connection.username,
                password=connection.password,
                ssl_context=connection.tls,
                mechanism=connection.mechanism,
            )
        self.app = app = faust.App(
            f"{topics.prefix}.agents",
            broker=[f"kafka://{server}" for server in connection.servers],
            broker_credentials=credentials,
            broker_session_timeout=SESSION_S,
            broker_heartbeat_interval=1,
            broker_commit_interval=1,
            broker_max_poll_records=16,
            consumer_max_fetch_size=MOST_MESSAGE_BYTES,
            stream_buffer_maxsize=16,
            stream_recovery_delay=0,
            # Frames dropped from the queue at a rebalance are never acknowledged.
            stream_wait_empty=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            datadir=scratch,
            # By default Faust acknowledges the events of a failed agent and starts it again.
            agent_supervisor="mode:CrashingSupervisor",
        )
        app.transport = _Transport(app.conf.broker_consumer, app)
        self._agent, self._handled_at = agent, time.monotonic()

        @app.agent(app.topic(topics["frames"], key_serializer="raw", value_serializer="raw"))
        async def frames(stream: Any) -> None:
            stream = stream.noack()
            async for event in stream.events():
                more_waiting = not stream.channel.queue.empty()
                await agent.handle(event.message, partial(stream.ack, event), more_waiting)
                self._handled_at = time.monotonic()

    def _ends(self) -> dict[int, int]:
        consumer = self.app.consumer
        return {place.partition: consumer.highwater(place) or 0 for place in consumer.assignment()}

    @property
    def lag(self) -> int:
        """How many frames wait."""
        if self.app.rebalancing:
            return 0
        partitions = self._agent.partitions
        return sum(
            max(end - partitions[number].next_offset, 0)
            for number, end in self._ends().items()
            if number in partitions
        )

    async def tend(self) -> None:
        if self.app.rebalancing:
            return
        if not self.lag:
            self._handled_at = time.monotonic()
        overdue = time.monotonic() - self._handled_at > _OVERDUE_S
        await self._agent.tend({number: end * overdue for number, end in self._ends().items()})
