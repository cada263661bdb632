"""A simulated site on a real broker."""

import json
import shutil
import uuid
from functools import cache

import polars.selectors as cs
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource
from msgspec.structs import replace

from storage.project import Project
from storage.samples import samples_frame
from storage.simulated_logs import simulated_rows
from streams.connection import Connection
from streams.replay import tagged_rows
from streams.topics import ensure_topics
from tests.support import wait_for
from tunneling.pipeline import Outputs, Pipeline
from tunneling.simulator.scenario import Scenario, site_of


def consume(address, topic):
    """Every record that the topic holds now."""
    consumer = KafkaConsumer(bootstrap_servers=address)
    places = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
    consumer.assign(places)
    consumer.seek_to_beginning()
    ends, records = consumer.end_offsets(places), []
    while any(consumer.position(place) < end for place, end in ends.items()):
        for batch in consumer.poll(500, max_records=20_000).values():
            records += batch
    consumer.close()
    return records


def messages(address, topic):
    return [json.loads(record.value) for record in consume(address, topic)]


class SimulatedSite:
    """Machines m0, m1, ... with rows to send. With ``models``, they serve those of that project."""

    def __init__(self, folder, address, machines=1, rows=3000, models=None):
        scenarios = [
            Scenario(kind, f"m{seed}", seed, period_s=5, boring_share=0.8, curved=False)
            for seed, kind in zip(range(machines), ["gripper", "shield"] * machines, strict=False)
        ]
        site = replace(site_of(scenarios), topic_prefix=f"test-{uuid.uuid4().hex[:8]}")
        self.project, self.address = Project(folder), address
        if models:
            shutil.copytree(models / "models", folder / "models")
            borrowing = {n: replace(m, models_from=m.kind) for n, m in site.machines.items()}
            site = replace(site, machines=borrowing)
        self.project.remember(site)
        self.machines, self.archive = site.machines, self.project.archive
        self.rows = {scenario.name: simulated_rows(scenario, rows) for scenario in scenarios}
        self.topics = ensure_topics(Connection.to(address), site.topic_prefix)
        self.worker = ("worker", "--dir", folder, "--broker", address)
        self.producer = KafkaProducer(
            bootstrap_servers=address,
            max_in_flight_requests_per_connection=1,
            linger_ms=1,
            batch_size=200_000,
            max_request_size=2_000_000,
        )
        self.records = cache(self._records)

    def _records(self, name):
        samples = samples_frame([(name, self.rows[name])])
        return [row.encode() for row in tagged_rows(self.machines[name], samples)]

    def send(self, name, values, topic="sensors"):
        key = name and name.encode()
        sends = [self.producer.send(self.topics[topic], key=key, value=value) for value in values]
        return [send.get(120) for send in sends]

    def archived(self, count):
        def total():
            return sum(span.rows for span in self.archive.spans("samples").values())

        wait_for(lambda: total() >= count, f"{count} archived rows")
        assert total() == count

    def table(self, table, machine=None):
        return self.archive.query(f"SELECT * FROM {table} ORDER BY id", machine=machine)

    def clean_pass(self, table, name):
        """What the pipeline gives when nothing goes wrong."""
        machine, outputs = self.machines[name], Outputs()
        pipeline = Pipeline(machine, live=True)
        pipeline.configure(machine, self.project.served_models(machine))
        outputs.extend(pipeline.feed(self.rows[name]))
        outputs.extend(pipeline.pause())
        return outputs.frame(table).sort("id")

    def settles_to_clean_pass(self, name, tables=("cycles", "gec", "intervals", "policy")):
        """The open cycle comes last, after a silence."""
        for table in tables:
            expected = self.clean_pass(table, name)
            assert len(expected)
            wait_for(lambda t=table, e=expected: same(self.table(t, name), e), f"{table} of {name}")

    def configure(self, topic, **configs):
        with KafkaAdminClient(bootstrap_servers=self.address) as admin:
            admin.alter_configs([ConfigResource("TOPIC", self.topics[topic], configs)])

    def committed(self, group):
        with KafkaAdminClient(bootstrap_servers=self.address) as admin:
            name = self.topics[group]
            return sum(each.offset for each in admin.list_group_offsets(name)[name].values())


def same(archived, expected):
    """DuckDB gives times in microseconds."""
    return archived.with_columns(cs.datetime().dt.cast_time_unit("ms")).equals(expected)
