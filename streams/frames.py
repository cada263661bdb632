"""Frames: the one ordered log from which every output follows."""

from typing import Any, NamedTuple

import msgspec
import polars as pl

from tunneling.arrays import State
from tunneling.errors import BorewiseError
from tunneling.model import Task
from tunneling.packing import pack, unpack
from tunneling.rows import Rows

FORMAT = 1


class Part(NamedTuple):
    """One machine's rows, with the versions of all else that its advice depends on."""

    machine: str
    settings: str
    models: dict[Task, str]
    #: The whole mapping, when it has changed.
    mapping: State | None
    rows: Rows


class Rejection(NamedTuple):
    """A row of the ``rejected`` table."""

    id: str
    machine: str
    time: int
    source: str
    reason: str
    record: str


class Frame(NamedTuple):
    #: At most one a machine.
    parts: list[Part]
    rejected: list[Rejection]
    #: Kafka's time of the oldest record behind it. For the latency metric alone.
    received_ms: int = 0


class NewerFormatError(BorewiseError):
    def __init__(self, what: str, found: object) -> None:
        super().__init__(f"Kafka holds {what} of format {found}. Upgrade Borewise.")


def encode_frame(frame: Frame) -> bytes:
    parts = [(*part[:-1], _plain(part.rows)) for part in frame.parts]
    return pack((FORMAT, parts, frame.rejected, frame.received_ms))


def decode_frame(content: bytes) -> Frame:
    """Raises ValueError for anything but a frame."""
    try:
        found, *body = unpack(content)
        if found > FORMAT:
            raise NewerFormatError("frames", found)
        parts, rejected, received_ms = body
        return Frame(
            [Part._make((*part[:-1], _rows(*part[-1]))) for part in parts],
            [Rejection._make(rejection) for rejection in rejected],
            received_ms,
        )
    except (msgspec.DecodeError, TypeError) as error:
        raise ValueError(error) from error


def _plain(rows: Rows) -> tuple[Any, ...]:
    text = {name: series.to_list() for name, series in rows.text.items()}
    return rows.time_ms, rows.id, rows.names, rows.values, text


def _rows(time_ms: Any, ids: Any, names: list[str], values: Any, text: dict[str, Any]) -> Rows:
    series = {name: pl.Series(name, cells, pl.String) for name, cells in text.items()}
    return Rows(time_ms, ids, tuple(names), values, series)
