from pathlib import Path

import click

from borewise import options


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@options.machine_name
@options.site_file
@options.project_dir
def mapping(file: Path, machine_name: str | None, site_file: Path | None, folder: Path) -> None:
    """Add or correct the geologist's mapped classes.

    FILE is a CSV file or workbook with a class for each interval of chainages, rings or times. It
    replaces earlier classes where it differs from them; the mapping table keeps the history.
    """
    from storage.mapping_sheet import read_mapping
    from storage.mapping_store import add_mapping, current_intervals
    from storage.project import Project

    project = Project(folder)
    site = project.site(site_file)
    machine = site.machine(machine_name)
    entries = read_mapping(file, machine)
    project.remember(site)
    added = add_mapping(project.archive, machine, entries)
    click.echo(f"Read {len(entries):,} intervals for {machine.name}: {added:,} new or corrected.")

    standing = current_intervals(project.archive, machine).sort("gec")
    for (name,), rows in standing.group_by("class_name", maintain_order=True):
        meters = (rows["to_chainage_m"] - rows["from_chainage_m"]).sum()
        rings = (rows["to_ring"] - rows["from_ring"] + 1).sum()
        hours = (rows["to_time"] - rows["from_time"]).dt.total_seconds().sum() / 3600
        extents = {"m": meters, "rings": rings, "h": hours}
        extent = ", ".join(f"{size:,.8g} {unit}" for unit, size in extents.items() if size)
        click.echo(f"  {name}: {extent}")
