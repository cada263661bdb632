"""The columns of a ``policy`` message."""

import polars as pl

#: How far ahead of the head each point of a predicted path lies.
PATH_M = (4.0, 8.0, 12.0, 16.0, 20.0)

_NUMBERS = pl.List(pl.Float64())
SCHEMA: dict[str, pl.DataType] = {
    # The estimate of where the head is and where it points, from the design axis.
    "horizontal_mm": pl.Float64(),
    "vertical_mm": pl.Float64(),
    "heading_horizontal_mm_m": pl.Float64(),
    "heading_vertical_mm_m": pl.Float64(),
    "instruction": pl.String(),
    # In the order of needs.controls(machine). Null where only a direction is given.
    "setpoints": _NUMBERS,
    "changes": _NUMBERS,
    # Whether the controls stood at the advised setpoints over most of the last meter.
    "followed": pl.Boolean(),
    # At PATH_M, if the advice is followed. The 90% band is the path plus and minus this.
    "path_horizontal_mm": _NUMBERS,
    "path_vertical_mm": _NUMBERS,
    "path_band_mm": _NUMBERS,
    # The same if the controls stay as they are.
    "held_horizontal_mm": _NUMBERS,
    "held_vertical_mm": _NUMBERS,
    "held_band_mm": _NUMBERS,
    # How far ahead the held path leaves the tolerance; null if not within 20 m.
    "crossing_m": pl.Float64(),
}
