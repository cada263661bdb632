"""The columns of an ``intervals`` message. docs/loads.md explains each."""

import polars as pl

from tunneling.intervals.needs import LOADS

_FIELDS = ("expected", "low", "high", "state", "state_low", "state_high")


def column(load: str, field: str) -> str:
    """Such as ``torque_low_knm``. A state has no unit."""
    return f"{load}_state" if field == "state" else LOADS[load].replace("_", f"_{field}_")


SCHEMA: dict[str, pl.DataType] = {
    name: pl.Int64() if name.endswith("state") else pl.Float64()
    for load, measured in LOADS.items()
    for name in (measured, *(column(load, field) for field in _FIELDS))
}
