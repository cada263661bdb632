"""Runs the benchmarks, and merges their figures into results.json."""

import importlib
import json
import os
import platform
import secrets
import tempfile
import time
import traceback
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click
import psutil

from benchmarks.inputs import FULL, SMALL, Inputs
from benchmarks.processes import Cost
from storage.files import atomic_write

#: The module and function of each part.
PARTS = {
    "stream": "stream.measure",
    "latency": "latency.measure",
    "backfill": "backfill.measure",
    "ppo": "ppo.measure",
    "cycles": "cycles.measure",
    "retrain": "commands.retrain",
    "commands": "commands.commands",
    "pages": "commands.pages",
    "evaluate": "commands.evaluate",
    "takeover": "soak.takeover",
    "soak": "soak.soak",
}
_DEFAULT = tuple(name for name in PARTS if name not in ("pages", "evaluate", "soak"))
_LIBRARIES = ("borewise", "quixstreams", "pandas", "polars", "scikit-learn", "stable-baselines3")


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("names", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--small", is_flag=True, help="Only check that they work. The figures mean little.")
@click.option("--seed", type=click.IntRange(0), help="Default: a fresh one.")
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep inputs and models under this folder, for another run with the same --seed.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Default: benchmarks/results.json, which --small leaves alone.",
)
def main(
    names: tuple[str, ...], small: bool, seed: int | None, keep: Path | None, out: Path | None
) -> None:
    """Run Borewise and its peers. With no names, run every part but pages, evaluate and soak."""
    seed = secrets.randbelow(1_000_000) if seed is None else seed
    out = out or (None if small else Path(__file__).with_name("results.json"))
    failed = []
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        size, label = (SMALL, "small") if small else (FULL, "full")
        inputs = Inputs(folder.resolve() / f"{label}-{seed}", seed, size)
        for name in names or _DEFAULT:
            click.echo(f"Running {name}, with seed {seed}...", err=True)
            started = time.monotonic()
            try:
                found = _plain(_measure(name, inputs))
            except Exception:  # The other parts are still worth their figures.
                traceback.print_exc()
                failed.append(name)
                continue
            took_s = round(time.monotonic() - started)
            found[f"{name}_run"] = {"seed": seed, "size": label, "took_s": took_s, **_computer()}
            click.echo(json.dumps(found, indent=2))
            if out:
                before = json.loads(out.read_text()) if out.exists() else {}
                with atomic_write(out) as temporary:
                    temporary.write_text(json.dumps(before | found, indent=2) + "\n")
    if failed:
        raise click.ClickException(f"These failed: {', '.join(failed)}.")


def _measure(name: str, inputs: Inputs) -> dict[str, Any]:
    module, function = PARTS[name].split(".")
    measure = getattr(importlib.import_module(f"benchmarks.{module}"), function)
    # These two make their own inputs.
    found: dict[str, Any] = measure(inputs.size.small if name in ("ppo", "cycles") else inputs)
    return {name: found} if name == "cycles" else found


def _plain(value: Any) -> Any:
    """As JSON holds it, to four figures."""
    if isinstance(value, Cost):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return float(f"{value:.4g}") if isinstance(value, float) else value


def _computer() -> dict[str, Any]:
    memory_gb = psutil.virtual_memory().total / 1e9
    return {
        "date": time.strftime("%Y-%m-%d"),
        "computer": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"{memory_gb:.0f} GB",
        "versions": ", ".join(f"{name} {version(name)}" for name in _LIBRARIES),
    }


if __name__ == "__main__":
    main()
