import logging
from pathlib import Path

import click

from borewise import options
from borewise.messages import open_site


@click.command()
@options.logs
@options.project_dir
@options.site_file
@options.machine_name
@options.follow
@click.option(
    "--recompute",
    is_flag=True,
    help="First cut all archived rows again, such as after late rows or a change of settings.",
)
def run(
    logs: tuple[Path, ...],
    folder: Path,
    site_file: Path | None,
    machine_name: str | None,
    follow: bool,
    recompute: bool,
) -> None:
    """Put logs (files or folders) through the pipeline into the archive, with no broker."""
    if not logs and (follow or not recompute):
        raise click.UsageError("Name at least one log, or a folder of logs.")
    from storage.health import beating
    from storage.logs.summary import Summary
    from streams.backfill import Backfill
    from streams.following import follow_logs

    project, site = open_site(folder, site_file)
    machine = site.machine(machine_name)
    backfill = Backfill(project, machine)
    if recompute:
        backfill.recompute_all()
    if follow:
        logging.basicConfig(format="%(asctime)s %(message)s")
        click.echo("Following. Ctrl-C stops, and the same command resumes.", err=True)
        with beating(project):
            summary = follow_logs(
                project,
                machine,
                logs,
                "archive",
                lambda blocks, live: backfill.add((block.rows for block in blocks), live),
            )
        click.echo(summary)
    elif logs:
        added = backfill.import_logs(logs, summary := Summary())
        click.echo(summary)
        if not summary.kept:
            raise click.ClickException("No row could be used.")
        if added < summary.kept:
            click.echo(f"{summary.kept - added:,} rows were in the archive already.")
    cycles = project.archive.count("cycles", machine.name)
    click.echo(f"{machine.name} has {cycles:,} cycle{'s' * (cycles != 1)} in {folder}.")
