"""``borewise simulate``."""

import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import click


@click.command()
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new or empty folder.",
)
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=click.Choice(["gripper", "shield"]),
    help="The kind of machine. Default: one of each.",
)
@click.option(
    "--days", type=click.FloatRange(0, 3660, min_open=True), default=7.0, show_default=True
)
@click.option(
    "--period",
    type=click.IntRange(1, 60),
    default=5,
    show_default=True,
    help="Seconds between two rows.",
)
@click.option(
    "--boring-share",
    type=click.FloatRange(0.05, 0.85),
    default=0.4,
    show_default=True,
    help="The share of the time spent boring.",
)
@click.option(
    "--start",
    type=click.DateTime(),
    default="2026-01-05",
    show_default=True,
    help="The time of the first row, in UTC.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def simulate(
    out: Path,
    kinds: tuple[Literal["gripper", "shield"], ...],
    days: float,
    period: int,
    boring_share: float,
    start: datetime,
    seed: int,
) -> None:
    """Write the logs, mapping, axis and site file of simulated drives."""
    from storage.simulated_logs import write_simulated
    from tunneling.simulator.scenario import Scenario

    if not days > 0:  # NaN is within every range.
        raise click.BadParameter("it must be a number.", param_hint="--days")
    start_ms = round(1000 * start.replace(tzinfo=UTC).timestamp())
    scenarios = [
        Scenario(kind, seed=seed, period_s=period, start_ms=start_ms, boring_share=boring_share)
        for kind in dict.fromkeys(kinds or ("gripper", "shield"))
    ]
    write_simulated(out, scenarios, 24 * days)
    click.echo(f"Wrote a simulated site to {out}. To read it in:")
    for scenario in scenarios:
        site = ["--site", str(out / "site.toml"), "--machine", scenario.kind]
        for command, source in (
            ("mapping", f"{scenario.kind}-mapping.csv"),
            ("run", scenario.kind),
        ):
            click.echo("  " + shlex.join(["borewise", command, str(out / source), *site]))
