import logging
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import click

from borewise import options

_LOCAL_TIME = click.DateTime(["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"])


@click.command()
@options.logs
@options.project_dir
@options.site_file
@options.machine_name
@options.broker
@options.partitions
@click.option(
    "--speed",
    type=click.FloatRange(0),
    default=0.0,
    help="1 is the recorded pace and N is N times faster. Default: 0, flat out.",
)
@options.follow
@click.option("--from", "start", type=_LOCAL_TIME, help="The first time to send, in site time.")
@click.option("--to", "end", type=_LOCAL_TIME, help="The last time to send.")
def replay(
    logs: tuple[Path, ...],
    folder: Path,
    site_file: Path | None,
    machine_name: str | None,
    broker: str | None,
    partitions: int,
    speed: float,
    follow: bool,
    start: datetime | None,
    end: datetime | None,
) -> None:
    """Send logs into the sensors topic, in time order. With no logs, send the archive's rows."""
    if follow and (start or end or not logs):
        raise click.UsageError("--follow takes logs or folders, and no --from or --to.")
    from zoneinfo import ZoneInfo

    from storage.convert import Converted
    from storage.logs.summary import Summary
    from storage.project import Project
    from storage.samples import samples_frame
    from storage.writing import END_OF_TIME
    from streams.connection import Connection
    from streams.following import follow_logs
    from streams.replay import Replayer, producing, staged
    from streams.topics import ensure_topics
    from tunneling.rows import NO_TIME

    project = Project(folder)
    site = project.site(site_file)
    machine = site.machine(machine_name)
    connection = Connection.to(broker)
    topics = ensure_topics(connection, site.topic_prefix, partitions)
    first_ms, last_ms = (
        int(time.replace(tzinfo=ZoneInfo(machine.time_zone)).timestamp() * 1000) if time else limit
        for time, limit in ((start, NO_TIME), (end, END_OF_TIME))
    )
    with producing(connection) as producer:
        replayer = Replayer(producer, topics, machine, speed)

        def deliver(blocks: Iterator[Converted], _: bool) -> None:
            for block in blocks:
                sum(replayer.send(samples_frame([(machine.name, block.rows)]), block.repeats))

        if follow:
            logging.basicConfig(format="%(asctime)s %(message)s")
            click.echo("Following. Ctrl-C stops, and the same command resumes.", err=True)
            click.echo(follow_logs(project, machine, logs, topics["sensors"], deliver))
            return
        if logs:
            with staged(logs, machine, summary := Summary()) as archive:
                click.echo(summary)
                sent = replayer.send_archive(archive, first_ms, last_ms)
        else:
            sent = replayer.send_archive(project.archive, first_ms, last_ms)
    if not sent:
        raise click.ClickException(f"There are no rows of {machine.name} to send.")
    click.echo(f"Sent {sent:,} rows to {topics['sensors']}.")
