"""A fresh set of topics on the broker, for one app's turn."""

import uuid
from typing import Any, Self

from confluent_kafka import Consumer, ConsumerGroupState, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from benchmarks.processes import Processes, borewise, python
from storage.project import Project
from streams.connection import Connection
from streams.topics import ensure_topics


class Stage:
    def __init__(self, address: str) -> None:
        self.address, self.prefix = address, f"bench{uuid.uuid4().hex[:8]}"
        self.topics = ensure_topics(Connection.to(address), self.prefix)
        # A new broker answers its first requests with errors, which the client retries and logs.
        self.client: dict[str, Any] = {"bootstrap.servers": address, "log_level": 2}
        self.client["socket.nagle.disable"] = True
        self._admin = AdminClient(self.client)
        self._onlooker = Consumer({**self.client, "group.id": f"{self.prefix}.quix"})
        #: Closed with the stage.
        self.consumers = [self._onlooker]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for consumer in self.consumers:
            consumer.close()
        names = [self.topics[name] for name in self.topics.partitions]
        for deleted in self._admin.delete_topics(names).values():
            deleted.result()

    def workers(self, project: Project, count: int = 1) -> Processes:
        command = borewise("worker", "--dir", project.folder, "--broker", self.address)
        return Processes(*[command] * count)

    def quix(self, app: str, *arguments: object) -> Processes:
        module = "benchmarks.peers.quix_apps"
        return Processes(python("-m", module, app, self.address, self.prefix, *arguments))

    def has_settled(self, groups: int, members: int) -> bool:
        """Whether the app's consumer groups have all their members, and their partitions."""
        try:
            listed = self._admin.list_consumer_groups().result().valid
            names = [group.group_id for group in listed if self.prefix in group.group_id]
            found = self._admin.describe_consumer_groups(names).values() if names else ()
            described = [group.result() for group in found]
        except KafkaException:  # A new broker is still loading its coordinator.
            return False
        return groups <= sum(
            group.state == ConsumerGroupState.STABLE and len(group.members) == members
            for group in described
        )

    def partitions(self, name: str) -> list[TopicPartition]:
        return [TopicPartition(self.topics[name], n) for n in range(self.topics.partitions[name])]

    def published(self, name: str) -> int:
        return sum(self._onlooker.get_watermark_offsets(p, 10)[1] for p in self.partitions(name))

    def quix_offsets(self) -> dict[int, int]:
        """Quix Streams commits these once its sinks and its producer have been flushed."""
        committed = self._onlooker.committed(self.partitions("sensors"), 10)
        return {each.partition: each.offset for each in committed if each.offset > 0}
