"""From sending a sensor record to receiving the last of its three recommendations.

All machines are boring. Each sends a row a second, and they are spread evenly over the second.
"""

import time
from collections import Counter
from datetime import datetime
from typing import Any

import msgspec
import numpy as np
import polars as pl
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer

from benchmarks.counts import archived, check_equal
from benchmarks.inputs import Inputs, fleet_names, json_rows
from benchmarks.peers.tags import TAGS, TIME
from benchmarks.processes import Processes
from benchmarks.topics import Stage
from scripts.local_kafka import Broker
from storage.simulated_logs import log_frame
from tunneling.model import TASKS

_CADENCE_MS = 10_000
#: Sent flat out before the clock starts, so that each machine has had its first advice.
_WARM_UP_ROWS = 12
#: Then sent at pace, while the app works off that burst and the broker warms to single records.
_SETTLE_S = 10
#: A worker holds a fleet if 99% of the advice comes within this time, a fifth of the cadence.
_HELD_MS = 2_000
_PATIENCE_S = 120


class _Advice(msgspec.Struct):
    machine: str
    time: datetime


def measure(inputs: Inputs) -> dict[str, Any]:
    size, models = inputs.size, inputs.peer_models()
    fleets = {}
    with Broker(inputs.scratch("kafka")) as broker:
        with Stage(broker.address) as stage, stage.quix("row_by_row", models) as app:
            theirs = _Crowd(inputs, stage, app, 1).watch(size.fleet, size.watch_s, staggered=True)
        with Stage(broker.address) as stage:
            project = inputs.fleet(inputs.scratch("ours"), size.fleet, stage.prefix)
            with stage.workers(project) as app:
                crowd = _Crowd(inputs, stage, app, 2)
                ours = crowd.watch(size.fleet, size.watch_s, staggered=True)
                # Its rows are a cadence apart in machine time, so that each one is advised on.
                alone = crowd.watch(1, size.watch_s // 2, period_ms=_CADENCE_MS)
                app.wait_for(lambda: archived(project, "samples") == crowd.rows, "its archive")
        check_equal(ours["recommendations"], theirs["recommendations"], "recommendations")
        with Stage(broker.address) as stage:
            project = inputs.fleet(inputs.scratch("ours"), size.fleets[-1], stage.prefix)
            with stage.workers(project) as app:
                crowd = _Crowd(inputs, stage, app, 2)
                for count in size.fleets:
                    fleets[count] = crowd.watch(count, _CADENCE_MS // 1000)
                    if fleets[count]["p99_ms"] > _HELD_MS:
                        break
    held = [count for count, found in fleets.items() if found["p99_ms"] <= _HELD_MS]
    return {
        "latency_vs_quix": theirs["p99_ms"] / ours["p99_ms"],
        "machines_a_worker": max(held, default=0),
        "latency": {"borewise": ours, "quix": theirs, "one_machine": alone, "fleets": fleets},
    }


class _Crowd:
    def __init__(self, inputs: Inputs, stage: Stage, app: Processes, groups: int) -> None:
        self._stage, self._app = stage, app
        self._log = pl.concat(map(log_frame, inputs.chunks(200_000, 0, boring_share=0.85)))
        self._random = np.random.default_rng(inputs.seed)
        self._clock_ms, self.rows = self._log[TIME][0], 0
        self._producer = Producer(
            {**stage.client, "linger.ms": 0, "queue.buffering.max.messages": 0}
        )
        self._consumer = Consumer({**stage.client, "group.id": "onlooker", "fetch.wait.max.ms": 10})
        outputs = [each for task in TASKS for each in stage.partitions(task)]
        for each in outputs:
            each.offset = OFFSET_BEGINNING
        self._consumer.assign(outputs)
        stage.consumers.append(self._consumer)
        self._decode = msgspec.json.Decoder(_Advice).decode
        self._arrivals = Counter[tuple[str, int]]()
        self._complete_at: dict[tuple[str, int], float] = {}
        app.wait_for(lambda: stage.has_settled(groups, 1), "its partitions")

    def watch(
        self, machines: int, seconds: int, staggered: bool = False, period_ms: int = 1_000
    ) -> dict[str, Any]:
        """With clocks in step, a fleet's advice all falls due in one second of ten.

        That would swamp an app that predicts row by row, so the comparison staggers the clocks.
        """
        records = self._records(machines, _WARM_UP_ROWS + _SETTLE_S + seconds, staggered, period_ms)
        paced, timed = _WARM_UP_ROWS * machines, (_WARM_UP_ROWS + _SETTLE_S) * machines
        self._play(records[:paced], 0.0)
        self._play(records[paced:timed], 1 / machines)
        started, cpu_s = time.monotonic(), self._app.cpu_s()
        waits_ms = self._play(records[timed:], 1 / machines)
        median_ms, p99_ms = np.percentile(waits_ms, [50, 99]).tolist()
        return {
            "machines": machines,
            "recommendations": len(waits_ms),
            "median_ms": median_ms,
            "p99_ms": p99_ms,
            "cores": (self._app.cpu_s() - cpu_s) / (time.monotonic() - started),
            "peak_mb": self._app.peak_mb,
        }

    def _records(
        self, machines: int, rows: int, staggered: bool, period_ms: int
    ) -> list[tuple[str, int, bytes]]:
        """Each machine plays a stretch of one long drive, after a gap since its last."""
        idle = (self._log[TAGS["speed_mm_min"]] <= 0.1).cum_sum().to_numpy()
        starts = self._random.choice(
            np.flatnonzero(idle[rows + 1 :] == idle[: -rows - 1]), machines
        )
        steps = np.arange(rows)[:, None]
        offsets_ms = np.arange(machines) % 10 * 1_000 * staggered
        self._clock_ms += 3_600_000
        time_ms = (self._clock_ms + steps * period_ms + offsets_ms).ravel()
        frame = self._log[(starts + 1 + steps).ravel()].with_columns(pl.Series(TIME, time_ms))
        names = fleet_names(machines) * rows
        return list(zip(names, time_ms.tolist(), json_rows(frame), strict=True))

    def _play(self, records: list[tuple[str, int, bytes]], gap_s: float) -> list[float]:
        """The wait in ms for each record that is due advice, from the moment it was to be sent."""
        topics, started, sent_at = self._stage.topics, time.monotonic(), {}
        for place, (name, time_ms, value) in enumerate(records):
            while (early_s := started + place * gap_s - time.monotonic()) > 0:
                self._listen(early_s)
            self._producer.produce(
                topics["sensors"], value, name, topics.partition("sensors", name)
            )
            if time_ms % _CADENCE_MS == 0:
                sent_at[name, time_ms] = started + place * gap_s
        self.rows += len(records)
        deadline = time.monotonic() + _PATIENCE_S
        while not sent_at.keys() <= self._complete_at.keys():
            if self._app.ended() or time.monotonic() > deadline:
                raise self._app.failure("left records without advice")
            self._listen(0.05)
        self._producer.flush()
        self._app.ended()  # Notes the memory in use.
        return [1000 * (self._complete_at[key] - at) for key, at in sent_at.items()]

    def _listen(self, seconds: float) -> None:
        # The client waits in whole milliseconds, and would spin on less.
        first = self._consumer.poll(max(seconds, 0.001))
        for message in [first, *self._consumer.consume(1_000, 0)] if first else ():
            advice = self._decode(message.value())
            key = advice.machine, round(advice.time.timestamp() * 1000)
            self._arrivals[key] += 1
            if self._arrivals[key] == len(TASKS):
                self._complete_at[key] = time.monotonic()
