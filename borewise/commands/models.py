from pathlib import Path
from typing import TYPE_CHECKING

import click

from borewise.commands.train import TASK
from borewise.options import machine_name, project_dir, site_file

if TYPE_CHECKING:
    from storage.registry import DataRange, Registry
    from tunneling.model import Task

_ARGUMENTS = {"list": 0, "show": 2, "pin": 2, "unpin": 1, "rollback": 1}


@click.command()
@click.argument("action", type=click.Choice(list(_ARGUMENTS)), default="list")
@click.argument("task", type=TASK, required=False)
@click.argument("version", required=False)
@machine_name
@site_file
@project_dir
def models(
    action: str,
    task: str | None,
    version: str | None,
    machine_name: str | None,
    site_file: Path | None,
    folder: Path,
) -> None:
    """List, pin and roll back models. Running workers follow at once.

    \b
    borewise models [list [TASK]]
    borewise models show TASK VERSION    its card, as JSON
    borewise models pin TASK VERSION     serve it, whatever training finds
    borewise models unpin TASK           let training promote again
    borewise models rollback TASK        pin the version served before
    """
    import msgspec

    from storage.project import Project
    from tunneling.errors import BorewiseError
    from tunneling.model import TASKS

    if (task is not None) + (version is not None) < _ARGUMENTS[action]:
        raise click.UsageError(
            f"{action} needs {' and '.join(['TASK', 'VERSION'][: _ARGUMENTS[action]])}."
        )
    if version and _ARGUMENTS[action] < 2:
        raise click.UsageError(f"{action} takes no VERSION. To serve {version}, use pin.")
    project = Project(folder)
    registry, names = project.registry, project.registry.machines()
    if machine_name:
        names = [name for name in names if name == machine_name]
    elif site_file:
        names = [name for name in names if name in project.site(site_file).machines]
    tasks = [each for each in TASKS if task is None or each == task.replace("attitude", "policy")]
    none = f"There are no models{f' of {machine_name}' if machine_name else ''} in {folder}."
    if action == "list":
        lines = [
            line for name in names for each in tasks for line in _listing(registry, name, each)
        ]
        click.echo("\n".join(lines) or f"{none} `borewise train` makes them.")
        return
    if len(names) != 1:
        raise BorewiseError(f"Choose with --machine: {', '.join(names)}." if names else none)
    name, chosen = names[0], tasks[0]
    if action == "show" and version:
        click.echo(msgspec.json.format(msgspec.json.encode(registry.card(name, chosen, version))))
    elif action == "unpin":
        registry.unpin(name, chosen)
        click.echo(f"Training may replace the {chosen} model of {name} again.")
    else:
        if version:
            registry.pin(name, chosen, version)
        else:
            version = registry.rollback(name, chosen)
        click.echo(
            f"{name} now serves {chosen} {version}, pinned until `borewise models unpin {chosen}`."
        )


def _listing(registry: "Registry", name: str, task: "Task") -> list[str]:
    pointer, lines = registry.pointer(name, task), []
    cards = {card.version: card for card in registry.cards(name) if card.task == task}
    for version in sorted({*cards, *pointer.history[-1:]}):
        card = cards.get(version)
        state = "retired" if card and card.trial.promoted else "not promoted"
        if version == pointer.version:
            state = "served, pinned" if pointer.pinned else "served"
        lines.append(f"{name} {task} {version}: {state}")
        if version == pointer.version and (fault := registry.fault(name, task, version)):
            lines.append(f"  {fault}")
        if card:
            lines += [
                f"  made     {card.created:%F %R} UTC, seed {card.trial.seed}",
                f"  learned  {_stretch(card.trial.trained_on)}",
                f"  tested   {_stretch(card.trial.tested_on)}",
                f"  {card.trial.reason}",
            ]
    return lines


def _stretch(stretch: "DataRange") -> str:
    parts = [f"{stretch.ticks:,} ticks"]
    if stretch.start_time and stretch.end_time:
        parts.append(f"{stretch.start_time:%F %R} to {stretch.end_time:%F %R} UTC")
    if stretch.start_chainage_m is not None:
        parts.append(f"chainage {stretch.start_chainage_m:.1f} to {stretch.end_chainage_m:.1f} m")
    return ", ".join(parts)
