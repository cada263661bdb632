import importlib
from pathlib import Path

import click

from borewise.commands.train import TASK
from borewise.options import machine_name, project_dir, site_file


@click.command()
@click.argument("task", type=TASK)
@click.argument("files", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--mapping",
    "mapping_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The geologist's mapping sheet. Default: the archive's mapping, if there are no FILES.",
)
@click.option(
    "--test-from",
    metavar="X",
    help="Score from this chainage, ring or local time on. Write 'ring 900' if it could be either.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for scores.json, predictions.csv and report.html.",
)
@click.option("--full", is_flag=True, help="For policy: train PPO for the paper's million steps.")
@machine_name
@site_file
@project_dir
def evaluate(
    task: str,
    files: tuple[Path, ...],
    mapping_file: Path | None,
    test_from: str | None,
    out: Path,
    full: bool,
    machine_name: str | None,
    site_file: Path | None,
    folder: Path,
) -> None:
    """Score a task forward in time, beside the paper's method and trivial rivals.

    Reads FILES, or else the archive. With no FILES, policy runs on the simulator, and so does
    attitude where there is no archive. Nothing that is served changes.
    """
    import dataclasses

    from batch.scoring import score_lines
    from batch.split import first_tested_tick
    from storage.drives import drive_of_files, load_drive
    from storage.mapping_sheet import read_mapping
    from storage.project import Project
    from tunneling.errors import BorewiseError
    from tunneling.mapping import Mapping

    project = Project(folder)
    archived = not files and task != "policy" and bool(project.archive.spans("samples"))
    if full and task != "policy":
        raise click.UsageError("--full is for the task policy.")
    drive = None
    if files or archived:
        machine = project.site(site_file).machine(machine_name)
        mapping = Mapping.of(read_mapping(mapping_file, machine)) if mapping_file else None
        drive = drive_of_files(machine, files) if files else load_drive(project, machine)
        if mapping is not None:
            drive = dataclasses.replace(drive, mapping=mapping)
    elif task in ("gec", "intervals"):
        raise BorewiseError(f"The archive in {folder} is empty. Name the logs to score.")
    elif test_from or mapping_file:
        raise click.UsageError("--test-from and --mapping need FILES: this would be simulated.")
    start = first_tested_tick(drive, test_from) if drive and test_from else None
    out.mkdir(parents=True, exist_ok=True)

    steering = task in ("attitude", "policy")
    area = importlib.import_module(f"batch.{'steering' if steering else task}.evaluation")
    run = getattr(area, f"evaluate_{task}" if steering else "evaluate")
    scores = run(drive, start, out, **({"full": full} if task == "policy" else {}))
    if drive is None:
        click.echo("On simulated drives:")
    click.echo("\n".join(score_lines(scores, getattr(area, "HEADLINE", ()))))
    click.echo(f"Report: {out / 'report.html'}")
