"""A backlog of one-row JSON records through a worker, and through two Quix Streams apps.

Each app is started and warmed up first. A backlog is then written in a Kafka transaction, so that
all of it appears at once, and the clock runs from the commit until the app's output is durable.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

import psutil
from confluent_kafka import Producer

from benchmarks.counts import archived, check_equal, our_counts, peer_counts
from benchmarks.inputs import Inputs, fleet_names, json_rows
from benchmarks.processes import Cost, Processes, medians, ratio
from benchmarks.topics import Stage
from scripts.local_kafka import Broker
from storage.simulated_logs import log_frame
from tunneling.model import TASKS

_MACHINES = 10
#: The warm-up is this share of a backlog, and so is each of the peers' batches.
_PARTS = 5
_ONE_TRANSACTION_LOG: dict[str, Any] = {"transaction.state.log.num.partitions": 1}


def measure(inputs: Inputs) -> dict[str, Any]:
    models, batch = inputs.peer_models(), inputs.size.backlog_rows // _PARTS
    with Broker(inputs.scratch("kafka"), **_ONE_TRANSACTION_LOG) as broker:
        ours, counts, messages = _borewise(inputs, broker, 1)
        with Stage(broker.address) as stage, stage.quix("passthrough", batch) as app:
            passthrough = _Backlogs(inputs, broker, stage).through_quix(app)
            check_equal(counts["samples"], stage.published("guidance"), "rows passed through")
        out = inputs.scratch("theirs")
        with Stage(broker.address) as stage, stage.quix("batched", batch, models, out) as app:
            same_work = _Backlogs(inputs, broker, stage).through_quix(app)
            check_equal(counts, peer_counts(out), "archive")
            check_equal(messages, {task: stage.published(task) for task in TASKS}, "messages")
        pair, pair_counts, _ = _borewise(inputs, broker, 2)
        check_equal(counts, pair_counts, "archive of two workers")
    inputs.scratch("kafka")
    sides = {"borewise": ours, "quix_passthrough": passthrough, "quix_same_work": same_work}
    return {
        "stream_vs_quix_same_work": ratio(same_work["backlog"], ours["backlog"]),
        "stream_vs_quix_passthrough": ratio(passthrough["backlog"], ours["backlog"]),
        "second_worker_gain": ours["backlog"].wall_s / pair["backlog"].wall_s,
        "stream": {
            "rows": inputs.size.backlog_rows,
            "outputs": counts,
            "model_sizes": inputs.model_sizes(),
            **sides,
            "two_workers": pair,
        },
    }


def _borewise(
    inputs: Inputs, broker: Broker, workers: int
) -> tuple[dict[str, Any], dict[str, int], dict[str, int]]:
    with Stage(broker.address) as stage:
        project = inputs.fleet(inputs.scratch("ours"), _MACHINES, stage.prefix)
        backlogs = _Backlogs(inputs, broker, stage)
        with stage.workers(project, workers) as app:
            app.wait_for(lambda: stage.has_settled(2, workers), "its partitions")
            found = backlogs.through(app, lambda: archived(project, "samples") >= backlogs.rows)
        return found, our_counts(project), {task: stage.published(task) for task in TASKS}


class _Backlogs:
    def __init__(self, inputs: Inputs, broker: Broker, stage: Stage) -> None:
        assert broker.process
        self._inputs, self._stage, self._broker = inputs, stage, psutil.Process(broker.process.pid)
        self._producer = Producer(
            {**stage.client, "transactional.id": stage.prefix, "linger.ms": 20}
            | {"transaction.timeout.ms": 600_000, "queue.buffering.max.messages": 0}
        )
        self._producer.init_transactions()
        self.rows = 0
        #: By partition, the offset after the last record.
        self._ends = Counter[int]()

    def through_quix(self, app: Processes) -> dict[str, Any]:
        app.wait_for(lambda: self._stage.has_settled(1, 1), "its partitions")
        return self.through(app, lambda: self._stage.quix_offsets() == self._ends)

    def through(self, app: Processes, is_done: Callable[[], bool]) -> dict[str, Any]:
        start_up_s, size = time.monotonic() - app.started, self._inputs.size
        parts, costs, broker_s = self._parts(), [], []
        for count in (1, *[_PARTS] * size.repeats):
            self._write([record for _ in range(count) for record in next(parts)])
            before = time.monotonic(), app.cpu_s(), sum(self._broker.cpu_times()[:2])
            self._producer.commit_transaction()
            app.wait_for(is_done, "the end of the backlog")
            costs.append(Cost(time.monotonic() - before[0], app.cpu_s() - before[1], app.peak_mb))
            broker_s.append(sum(self._broker.cpu_times()[:2]) - before[2])
            self._ends.update(self._ends.keys())  # The commit's marker takes an offset.
        backlog = medians(costs[1:])
        return {
            "start_up_s": start_up_s,
            "warm_up_s": costs[0].wall_s,
            "backlog": backlog,
            "cpu_us_a_row": 1e6 * backlog.cpu_s / size.backlog_rows,
            "broker_cpu_s": median(broker_s[1:]),
        }

    def _parts(self) -> Iterator[list[tuple[str, bytes]]]:
        """The machines' records in turn, as they would have arrived."""
        size, names = self._inputs.size, fleet_names(_MACHINES)
        step = size.backlog_rows // _PARTS // _MACHINES
        rows = step * (1 + _PARTS * size.repeats)
        drives = [self._inputs.chunks(rows, drive, step) for drive in range(_MACHINES)]
        for chunks in zip(*drives, strict=True):
            seconds = zip(*(json_rows(log_frame(chunk)) for chunk in chunks), strict=True)
            yield [record for second in seconds for record in zip(names, second, strict=True)]

    def _write(self, records: list[tuple[str, bytes]]) -> None:
        topics = self._stage.topics
        places = {name: topics.partition("sensors", name) for name in fleet_names(_MACHINES)}
        topic = topics["sensors"]
        self._producer.begin_transaction()
        for name, value in records:
            self._producer.produce(topic, value, name, places[name])
        self._producer.flush()
        self._ends.update(places[name] for name, _ in records)
        self.rows += len(records)
