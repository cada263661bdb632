"""Nothing lost or doubled, whatever is killed. ``--long`` runs the full form."""

import json
import random
import sqlite3
import threading
import time
from contextlib import closing

import pytest
from kafka import KafkaAdminClient

from scripts import local_kafka
from storage.health import heartbeats, machine_health
from storage.registry import Trial
from streams.archiver import Unarchived
from streams.checkpoints import HEADER_KEY, machine_key
from streams.frames import decode_frame
from streams.partition import Partition
from tests.kafka_site import SimulatedSite, consume, messages, same
from tests.support import borewise, require, wait_for
from tunneling.model import TASKS

on_shared_broker = pytest.mark.xdist_group("kafka")


def test_a_seeded_fault_run_loses_and_doubles_nothing(tmp_path, start, demo, request):
    require(local_kafka.available(), "Apache Kafka needs Java and Maven")
    worker_kills, broker_kills = (30, 3) if request.config.getoption("long") else (3, 1)
    chance = random.Random(20270102)
    faults = ["worker"] * worker_kills + ["broker"] * broker_kills
    chance.shuffle(faults)
    faults.insert(len(faults) // 2, "model")
    rows_a_fault = 400
    count = rows_a_fault * len(faults)

    with local_kafka.Broker(tmp_path / "kafka") as broker:
        site = SimulatedSite(tmp_path / "project", broker.address, 8, count, models=demo)
        workers = [start(*site.worker) for _ in range(2)]
        acknowledged = []

        def produce(first):
            for row in range(first, first + rows_a_fault, 10):
                for name in site.machines:
                    acknowledged.extend(site.send(name, site.records(name)[row : row + 10]))
                time.sleep(0.05)

        for number, fault in enumerate(faults):
            # Each fault strikes workers that are at work, and while rows are coming in.
            site.archived(8 * number * rows_a_fault)
            for worker in workers:
                worker.says("Reading")
            producer = threading.Thread(target=produce, args=[number * rows_a_fault])
            producer.start()
            time.sleep(chance.uniform(0.5, 4))
            if fault == "worker":
                victim = workers.pop(chance.randrange(2))
                victim.kill()
                workers.append(start(*site.worker))
            elif fault == "broker":
                broker.kill()
                broker.start()
            else:
                registry = site.project.registry
                for owner in ("gripper", "shield"):
                    for task, version in registry.served(owner).items():
                        model = registry.load(owner, task, version)
                        registry.add(owner, task, model, Trial(promoted=True, reason="a switch"))
            producer.join()

        assert len(acknowledged) == 8 * count
        site.archived(8 * count)
        for name, rows in site.rows.items():
            assert site.table("samples", name)["id"].to_list() == sorted(rows.id)
            site.settles_to_clean_pass(name, ["cycles"])
        for worker in workers:
            worker.says("Reading").stop()

        clean, partitions = Unarchived(), {}
        for record in consume(broker.address, site.topics["frames"]):
            partition = partitions.setdefault(record.partition, Partition(site.project, {}))
            partition.take(record.offset, decode_frame(record.value), clean)
        assert len(partitions) > 2
        for table in (*TASKS, "alerts", "cycles"):
            expected = clean.outputs.frame(table).sort("id")
            assert table == "cycles" or same(site.table(table), expected), table
            published = {}
            for record in consume(broker.address, site.topics[table]):
                if not (message := json.loads(record.value)).get("provisional"):
                    assert published.setdefault(message["id"], record.value) == record.value
            assert sorted(published) == expected["id"].to_list()
            if table in TASKS:
                assert expected["model_version"].n_unique() == 2
                assert "ok" in expected["status"]


@on_shared_broker
@pytest.mark.parametrize("topic", ["frames", "gec"])
def test_nothing_is_acknowledged_before_its_send(tmp_path, broker, start, topic):
    """Kafka refuses the send until the worker is killed, so an early acknowledgment loses rows."""
    site = SimulatedSite(tmp_path / "project", broker.address, rows=1000)
    site.configure(topic, **{"max.message.bytes": "100"})
    site.send("m0", site.records("m0"))
    worker = start(*site.worker).says("The worker failed")
    worker.kill()
    assert not consume(broker.address, site.topics["checkpoints"])

    site.configure(topic, **{"max.message.bytes": "8000000"})
    start(*site.worker)
    site.settles_to_clean_pass("m0", ["gec"])
    published = {each["id"] for each in messages(broker.address, site.topics["gec"])}
    assert published == set(site.clean_pass("gec", "m0")["id"])


@on_shared_broker
def test_nothing_is_acknowledged_before_it_is_archived(tmp_path, broker, start):
    site = SimulatedSite(tmp_path / "project", broker.address, rows=1000)
    worker = start(*site.worker).says("resumes at frame")
    with closing(sqlite3.connect(site.archive.folder / "catalog.sqlite")) as catalog:
        catalog.execute("BEGIN IMMEDIATE")
        site.send("m0", site.records("m0"))
        wait_for(lambda: messages(broker.address, site.topics["gec"]), "outputs")
        worker.terminate()  # Which asks for a checkpoint at once.
        time.sleep(2)
        worker.kill()
    assert not consume(broker.address, site.topics["checkpoints"])
    assert site.committed("agents") == 0


@on_shared_broker
def test_an_archive_that_cannot_be_written_stops_progress_loudly(tmp_path, broker, start):
    """A limit on the size of files stands in for a full disk: writes fail part way."""
    resource = pytest.importorskip("resource")
    site = SimulatedSite(tmp_path / "project", broker.address)
    worker = start(*site.worker).says("resumes at frame")
    site.send("m0", site.records("m0")[:100])
    site.archived(100)
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (30_000, resource.RLIM_INFINITY))
    site.send("m0", [b"[%s]" % b",".join(site.records("m0")[100:1000])])
    worker.says("The archive cannot be written")
    wait_for(lambda: "cannot be written" in str(heartbeats(site.project)), "the trouble to show")
    assert (
        "cannot be written" in borewise("status", "--check", *site.worker[1:3], fails=True).stdout
    )
    site.send("m0", site.records("m0")[1000:])
    time.sleep(2)
    assert site.committed("intake") <= 101
    assert site.archive.count("samples", "m0") == 100

    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    site.archived(3000)
    site.settles_to_clean_pass("m0")
    assert not list(site.archive.folder.glob("*/.*"))


