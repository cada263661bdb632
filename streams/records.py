"""JSON records into blocks of raw rows.

A machine sends the same tags again and again, so each machine's records are decoded with a type
made from the tags seen so far. A record that does not fit is looked at closely, and either teaches
that type or is refused. A row's values never depend on which way it went.
"""

import math
import struct
from collections.abc import Iterator, Sequence
from types import GenericAlias
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import astuple

from storage.logs.header import plain
from tunneling.rows import RawRows
from tunneling.site import Machine

MOST_RECORD_BYTES = 1_000_000
MOST_ROWS = 5_000
MOST_TAGS = 2_000
NOT_AN_OBJECT = "A row is a JSON object of tags and values."
_LONGEST_TAG = 200
_Cell = float | str | bool | None


class Refusal(NamedTuple):
    record: int
    #: The row's place in the record, or None for the whole record.
    place: int | None
    reason: str


class Block(NamedTuple):
    raw: RawRows
    #: For each row, its record, and its place in that record.
    origins: list[tuple[int, int]]


def parse_json(value: bytes | None) -> list[Any]:
    """The rows of a record, unchecked. Raises ValueError with the reason."""
    if not value:
        raise ValueError("The record is empty.")
    if len(value) > MOST_RECORD_BYTES:
        raise ValueError(f"The record is larger than {MOST_RECORD_BYTES:,} bytes.")
    try:
        content = msgspec.json.decode(value)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"The record is not valid JSON: {error}") from error
    rows = content if isinstance(content, list) else [content]
    if not 0 < len(rows) <= MOST_ROWS:
        raise ValueError(f"A record holds 1 to {MOST_ROWS:,} rows.")
    return rows


class RecordDecoder:
    """For one machine's records on one topic."""

    def __init__(self, machine: Machine) -> None:
        self._columns = {plain(column) for column in machine.columns}
        self._time_column = (
            machine.time.column if machine.time and machine.row_is == "sample" else None
        )
        self._learn({})

    def _learn(self, holds_text: dict[str, bool]) -> None:
        self._holds_text = holds_text
        self._tags = tuple(sorted(holds_text, key=holds_text.__getitem__))
        self._numeric = sum(not text for text in holds_text.values())
        self._field_of = {tag: f"f{place}" for place, tag in enumerate(self._tags)}
        self._row: Any = msgspec.defstruct(
            "Row",
            [(field, _Cell if holds_text[tag] else float | None, math.nan)
             for tag, field in self._field_of.items()],
            # Decoding cannot match a tag that needs escapes in JSON. Those take the slow way.
            rename={field: tag if _is_simple(tag) else f"\x7f{field}"
                    for tag, field in self._field_of.items()},
            forbid_unknown_fields=True,
            gc=False,
        )  # fmt: skip
        self._decode = msgspec.json.Decoder(self._row | GenericAlias(list, self._row)).decode

    def decode(self, values: Sequence[bytes | None]) -> Iterator[Block | Refusal]:
        block = _Filling(self._tags, self._numeric)
        for record, value in enumerate(values):
            try:
                found = self._decode(value) if value and len(value) <= MOST_RECORD_BYTES else []
            except (msgspec.DecodeError, UnicodeDecodeError):
                found = []
            if type(found) is not list:
                block.add(found, (record, 0))
            elif 0 < len(found) <= MOST_ROWS:
                for place, row in enumerate(found):
                    block.add(row, (record, place))
            else:
                for outcome in self._examine(record, value):
                    if isinstance(outcome, Refusal):
                        yield outcome
                        continue
                    place, cells = outcome
                    if wanted := self._widened(cells):
                        if block.origins:
                            yield block.finished()
                        self._learn(wanted)
                        block = _Filling(self._tags, self._numeric)
                    row = self._row(**{self._field_of[tag]: cells[tag] for tag in cells})
                    block.add(row, (record, place))
        if block.origins:
            yield block.finished()

    def _examine(
        self, record: int, value: bytes | None
    ) -> Iterator[tuple[int, dict[str, Any]] | Refusal]:
        try:
            rows = parse_json(value)
        except ValueError as error:
            yield Refusal(record, None, str(error))
            return
        for place, row in enumerate(rows):
            fault = self._fault(row)
            yield Refusal(record, place, fault) if fault else (place, row)

    def _fault(self, row: Any) -> str | None:
        if not isinstance(row, dict):
            return NOT_AN_OBJECT
        if len(row) > MOST_TAGS:
            return f"The row has more than {MOST_TAGS:,} tags."
        tags = {plain(tag) for tag in row}
        if self._time_column and plain(self._time_column) not in tags:
            return f"The row has no time under {self._time_column!r}."
        if self._columns.isdisjoint(tags):
            return "The row has none of the machine's channels."
        if len({tag.casefold() for tag in row}) < len(row):
            return "Two of the row's tags differ in letter case alone."
        for tag, cell in row.items():
            if not 0 < len(tag) <= _LONGEST_TAG:
                return f"A tag has 1 to {_LONGEST_TAG} characters."
            if isinstance(cell, dict | list):
                return f"{tag!r} holds a nested value."
            if isinstance(cell, int) and cell.bit_length() > 1000:
                return f"{tag!r} holds a number that is out of range."
        return None

    def _widened(self, cells: dict[str, Any]) -> dict[str, bool] | None:
        """The tags to know so that this row fits, if they are not those known now."""
        needs = {tag: isinstance(cell, str | bool) for tag, cell in cells.items()}
        known = self._holds_text
        both = known | {tag: text or known.get(tag, False) for tag, text in needs.items()}
        if both == known:
            return None
        clash = len({plain(tag) for tag in both}) < len(both)
        return needs if clash or len(both) > MOST_TAGS else both


class _Filling:
    """A block under way. Numbers are packed at once, while they are in the processor's cache."""

    def __init__(self, tags: tuple[str, ...], numeric: int) -> None:
        """The first so many tags hold numbers alone."""
        self._tags, self._numeric = tags, numeric
        self._pack = struct.Struct(f"{numeric}d").pack
        self._packed, self._others = bytearray(), list[tuple[_Cell, ...]]()
        self.origins: list[tuple[int, int]] = []

    def add(self, row: Any, origin: tuple[int, int]) -> None:
        cells = astuple(row)
        if len(cells) > self._numeric:
            self._others.append(cells[self._numeric :])
            cells = cells[: self._numeric]
        try:
            self._packed += self._pack(*cells)
        except struct.error:
            self._packed += self._pack(*[math.nan if cell is None else cell for cell in cells])
        self.origins.append(origin)

    def finished(self) -> Block:
        numeric, count = self._numeric, len(self.origins)
        numbers = np.empty((len(self._tags), count))
        numbers[:numeric] = np.frombuffer(self._packed).reshape(count, numeric).T
        text = {}
        for line, cells in enumerate(zip(*self._others, strict=True), numeric):
            words = [str(cell) if type(cell) in (str, bool) else None for cell in cells]
            strings = pl.Series(words, dtype=pl.String)
            written = strings.str.strip_chars().cast(pl.Float64, strict=False)
            given = np.array([None if type(cell) in (str, bool) else cell for cell in cells], float)
            numbers[line] = np.where(np.isnan(given), written.to_numpy(), given)
            text[self._tags[line]] = strings.set(written.is_not_null(), None)
        return Block(RawRows(self._tags, numbers, text), self.origins)


def _is_simple(tag: str) -> bool:
    return msgspec.json.encode(tag)[1:-1] == tag.encode() and "\x7f" not in tag
