"""The pipeline's columns as JSON messages.

They say the same as the archive's frames, but building a frame takes milliseconds even for one row.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
import polars as pl

from tunneling.advice import Columns
from tunneling.rows import NO_TIME
from tunneling.tables import PUBLISHED, SCHEMAS

_encode = msgspec.json.Encoder().encode
_MESSAGES = {table: msgspec.defstruct(table, list(SCHEMAS[table]), gc=False) for table in PUBLISHED}
_KINDS = {
    table: [(name, dtype.base_type()) for name, dtype in SCHEMAS[table].items()]
    for table in PUBLISHED
}


def to_messages(table: str, block: Columns) -> Iterator[tuple[str, bytes]]:
    """Each row's machine and JSON."""
    cells = {name: _cells(name, kind, block.get(name)) for name, kind in _KINDS[table]}
    if "id" not in block:
        parts = (
            cells["machine"],
            cells.get("kind", repeat(table)),
            np.asarray(block["key"]).tolist(),
        )
        cells["id"] = map("{}/{}/{}".format, *parts)
    return zip(cells["machine"], map(_encode, map(_MESSAGES[table], *cells.values())), strict=False)


def _cells(name: str, kind: Any, column: Any) -> Iterable[Any]:
    if column is None or isinstance(column, str):
        return repeat(column)
    if isinstance(column, list):
        return column
    cells: list[Any] = column.tolist()  # A NaN among them is encoded as null.
    if kind is pl.Datetime:
        return [None if ms == NO_TIME else datetime.fromtimestamp(ms / 1000, UTC) for ms in cells]
    if name == "gec":
        return [code or None for code in cells]
    if kind is pl.Int64:
        return [int(cell) if cell == cell else None for cell in cells]
    if column.ndim == 2:
        return [row if row and row[0] == row[0] else None for row in cells]
    return cells
