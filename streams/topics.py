"""The site's topics, and the one rule that puts a machine on a partition."""

from dataclasses import dataclass
from functools import lru_cache

from kafka import KafkaAdminClient
from kafka.errors import KafkaError, TopicAlreadyExistsError
from kafka.partitioner import murmur2

from streams.connection import Connection
from tunneling.errors import BorewiseError
from tunneling.tables import PUBLISHED

INPUTS = ("sensors", "guidance", "mapping")
DEFAULT_PARTITIONS = 4
#: The largest frame or checkpoint.
MOST_MESSAGE_BYTES = 8_000_000

_LARGE = {"max.message.bytes": str(MOST_MESSAGE_BYTES)}
_CONFIGS = {
    "frames": _LARGE,
    # Small segments, since only closed ones are compacted and a takeover reads them all.
    "checkpoints": _LARGE | {"cleanup.policy": "compact", "segment.bytes": "33554432"},
}


@dataclass(frozen=True)
class Topics:
    prefix: str
    #: How many each topic has, by its name without the prefix.
    partitions: dict[str, int]

    def __getitem__(self, name: str) -> str:
        return f"{self.prefix}.{name}"

    def partition(self, name: str, machine: str) -> int:
        return _hash(machine) % self.partitions[name]


@lru_cache(maxsize=8192)
def _hash(machine: str) -> int:
    """As Kafka's Java client and kafka-python hash a key."""
    return int(murmur2(machine.encode())) & 0x7FFFFFFF


def ensure_topics(
    connection: Connection, prefix: str, partitions: int = DEFAULT_PARTITIONS
) -> Topics:
    """Create the topics that are missing. Those that exist stay as they are."""
    names = {f"{prefix}.{name}": name for name in (*INPUTS, *PUBLISHED, *_CONFIGS)}
    try:
        with KafkaAdminClient(**connection.options, bootstrap_timeout_ms=10_000) as admin:
            # A worker and a replay that start together may both try.
            for _ in names:
                existing = set(admin.list_topics())
                missing = {
                    topic: {"num_partitions": partitions, "configs": _CONFIGS.get(name, {})}
                    for topic, name in names.items()
                    if topic not in existing
                }
                if not missing:
                    break
                try:
                    admin.create_topics(missing, wait_for_metadata=True)
                except TopicAlreadyExistsError:
                    admin.wait_for_topics(list(names))
            described = admin.describe_topics(list(names))
    except KafkaError as error:
        raise connection.failure(error) from error
    counts = {names[topic["name"]]: len(topic["partitions"]) for topic in described}
    if counts["checkpoints"] != counts["frames"]:
        raise BorewiseError(f"{prefix}.frames and {prefix}.checkpoints need as many partitions.")
    return Topics(prefix, counts)
