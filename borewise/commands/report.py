from datetime import datetime
from pathlib import Path
from typing import Literal

import click

from borewise import options

_DATE = click.DateTime(["%Y-%m-%d"])


@click.command()
@click.argument("kind", type=click.Choice(["shift", "day", "ring", "cycle"]), required=False)
@options.project_dir
@options.site_file
@options.machine_name
@click.option("--date", "day", type=_DATE, help="The day, or the day on which the shift starts.")
@click.option("--to-date", "last_day", type=_DATE, help="The last day, for a week or a month.")
@click.option("--shift", help="The shift's name. With --date alone: each shift of that day.")
@click.option("--number", type=int, help="The ring or cycle.")
@click.option("--to-number", "last_number", type=int, help="The last ring or cycle of several.")
@click.option("--language", type=click.Choice(["en", "zh"]), default="en", show_default=True)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to. Default: reports in the project folder.",
)
def report(
    kind: Literal["shift", "day", "ring", "cycle"] | None,
    folder: Path,
    site_file: Path | None,
    machine_name: str | None,
    day: datetime | None,
    last_day: datetime | None,
    shift: str | None,
    number: int | None,
    last_number: int | None,
    language: str,
    out: Path | None,
) -> None:
    """Write a shift, day, ring or cycle report, as Excel and as a printable page.

    By default each machine gets a report on its latest shift, or on all its rings or cycles if its
    rows have no times.
    """
    from storage.project import Project
    from storage.reports.request import Request, write_reports
    from tunneling.labels.language import Language

    project = Project(folder)
    first, last = (each.date() if each else None for each in (day, last_day))
    request = Request(kind, first, last, shift, number, last_number)
    site, out = project.site(site_file), out or folder / "reports"
    for path in write_reports(project, site, machine_name, Language(language), request, out):
        click.echo(path)
