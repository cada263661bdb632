"""The ``borewise`` command."""

import importlib
import os
from typing import Any

import click

from tunneling.errors import BorewiseError

#: Each is the function of that name in the module of that name in ``borewise.commands``.
COMMANDS = (
    "demo",
    "init",
    "run",
    "replay",
    "worker",
    "status",
    "mapping",
    "train",
    "models",
    "evaluate",
    "alignment",
    "dashboard",
    "report",
    "query",
    "simulate",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"borewise.commands.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly when the reader of a pipe has gone.
        except (BorewiseError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="borewise")
def main() -> None:
    """Ground class, load intervals and steering advice for tunnel boring machines."""
    # The models are small. On a busy computer these pools' threads spin while they wait for one
    # another, and training takes a hundred times as long.
    for pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(pool, "1")
