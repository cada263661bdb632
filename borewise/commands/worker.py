from pathlib import Path

import click

from borewise import options
from borewise.messages import open_site


@click.command()
@options.project_dir
@options.site_file
@options.broker
@options.partitions
@click.option("--metrics-port", type=click.IntRange(1, 65535), help="Serve /metrics and /health.")
@click.option("--metrics-host", default="127.0.0.1", show_default=True)
@click.option("--verbose", is_flag=True, help="Also log tracebacks, and what Faust reports.")
def worker(
    folder: Path,
    site_file: Path | None,
    broker: str | None,
    partitions: int,
    metrics_port: int | None,
    metrics_host: str,
    verbose: bool,
) -> None:
    """Run intake, the agents and the archiver on Kafka, until stopped."""
    from streams.supervision import supervise
    from streams.worker_log import start_log

    start_log(verbose)
    project, site = open_site(folder, site_file)
    metrics_at = (metrics_host, metrics_port) if metrics_port else None
    supervise(project, site, broker, partitions, metrics_at)
