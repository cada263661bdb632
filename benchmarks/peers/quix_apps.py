"""python -m benchmarks.peers.quix_apps passthrough|batched|row_by_row BROKER PREFIX ..."""

import gc
import sys
from collections import defaultdict
from datetime import UTC, datetime
from operator import itemgetter
from pathlib import Path
from typing import Any

from quixstreams import Application
from quixstreams.sinks import BatchingSink, SinkBatch

from benchmarks.peers.tags import CHANNELS, TIME


def application(broker: str, prefix: str, live: bool, commit_every: int = 0) -> Application:
    """On a backlog it commits by count alone, so that it never waits for a timer."""
    prompt = {"socket.nagle.disable": True}
    return Application(
        broker,
        consumer_group=f"{prefix}.quix",
        auto_offset_reset="earliest",
        commit_interval=5.0 if live else 3600.0,
        commit_every=commit_every,
        # At its default of a second, the client stands still each time its queue has been full.
        consumer_extra_config={"fetch.queue.backoff.ms": 10, **prompt},
        producer_extra_config={"linger.ms": 0 if live else 20, **prompt},
        loglevel="WARNING",
    )


def passthrough(broker: str, prefix: str, commit_every: str) -> Application:
    app = application(broker, prefix, False, int(commit_every))
    app.dataframe(app.topic(f"{prefix}.sensors")).to_topic(app.topic(f"{prefix}.guidance"))
    return app


def batched(broker: str, prefix: str, commit_every: str, models: str, out: str) -> Application:
    import numpy as np
    import pandas as pd

    from benchmarks.peers.archive import Archiver

    app = application(broker, prefix, False, int(commit_every))
    archiver, producer = Archiver(Path(models), Path(out)), app.get_producer()
    cells = itemgetter(TIME, *CHANNELS)

    class Sink(BatchingSink):
        def write(self, batch: SinkBatch) -> None:
            rows, tables = defaultdict(list), defaultdict(list)
            for item in batch:
                rows[item.key].append(item.value)
            for key, values in rows.items():
                numbers = np.fromiter(map(cells, values), (float, len(CHANNELS) + 1), len(values))
                log = pd.DataFrame(numbers[:, 1:], columns=CHANNELS)
                log[TIME], log["machine"] = numbers[:, 0].astype(np.int64), key.decode()
                tables["samples"].append(log)
                for name, frame in archiver.process(key.decode(), log).items():
                    tables[name].append(frame)
                    for line in frame.to_json(orient="records", lines=True).splitlines():
                        producer.produce(f"{prefix}.{name}", line, key)
            archiver.store({name: pd.concat(parts) for name, parts in tables.items()})

        def flush(self) -> None:
            super().flush()  # type: ignore[no-untyped-call]
            producer.flush()

    app.dataframe(app.topic(f"{prefix}.sensors")).sink(Sink())
    return app


def row_by_row(broker: str, prefix: str, models: str) -> Application:
    """Keeps no archive, so that nothing holds up its advice."""
    import orjson

    from benchmarks.peers.advice import History, Models
    from benchmarks.peers.cutting import RowCutter

    app, advisor = application(broker, prefix, True), Models(Path(models), row_by_row=True)
    producer, cells = app.get_producer(), itemgetter(*CHANNELS)
    machines = defaultdict[bytes, tuple[RowCutter, History]](lambda: (RowCutter(), History()))

    def advise(row: dict[str, Any], key: bytes, *_: object) -> None:
        cutter, history = machines[key]
        tick, cycles = cutter.feed(row[TIME], cells(row))
        messages = [("cycles", cycle) for cycle in cycles]
        for name, columns in advisor.advise(history, tick).items() if tick else ():
            messages.append((name, {column: each[0] for column, each in columns.items()}))
        for name, message in messages:
            message |= {
                "machine": key.decode(),
                TIME: datetime.fromtimestamp(message[TIME] / 1000, UTC),
            }
            text = orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY)
            producer.produce(f"{prefix}.{name}", text, key)

    app.dataframe(app.topic(f"{prefix}.sensors")).update(advise, metadata=True)
    return app


if __name__ == "__main__":
    built = globals()[sys.argv[1]](*sys.argv[2:])
    # As Borewise's worker does: at the default, the collector runs all the time.
    gc.freeze()
    gc.set_threshold(100_000)
    built.run()
