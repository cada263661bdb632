"""Blocks of rows, on columns: as the source wrote them, and after conversion."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tunneling.arrays import Floats, Ints

#: The time of a table's row that has none.
NO_TIME = int(np.iinfo(np.int64).min)


@dataclass(frozen=True)
class RawRows:
    """Rows under the site's own tag names. A cell is a number, text, or empty."""

    tags: tuple[str, ...]
    #: One line a tag and one column a row; NaN where the cell holds no number.
    numbers: Floats
    #: String series, for the tags that hold any text. A tag may have numbers in other rows.
    text: dict[str, pl.Series] = field(default_factory=dict)
    #: The file they were read from, and each row's line in it, counted from 1.
    file: str = ""
    lines: Ints | None = None
    #: Why the rows at these places cannot be trusted, such as a line that is cut short.
    faults: dict[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return int(self.numbers.shape[1])

    def take(self, places: Ints) -> "RawRows":
        faulty = np.flatnonzero(np.isin(places, list(self.faults)))
        return RawRows(
            self.tags,
            self.numbers.take(places, axis=1),
            {tag: series.gather(places) for tag, series in self.text.items()},
            self.file,
            None if self.lines is None else self.lines[places],
            {int(place): self.faults[places[place]] for place in faulty},
        )


@dataclass(frozen=True)
class Rows:
    """One machine's rows: its channels in Borewise's units, then every column of the source."""

    #: Milliseconds since 1970, UTC.
    time_ms: Ints
    #: See ``tunneling.identity``.
    id: Ints
    names: tuple[str, ...]
    #: One line a name and one column a row, C-contiguous; NaN where there is no value.
    values: Floats
    #: The source's text. Archived, and otherwise unused.
    text: dict[str, pl.Series] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.time_ms)

    def column(self, name: str) -> Floats:
        return pick(self.names, self.values, name)

    def take(self, which: slice | NDArray[Any]) -> "Rows":
        """The rows that a slice, a mask or a list of places selects."""
        places = np.arange(len(self))[which] if self.text else np.empty(0, np.int64)
        return Rows(
            self.time_ms[which],
            self.id[which],
            self.names,
            np.ascontiguousarray(self.values[:, which]),
            {name: series.gather(places) for name, series in self.text.items()},
        )


def pick(names: tuple[str, ...], values: Floats, name: str) -> Floats:
    """The line of that name, or NaNs where there is none."""
    if name in names:
        line: Floats = values[names.index(name)]
        return line
    return np.full(values.shape[1], np.nan)


def stack(blocks: Sequence[tuple[tuple[str, ...], Floats]]) -> tuple[tuple[str, ...], Floats]:
    """Named blocks end to end, with NaN where a block lacks a name."""
    if all(names == blocks[0][0] for names, _ in blocks):
        return blocks[0][0], np.concatenate([values for _, values in blocks], axis=1)
    every = dict.fromkeys(name for names, _ in blocks for name in names)
    line_of = {name: line for line, name in enumerate(every)}
    joined = np.full((len(every), sum(values.shape[1] for _, values in blocks)), np.nan)
    start = 0
    for names, values in blocks:
        joined[[line_of[name] for name in names], start : start + values.shape[1]] = values
        start += values.shape[1]
    return tuple(every), joined


def gathered(blocks: Iterable[Rows], cells: int = 2_000_000) -> Iterator[Rows]:
    """The same rows, with small blocks joined until each has about that many values."""
    waiting: list[Rows] = []
    size = 0
    for rows in filter(len, blocks):
        waiting.append(rows)
        size += rows.values.size
        if size >= cells:
            yield join_rows(waiting)
            waiting, size = [], 0
    if waiting:
        yield join_rows(waiting)


def join_rows(blocks: Sequence[Rows]) -> Rows:
    """One or more blocks end to end."""
    if len(blocks) == 1:
        return blocks[0]
    text = {
        name: pl.concat(
            [
                block.text.get(name, pl.repeat(None, len(block), dtype=pl.String, eager=True))
                for block in blocks
            ]
        )
        for name in dict.fromkeys(name for block in blocks for name in block.text)
    }
    return Rows(
        np.concatenate([block.time_ms for block in blocks]),
        np.concatenate([block.id for block in blocks]),
        *stack([(block.names, block.values) for block in blocks]),
        text,
    )
