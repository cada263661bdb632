import os
import re
import signal
from pathlib import Path
from types import FrameType

import click

from borewise.options import machine_name, project_dir, site_file

#: The attitude model is a part of the policy.
TASK = click.Choice(["gec", "intervals", "attitude", "policy"], case_sensitive=False)
_UNITS_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


def _seconds(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|min|h|d)", text.strip().lower())
    if not found or (seconds := float(found[1]) * _UNITS_S[found[2]]) < 1:
        raise click.BadParameter("give a time of at least a second, such as 30m, 6h or 1d")
    return seconds


@click.command()
@click.argument("task", type=TASK, required=False)
@click.option(
    "--every",
    "every_s",
    metavar="6h",
    callback=_seconds,
    help="Keep running: retrain this often, and sooner when live scores drift.",
)
@click.option("--quick", is_flag=True, help="Smaller models, for a first look.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
@machine_name
@site_file
@project_dir
def train(
    task: str | None,
    every_s: float | None,
    quick: bool,
    seed: int,
    machine_name: str | None,
    site_file: Path | None,
    folder: Path,
) -> None:
    """Retrain from the archive, score, and promote what wins.

    With no TASK, trains all. A candidate is served only if it beats the served model and the
    trivial rival on later data that neither has learned from.
    """

    def stop(number: int, frame: FrameType | None) -> None:
        # Safe at any moment, since the registry changes in one step. An exception would not do:
        # native code that calls back into Python can swallow it. A single job was cut short.
        os._exit(0 if every_s else 128 + number)

    signal.signal(signal.SIGTERM, stop)

    import msgspec

    from batch.schedule import keep_training
    from batch.training import train_machine
    from storage.project import Project
    from tunneling.errors import BorewiseError
    from tunneling.model import TASKS
    from tunneling.site import Site

    project = Project(folder)
    tasks = [each for each in TASKS if task is None or each == task.replace("attitude", "policy")]

    def read_site() -> Site:
        site = project.site(site_file)
        if machine_name is None:
            return site
        return msgspec.structs.replace(site, machines={machine_name: site.machine(machine_name)})

    machines = read_site().machines.values()
    if every_s:
        for outcome in keep_training(project, read_site, tasks, every_s, quick, seed):
            click.echo(outcome)
    if not project.archive.spans("samples"):
        raise BorewiseError(f"The archive in {folder} is empty. Add logs with `borewise run`.")
    failed = False
    for machine in machines:
        for outcome in train_machine(project, machine, tasks, quick, seed):
            click.echo(outcome)
            failed |= outcome.failed
    if failed:
        raise BorewiseError("Some training failed. What was served for those tasks still is.")
