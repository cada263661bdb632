"""What commands say as they start."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from borewise.demo.folder import MARK

if TYPE_CHECKING:
    from storage.project import Project
    from tunneling.site import Site


def open_site(folder: Path, site_file: Path | None) -> "tuple[Project, Site]":
    """The project, which now remembers this site. Says what its channels do not allow."""
    from storage.project import Project
    from tunneling.pipeline import turned_off

    project = Project(folder)
    site = project.site(site_file)
    if (folder / MARK).exists() and not site.simulated:
        raise click.ClickException(
            f"{folder} is the demo's, which replaces it. Choose another --dir."
        )
    project.remember(site)
    for name, machine in site.machines.items():
        for reason in turned_off(machine).values():
            click.echo(f"{name}: {reason}", err=True)
    return project, site
