"""A stretch of simulated history, training on it, and then the machines boring on."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
from msgspec.structs import replace

from storage.convert import convert
from storage.health import beating
from storage.mapping_store import add_mapping
from storage.progress import progress_bar
from storage.project import Project
from storage.simulated_logs import mapping_entries
from streams.backfill import Backfill
from streams.following import until_stopped
from tunneling.errors import BorewiseError
from tunneling.model import TASKS
from tunneling.rows import Rows
from tunneling.simulator.logs import Chunk, Simulation
from tunneling.simulator.scenario import Scenario, site_of
from tunneling.site import Machine, Site

_PERIOD_S = 5.0
_HISTORY_ROWS = 90_000
#: Rows a second while live: 20 times the real pace.
_LIVE_ROWS = 4
#: A headless demo goes on for this many rows once the models are there.
_CLOSING_ROWS = 1_500

_Deliver = Callable[[Machine, Rows, bool], object]


def show(folder: Path, broker: str | None, headless: bool) -> None:
    stopping, project = until_stopped(), Project(folder)
    start_ms = int((time.time() - _HISTORY_ROWS * _PERIOD_S) // 3600) * 3_600_000
    scenarios = [
        Scenario(
            kind=kind,
            seed=2,  # Drives on which every first model beats its rival, and so is served.
            period_s=_PERIOD_S,
            start_ms=start_ms,
            boring_share=0.8,
            run_m=8.0,
            mapping_lag_m=3.0,
        )
        for kind in ("gripper", "shield")
    ]
    # New topics each time: a worker would pass over times that it has seen in an earlier demo.
    site = replace(site_of(scenarios), topic_prefix=f"borewise-demo-{time.time_ns():x}")
    project.remember(site)
    simulations = [Simulation(scenario) for scenario in scenarios]

    with ExitStack() as stack:
        deliver = stack.enter_context(
            _through_kafka(project, site, broker) if broker else _in_process(project, site)
        )

        def bore(count: int, live: bool) -> dict[str, int]:
            """Returns the time of each machine's last row."""
            chunks = [(each.machine, each.rows(count)) for each in simulations]
            for machine, chunk in chunks:
                _hand_on(project, deliver, machine, chunk, live)
            return {machine.name: int(chunk.time_ms[-1]) for machine, chunk in chunks}

        def archived(last_ms: dict[str, int]) -> None:
            with progress_bar("Archiving", None, "s") as bar:
                while not stopping.is_set() and last_ms != {
                    name: span.last_ms for name, span in project.archive.spans("samples").items()
                }:
                    time.sleep(0.5)
                    bar.update(0.5)

        click.echo("Simulating five days of a gripper TBM and an earth-pressure shield.")
        with progress_bar("Simulating", _HISTORY_ROWS) as bar:
            last_ms = bore(_HISTORY_ROWS, live=False)
            bar.update(_HISTORY_ROWS)
        archived(last_ms)
        click.echo("Training on that history. Advice starts as each model is ready.")
        training = stack.enter_context(_command("train", "--quick", "--dir", folder))
        while not stopping.is_set() and not (headless and training.poll() is not None):
            started = time.monotonic()
            if not headless:
                bore(_LIVE_ROWS, live=True)
            time.sleep(max(started + 1 - time.monotonic(), 0))
        if not stopping.is_set():
            archived(bore(_CLOSING_ROWS, live=True))
            _sum_up(project)


def _hand_on(
    project: Project, deliver: _Deliver, machine: Machine, chunk: Chunk, live: bool
) -> None:
    if chunk.mapping:
        add_mapping(project.archive, machine, mapping_entries(chunk.mapping))
    deliver(machine, convert(machine, chunk.raw).rows, live)


@contextmanager
def _in_process(project: Project, site: Site) -> Iterator[_Deliver]:
    backfills = {name: Backfill(project, machine) for name, machine in site.machines.items()}
    with beating(project):
        yield lambda machine, rows, live: backfills[machine.name].add([rows], live)


@contextmanager
def _through_kafka(project: Project, site: Site, broker: str) -> Iterator[_Deliver]:
    from storage.samples import samples_frame
    from streams.connection import Connection
    from streams.replay import Replayer, producing
    from streams.topics import ensure_topics

    connection = Connection.to(broker)
    topics = ensure_topics(connection, site.topic_prefix)
    worker = _command("worker", "--dir", project.folder, "--broker", broker)
    with worker, producing(connection) as producer:
        yield lambda machine, rows, _: sum(
            Replayer(producer, topics, machine, 0).send(samples_frame([(machine.name, rows)]))
        )


@contextmanager
def _command(*arguments: object) -> Iterator["subprocess.Popen[bytes]"]:
    # The demo's own site is the one that its folder remembers, whatever the environment names.
    environment = {key: value for key, value in os.environ.items() if key != "BOREWISE_SITE"}
    command = [sys.executable, "-m", "borewise", *map(str, arguments)]
    with subprocess.Popen(command, env=environment) as process:
        try:
            yield process
        finally:
            process.terminate()


def _sum_up(project: Project) -> None:
    click.echo(f"\nSimulated drives in {project.folder}:")
    lacking = []
    for name in project.site().machines:
        counts = [f"{project.archive.count('cycles', name):,} cycles"]
        for task in TASKS:
            sql = f"SELECT count(*) FROM {task} WHERE status = 'ok'"
            count = project.archive.query(sql, machine=name).item()
            counts.append(f"{count:,} {task} recommendations")
            lacking += [] if count else [f"{task} for {name}"]
        click.echo(f"  {name}: {', '.join(counts)}")
    if lacking:
        raise BorewiseError(f"The demo gave no {', '.join(lacking)}.")
    click.echo(f"See them with: borewise dashboard --dir {project.folder}")