@on_shared_broker
def test_damaged_checkpoints_are_rebuilt_and_a_missing_model_pauses_its_machine(
    tmp_path, broker, start, demo
):
    site = SimulatedSite(tmp_path / "project", broker.address, 2, models=demo)
    worker = start(*site.worker)
    for name in site.machines:
        site.send(name, site.records(name)[:1500])
    site.archived(3000)
    worker.stop()

    for key, name in ((machine_key("m0"), "m0"), (HEADER_KEY, "m1")):
        partition = site.topics.partition("frames", name)
        site.producer.send(site.topics["checkpoints"], b"damaged", key, partition=partition).get()
    (weights,) = (tmp_path / "project/models").glob("shield*/intervals/**/*.safetensors")
    weights.rename(aside := tmp_path / "aside")
    worker = start(*site.worker).says("Rebuilding it from the frames")
    for name in site.machines:
        site.send(name, site.records(name)[1500:])
    site.archived(6000)
    site.settles_to_clean_pass("m0")
    wait_for(lambda: machine_health(site.project)[1].state == "worker stuck", "the pause to show")
    assert "m1 is paused" in machine_health(site.project)[1].detail
    assert "machine_paused" in site.table("alerts", "m1")["kind"]
    assert site.archive.spans("gec")["m1"].last_ms <= site.rows["m1"].time_ms[1500]

    aside.rename(weights)
    site.settles_to_clean_pass("m1")


@on_shared_broker
def test_offsets_lost_to_retention_are_reported(tmp_path, broker, start):
    site = SimulatedSite(tmp_path / "project", broker.address, rows=300)
    worker = start(*site.worker)
    site.send("m0", site.records("m0")[:100])
    site.archived(100)
    worker.stop()
    place = site.send("m0", site.records("m0")[100:])[0].topic_partition
    with KafkaAdminClient(bootstrap_servers=broker.address) as admin:
        admin.delete_records({place: 250})

    start(*site.worker).says("deleted offsets 100 to 249")
    site.archived(150)
    assert "deleted offsets 100 to 249" in site.table("rejected")["reason"].item()
