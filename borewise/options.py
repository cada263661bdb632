"""The options that commands share."""

from pathlib import Path

import click

project_dir = click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="borewise-data",
    envvar="BOREWISE_DIR",
    show_default=True,
    help="The project folder, with the archive and the models.",
)
site_file = click.option(
    "--site",
    "site_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    envvar="BOREWISE_SITE",
    help="The site file. Default: the one the project folder last ran with, else ./site.toml.",
)
machine_name = click.option(
    "--machine", "machine_name", help="The machine, where the site has several."
)
broker = click.option(
    "--broker", envvar="BOREWISE_BROKER", metavar="HOST:PORT", help="Kafka's bootstrap servers."
)
partitions = click.option(
    "--partitions",
    type=click.IntRange(1, 1024),
    default=4,
    show_default=True,
    help="For topics that do not exist yet. One worker a partition is the most that helps.",
)
logs = click.argument("logs", nargs=-1, type=click.Path(exists=True, path_type=Path))
follow = click.option(
    "--follow", is_flag=True, help="Keep watching the logs as a logger writes them, until stopped."
)
