"""Every table's columns, and the step from the pipeline's arrays to Polars frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from tunneling import mapping
from tunneling.advice import Columns
from tunneling.channels import CHANNELS
from tunneling.cycles import message as cycles
from tunneling.gec import message as gec
from tunneling.intervals import message as intervals
from tunneling.rows import NO_TIME
from tunneling.steering import message as policy

_ROW: dict[str, pl.DataType] = {"id": pl.String(), "machine": pl.String(), "time": cycles.INSTANT}
_AT_TICK = _ROW | {"chainage_m": pl.Float64(), "ring": pl.Int64()}
_ADVICE = _AT_TICK | {
    "model_version": pl.String(),
    "in_training": pl.Boolean(),
    "live": pl.Boolean(),
    "status": pl.String(),
    "reason": pl.String(),
}
#: The channels that ``track`` shows at each tick. Chainage and ring come from the tracker.
TRACK_CHANNELS = tuple(name for name in CHANNELS if name not in _AT_TICK)

SCHEMAS: dict[str, Mapping[str, pl.DataType]] = {
    # Each machine adds the columns of its source.
    "samples": _ROW | {"id": pl.Int64()} | dict.fromkeys(CHANNELS, pl.Float64()),
    "track": _AT_TICK
    | {"distance_m": pl.Float64(), "phase": pl.String(), "guidance_age_s": pl.Float64()}
    | dict.fromkeys(TRACK_CHANNELS, pl.Float64()),
    "cycles": _ROW | cycles.SCHEMA,
    "gec": _ADVICE | gec.SCHEMA,
    "intervals": _ADVICE | intervals.SCHEMA,
    "policy": _ADVICE | policy.SCHEMA,
    "alerts": _AT_TICK
    | {"live": pl.Boolean()}
    | dict.fromkeys(("kind", "severity", "message"), pl.String()),
    "rejected": _ROW | dict.fromkeys(("source", "reason", "record"), pl.String()),
    "mapping": _ROW | mapping.SCHEMA,
}
#: The tables that are also Kafka topics.
PUBLISHED = ("cycles", "gec", "intervals", "policy", "alerts", "rejected")


def to_frame(table: str, blocks: Sequence[Columns]) -> pl.DataFrame:
    """Blocks of a table as one frame. Each block's ``key`` column makes its ids."""
    schema = SCHEMAS[table]
    if not blocks:
        return pl.DataFrame(schema=schema)
    lengths = [len(block["key"]) for block in blocks]
    given = {name for block in blocks for name in block}
    series = [
        _series(name, dtype, [block.get(name) for block in blocks], lengths)
        for name, dtype in {"key": pl.Int64(), **schema}.items()
        if name in given
    ]
    kind = pl.col("kind") if table == "alerts" else pl.lit(table)
    columns = {name: pl.lit(None, dtype) for name, dtype in schema.items() if name not in given}
    columns |= {each.name: _tidy(each, schema[each.name]) for each in series[1:]}
    if "id" not in given:
        columns["id"] = pl.concat_str("machine", kind, "key", separator="/")
    return pl.DataFrame(series).select(**{name: columns[name] for name in schema})


def _series(name: str, dtype: pl.DataType, parts: list[Any], lengths: list[int]) -> pl.Series:
    if all(part is None or isinstance(part, str) for part in parts):
        return pl.Series(name, parts, dtype).gather(np.repeat(np.arange(len(parts)), lengths))
    arrays = [part for part in parts if isinstance(part, np.ndarray) and part.dtype.kind in "biuf"]
    if len(arrays) == len(parts) and len({array.shape[1:] for array in arrays}) == 1:
        joined = np.concatenate(arrays)
        if joined.ndim == 1:
            return pl.Series(name, joined, nan_to_null=True)
        if joined.shape[1]:
            return pl.Series(name, joined.ravel(), nan_to_null=True).reshape(joined.shape)
    cells: list[Any] = []
    for part, length in zip(parts, lengths, strict=True):
        if part is None or isinstance(part, str):
            cells += [part] * length
        elif isinstance(part, np.ndarray) and part.dtype.kind == "f":
            blank = np.isnan(part if part.ndim == 1 else part[:, 0])
            cells += [None if no else cell for no, cell in zip(blank, part.tolist(), strict=True)]
        else:
            cells += part.tolist() if isinstance(part, np.ndarray) else part
    return pl.Series(name, cells, dtype, strict=False)


def _tidy(series: pl.Series, dtype: pl.DataType) -> pl.Expr:
    column = pl.col(series.name)
    if dtype == cycles.INSTANT:
        return pl.when(column != NO_TIME).then(column).cast(dtype)
    if series.name == "gec":
        return pl.when(column != 0).then(column).cast(dtype)
    if isinstance(series.dtype, pl.Array):
        return pl.when(column.arr.first().is_not_null()).then(column.cast(dtype))
    return column if series.dtype == dtype else column.cast(dtype)
