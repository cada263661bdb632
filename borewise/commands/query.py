import sys
from pathlib import Path

import click

from borewise import options


@click.command()
@click.argument("sql")
@options.project_dir
def query(sql: str, folder: Path) -> None:
    """Run SQL on the archive and print CSV.

    The tables are samples, track, cycles, rings, gec, intervals, policy, alerts, rejected and
    mapping. Times are UTC.
    """
    from storage.archive import Archive
    from storage.csv_export import write_csv

    if not folder.is_dir():
        raise click.ClickException(f"There is no project folder {folder}. Name it with --dir.")
    write_csv(Archive(folder / "archive"), sql, sys.stdout.buffer)
