from pathlib import Path

import click

from borewise import options


@click.command()
@options.project_dir
@click.option("--check", is_flag=True, help="End with status 1 unless a worker runs and is well.")
def status(folder: Path, check: bool) -> None:
    """Show each machine's state: boring, machine stopped, feed lost or worker stuck."""
    import time
    from datetime import datetime
    from zoneinfo import ZoneInfo

    from storage.health import heartbeats, machine_health, worker_trouble
    from storage.project import Project

    project = Project(folder)
    site, machines = project.site(), machine_health(project)
    beats = heartbeats(project)
    for path, beat in beats.items():
        state = beat.trouble or f"{beat.lag:,} waiting in Kafka"
        click.echo(f"Worker {path.stem}: seen {time.time() - beat.at:.0f} s ago; {state}")
    for health in machines:
        line = f"{health.name}: {health.state}. {health.detail}"
        if health.last_row_ms is not None:
            zone = ZoneInfo(site.machines[health.name].time_zone)
            last_row = datetime.fromtimestamp(health.last_row_ms / 1000, zone)
            line += f" Last row: {last_row:%Y-%m-%d %H:%M:%S %Z}."
        click.echo(line)
    trouble = worker_trouble(list(beats.values()), time.time())
    if check and (trouble or any(health.state == "worker stuck" for health in machines)):
        raise SystemExit(1)
