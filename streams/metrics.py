"""A worker's Prometheus metrics and health check."""

import threading
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import Counter, Gauge, Histogram, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from tunneling.model import TASKS, Task

ROWS = Counter("borewise_rows", "Rows that intake accepted")
REJECTED = Counter("borewise_rejected", "Records and rows sent to the rejected topic")
LATE_ROWS = Counter("borewise_late_rows", "Late or repeated rows, which left live state alone")
LOST_OFFSETS = Counter("borewise_lost_offsets", "Records deleted by retention before being read")
PUBLISHED = Counter("borewise_published", "Messages published", ["topic"])
LAG = Gauge("borewise_lag", "Records or frames waiting in Kafka", ["stage"])
PAUSED = Gauge("borewise_paused_machines", "Machines that wait for a missing model")
LATENCY = Histogram(
    "borewise_latency_seconds", "From the oldest sensor record of a frame to sending its outputs"
)
_MODEL = Gauge("borewise_model_version", "The version served, 0 for none", ["machine", "task"])


def show_models(machine: str, versions: dict[Task, str]) -> None:
    for task in TASKS:
        _MODEL.labels(machine, task).set(int(versions.get(task, "v0").lstrip("v")))


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_: Any) -> None:
        """A scrape is not worth a line in the log."""


def serve(host: str, port: int, trouble: Callable[[], str | None]) -> None:
    """``/health`` answers 200, or 503 with the trouble. Any other path gives the metrics."""
    give_metrics = make_wsgi_app()

    def answer(request: dict[str, Any], respond: Any) -> Iterable[bytes]:
        if request["PATH_INFO"] != "/health":
            body: Iterable[bytes] = give_metrics(request, respond)
            return body
        problem = trouble()
        status = "503 Service Unavailable" if problem else "200 OK"
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [(problem or "ok").encode()]

    server = make_server(host, port, answer, ThreadingWSGIServer, _Quiet)
    threading.Thread(target=server.serve_forever, daemon=True).start()
