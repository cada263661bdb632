"""``borewise alignment``."""

import math
from pathlib import Path

import click

MOST_POINTS = 1_000_000


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--name", help="The alignment, where a LandXML file has several.")
@click.option(
    "--every",
    "every_m",
    required=True,
    type=float,
    metavar="METERS",
    help="The distance between two points.",
)
def alignment(file: Path, name: str | None, every_m: float) -> None:
    """Print points along a design axis, as CSV.

    FILE is LandXML or a coordinate list. The points are at even distances from the start of the
    axis, and its last point follows. All values are in meters.
    """
    from storage.axis_file import read_axis

    if not 0.001 <= every_m < math.inf:
        raise click.BadParameter("it must be 0.001 or more.", param_hint="--every")
    axis = read_axis(file, name)
    if axis.length_m / every_m > MOST_POINTS:
        raise click.BadParameter(
            f"it gives more than {MOST_POINTS:,} points on {axis.length_m:,.0f} m.",
            param_hint="--every",
        )
    lines = (
        ",".join("" if math.isnan(value) else f"{value:z.4f}" for value in point)
        for point in zip(*(column.tolist() for column in axis.stations(every_m)), strict=True)
    )
    click.echo("\n".join(["chainage_m,easting,northing,elevation", *lines]))
