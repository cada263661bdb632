"""``borewise init``"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from tunneling.errors import BorewiseError

if TYPE_CHECKING:
    from storage.drafting.draft import Draft


@click.command()
@click.argument(
    "logs", metavar="LOG...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="site.toml",
    show_default=True,
    help="The site file to write.",
)
@click.option("--machine", "name", default="tbm", show_default=True, help="The machine's name.")
@click.option("--time-zone", help="Such as Asia/Shanghai or UTC+8. Default: a stated guess.")
@click.option("--encoding", help="Such as big5, if the names come out garbled.")
@click.option("--decimal", type=click.Choice([".", ","]), help="If the log does not show it.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def init(
    logs: tuple[Path, ...],
    out: Path,
    name: str,
    time_zone: str | None,
    encoding: str | None,
    decimal: Literal[".", ","] | None,
    force: bool,
) -> None:
    """Draft a site file from a log, or a folder of logs."""
    if out.exists() and any(map(out.samefile, logs)):
        raise BorewiseError(f"{out} is the log itself. Name another file with --out.")
    if out.exists() and not force:
        raise BorewiseError(f"{out} exists. Name another file with --out, or add --force.")

    from storage.drafting.draft import draft_site
    from storage.files import atomic_write
    from storage.site_file import zone_named
    from tunneling.site import FileSettings

    if time_zone:
        zone_named(time_zone)
    draft = draft_site(logs, name, time_zone, FileSettings(encoding=encoding, decimal=decimal))
    with atomic_write(out) as temporary:
        temporary.write_text(draft.text, encoding="utf-8")
    _report(draft)
    run = shlex.join(["borewise", "run", *map(str, logs), "--site", str(out)])
    click.echo(f"Wrote {out}. {'Fill it in, then' if draft.to_fill else 'Next'}: {run}")


def _report(draft: "Draft") -> None:
    from tunneling.gec import needs as ground
    from tunneling.intervals import needs as loads
    from tunneling.steering import needs as steering

    off = [area.lacking(draft.machine) for area in (ground, loads, steering) if draft.machine]
    sections = {
        "Matched": [f"{channel:<24} {entry}" for channel, entry in draft.matched.items()],
        "Not found": [", ".join(draft.unmatched)],
        "Assumptions to check": draft.assumptions,
        "Turned off": off,
        "You must fill in": draft.to_fill,
    }
    for title, lines in sections.items():
        if any(lines):
            click.echo("\n  ".join([f"{title}:", *filter(None, lines)]))
