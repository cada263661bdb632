"""Keeps a worker running. Its one way to recover is the one a crash takes: start again."""

import asyncio
import logging
import os
import signal
import sys
import time
from typing import NoReturn

from storage.health import Heartbeat, Pulse
from storage.project import Project
from streams import metrics
from streams.connection import Connection
from streams.topics import ensure_topics
from streams.worker import Worker
from tunneling.errors import BorewiseError
from tunneling.site import Site

log = logging.getLogger("borewise")

#: Set once the worker has reached Kafka. From then on an outage is waited out.
_HAS_RUN = "BOREWISE_WORKER_HAS_RUN"


def supervise(
    project: Project,
    site: Site,
    broker: str | None,
    partitions: int,
    metrics_at: tuple[str, int] | None,
) -> NoReturn:
    connection = Connection.to(broker)
    worker: Worker | None = None
    waiting = "The worker is starting."
    if metrics_at:
        metrics.serve(*metrics_at, lambda: worker.trouble() if worker else waiting)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    while worker is None:
        try:
            topics = ensure_topics(connection, site.topic_prefix, partitions)
            worker = Worker(project, site, connection, topics)
        except BorewiseError as error:
            if _HAS_RUN not in os.environ:
                raise
            log.error(waiting := str(error))
            Pulse(project).beat(Heartbeat(time.time(), waiting))
            time.sleep(1)
    os.environ[_HAS_RUN] = "1"

    # Faust's consumer thread outlives a failure, so the process ends without waiting for threads.
    try:
        asyncio.new_event_loop().run_until_complete(worker.run())
    except BorewiseError as error:
        log.error("%s", error)
        os._exit(1)
    except Exception as error:
        log.error("The worker failed: %r", error, exc_info=log.isEnabledFor(logging.DEBUG))
        if worker.stopping.is_set():
            os._exit(1)
        Pulse(project).beat(Heartbeat(time.time(), f"The worker is restarting after {error!r}."))
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        time.sleep(1)
        os.execv(sys.executable, sys.orig_argv)
    os._exit(0)
