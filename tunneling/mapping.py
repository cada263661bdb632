"""The geologist's mapping: which class of ground lies where."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from tunneling.arrays import Floats, Ints, State
from tunneling.rows import NO_TIME
from tunneling.ticks import Ticks

#: The mapping table's own columns. A row fills one of the three pairs.
SCHEMA: dict[str, pl.DataType] = {
    "revision": pl.Int64(),
    "from_chainage_m": pl.Float64(),
    "to_chainage_m": pl.Float64(),
    "from_ring": pl.Int64(),
    "to_ring": pl.Int64(),
    "from_time": pl.Datetime("ms", "UTC"),
    "to_time": pl.Datetime("ms", "UTC"),
    "gec": pl.Int64(),
    "class_name": pl.String(),
    "written": pl.String(),
    "note": pl.String(),
}


class Basis(IntEnum):
    CHAINAGE = 0
    RING = 1
    TIME = 2


class Entry(NamedTuple):
    """One mapped interval, with ``start`` below ``end`` whichever way the drive runs."""

    basis: Basis
    #: Meters, or milliseconds since 1970. Rings 5 to 8 start at 4 and end at 8.
    start: float
    end: float
    #: The class's code; 0 withdraws what was mapped there.
    gec: int
    #: The class with its subclass, such as ``IIIb``.
    written: str = ""
    note: str = ""


#: The columns of ``Mapping.spans``. ``ENTRY`` is the place of the entry that the span is left of.
BASIS, START, END, GEC, ENTRY = range(5)


@dataclass(frozen=True, eq=False)
class Mapping:
    """What is left of a list of entries once each has replaced those before it."""

    #: A row a span, sorted by basis and start. Spans of one basis do not overlap.
    spans: Floats = field(default_factory=lambda: np.empty((0, 5)))

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "Mapping":
        spans = [np.empty((0, 5))]
        table = np.array([entry[:4] for entry in entries], dtype=np.float64).reshape(-1, 4)
        for basis in Basis:
            places = np.flatnonzero(table[:, BASIS] == basis)
            edges = np.unique(table[places, START : END + 1])
            owner = np.full(len(edges), -1)
            reach = np.searchsorted(edges, table[places, START : END + 1])
            for place, (first, last) in zip(places, reach, strict=True):
                owner[first:last] = place
            changes = np.flatnonzero(np.diff(owner, prepend=-1))
            mapped = owner[changes[:-1]] >= 0
            starts, ends = changes[:-1][mapped], changes[1:][mapped]
            left = np.column_stack([table[owner[starts]], owner[starts]])
            left[:, START], left[:, END] = edges[starts], edges[ends]
            spans.append(left)
        return cls(np.concatenate(spans))

    def __len__(self) -> int:
        return len(self.spans)

    def save(self) -> State:
        return {"spans": self.spans}

    @classmethod
    def load(cls, state: State) -> "Mapping":
        return cls(np.array(state["spans"], dtype=np.float64).reshape(-1, 5))

    def along(self, basis: Basis, direction: int = 1) -> Floats:
        """The spans of one basis in the order of boring; falling chainages change their sign."""
        spans: Floats = self.spans[self.spans[:, BASIS] == basis]
        if basis == Basis.CHAINAGE and direction < 0:
            spans = spans[::-1].copy()
            spans[:, [START, END]] = -spans[:, [END, START]]
        return spans

    def classes(self, ticks: Ticks, direction: int) -> Ints:
        """The class at each tick in hindsight, 0 where there is none.

        A face right on a boundary is in the interval that it has just bored through.
        """
        time_ms = np.where(ticks.time_ms == NO_TIME, np.nan, ticks.time_ms)
        gec, newest = np.zeros(len(ticks), np.int64), np.full(len(ticks), -1.0)
        places = (direction * ticks.chainage_m, ticks.ring, time_ms)
        for basis, place in zip(Basis, places, strict=True):
            spans = self.along(basis, direction)
            if len(spans):
                at = np.maximum(np.searchsorted(spans[:, START], place) - 1, 0)
                inside = (spans[at, START] < place) & (place <= spans[at, END])
                newer = inside & (spans[at, ENTRY] > newest)
                gec[newer], newest[newer] = spans[at[newer], GEC], spans[at[newer], ENTRY]
        return gec
