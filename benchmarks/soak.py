"""One worker through 30 simulated days, and how soon another takes over when one is killed."""

import time
from statistics import median
from typing import Any

from confluent_kafka import Producer

from benchmarks.counts import archived
from benchmarks.inputs import DAY_ROWS, Inputs, fleet_names, json_rows
from benchmarks.topics import Stage
from scripts.local_kafka import Broker
from storage.progress import progress_bar
from storage.simulated_logs import log_frame

_RECORD_ROWS = 360
#: Slow enough that merged files outlive their five minutes of grace, twice over.
_DAY_S = 24


def soak(inputs: Inputs) -> dict[str, Any]:
    """The worker's memory and the archive's files at the end of each day."""
    days, (name,) = 2 if inputs.size.small else 30, fleet_names(1)
    memory_mb, files = [], []
    with Broker(inputs.scratch("kafka")) as broker, Stage(broker.address) as stage:
        project, producer = (
            inputs.fleet(inputs.scratch("ours"), 1, stage.prefix),
            Producer(stage.client),
        )
        with stage.workers(project) as app, progress_bar("Soaking", days, "days") as bar:
            app.wait_for(lambda: stage.has_settled(2, 1), "its partitions")
            for day, chunk in enumerate(inputs.chunks(days * DAY_ROWS, 1), 1):
                rows = json_rows(log_frame(chunk))
                for start in range(0, DAY_ROWS, _RECORD_ROWS):
                    record = b"[%s]" % b",".join(rows[start : start + _RECORD_ROWS])
                    producer.produce(stage.topics["sensors"], record, name)
                    producer.poll(0)
                    time.sleep(_DAY_S * _RECORD_ROWS / DAY_ROWS)
                app.peak_mb = 0.0
                app.wait_for(lambda n=day * DAY_ROWS: archived(project, "samples") == n, "the day")
                app.ended()
                memory_mb.append(round(app.peak_mb))
                files.append(sum(1 for _ in project.archive.folder.glob("*/*.parquet")))
                bar.update()
    return {"soak": {"memory_mb": memory_mb, "files": files}}


def takeover(inputs: Inputs) -> dict[str, Any]:
    """From killing one of two workers until the archive has a new row of each of eight machines."""
    names, times_s = fleet_names(8), []
    rows = iter(json_rows(log_frame(next(inputs.chunks(DAY_ROWS, 1)))))
    with Broker(inputs.scratch("kafka")) as broker, Stage(broker.address) as stage:
        project = inputs.fleet(inputs.scratch("ours"), len(names), stage.prefix)
        producer, sent = Producer(stage.client | {"partitioner": "murmur2"}), 0
        with stage.workers(project) as survivor:

            def advance(count: int) -> None:
                nonlocal sent
                record = b"[%s]" % b",".join(next(rows) for _ in range(count))
                for name in names:
                    producer.produce(stage.topics["sensors"], record, name)
                producer.flush()
                sent += count * len(names)
                survivor.wait_for(lambda: archived(project, "samples") == sent, "the new rows")

            for _ in range(inputs.size.repeats):
                with stage.workers(project):  # Killed at the end of the block.
                    survivor.wait_for(lambda: stage.has_settled(2, 2), "its partitions")
                    for _ in range(4):
                        advance(1000)
                killed_at = time.monotonic()
                advance(10)
                times_s.append(time.monotonic() - killed_at)
    return {"takeover": {"median_s": median(times_s), "longest_s": max(times_s)}}
