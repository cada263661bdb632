"""The archive's ``mapping`` table: every revision of the geologist's mapping."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from storage.archive import Archive
from storage.logs.table import Table
from storage.mapping_sheet import entries_of_table
from tunneling.errors import BorewiseError
from tunneling.gec.classes import UNMAPPED
from tunneling.mapping import END, ENTRY, START, Basis, Entry, Mapping
from tunneling.site import Machine
from tunneling.tables import SCHEMAS

_COLUMNS = {
    Basis.CHAINAGE: ("from_chainage_m", "to_chainage_m"),
    Basis.RING: ("from_ring", "to_ring"),
    Basis.TIME: ("from_time", "to_time"),
}
_MOST_FIELDS = 50


def entries_of_records(machine: Machine, records: Sequence[dict[str, Any]]) -> list[Entry]:
    """From the mapping topic or a form. A record has the same names as a sheet's row."""
    if not records:
        return []
    tags = dict.fromkeys(tag for record in records for tag in record)
    if len(tags) > _MOST_FIELDS:
        raise BorewiseError(f"Mapping records may have at most {_MOST_FIELDS} fields.")
    cells = {tag: [_text(record.get(tag)) for record in records] for tag in tags}
    frame = pl.DataFrame(cells, dict.fromkeys(tags, pl.String))
    table = Table(frame, list(range(1, len(records) + 1)), {})
    entries = entries_of_table(table, machine, row_word="Record")
    if len(entries) < len(records):
        raise BorewiseError("A mapping record has no class.")
    return entries


def _text(value: object) -> str | None:
    return None if value is None else str(value).strip() or None


def load_mapping(archive: Archive, machine: Machine) -> Mapping:
    return Mapping.of(_entries(history(archive, machine), machine))


def history(archive: Archive, machine: Machine) -> pl.DataFrame:
    """All that was ever entered, oldest first."""
    return archive.query("SELECT * FROM mapping ORDER BY revision, id", machine=machine.name)


def current_intervals(archive: Archive, machine: Machine) -> pl.DataFrame:
    """The table's rows, cut to what no later row has replaced."""
    rows = history(archive, machine)
    entries = _entries(rows, machine)
    left = [(place, part) for place, part in _left_of(entries) if part.gec]
    kept = rows[[place for place, _ in left]].select("id", "machine", "time", "revision")
    return _frame([part for _, part in left], machine).with_columns(kept)


def add_mapping(archive: Archive, machine: Machine, entries: Sequence[Entry]) -> int:
    """Store, as one revision, the intervals that change anything. Returns how many those were."""
    with archive.writing() as writer:
        rows = history(archive, machine)
        standing = _Standing(_entries(rows, machine), rows["revision"].to_list())
        parts = sorted(_left_of(entries))
        news = [part for _, part in parts if not standing.holds(part)]
        # Intervals on different bases cannot be compared here, so they keep their order together.
        if news and len({part.basis for _, part in parts}) > 1:
            news = [part for _, part in parts]
        if not news:
            return 0
        revision = max(rows["revision"], default=0) + 1
        frame = _frame(news, machine).with_columns(
            id=pl.Series([f"{machine.name}/mapping/{revision}/{n:06}" for n in range(len(news))]),
            machine=pl.lit(machine.name),
            time=pl.lit(time.time_ns() // 10**6).cast(SCHEMAS["mapping"]["time"]),
            revision=pl.lit(revision, pl.Int64),
        )
        return writer.add("mapping", frame)


class _Standing:
    """The mapping as it stands, to tell a correction from a repeat."""

    def __init__(self, entries: list[Entry], revisions: list[int]) -> None:
        self._entries, self._revisions = entries, revisions
        mapping = Mapping.of(entries)
        self._spans = {basis: mapping.along(basis) for basis in Basis}
        self._newest = {entry.basis: each for entry, each in zip(entries, revisions, strict=True)}

    def holds(self, part: Entry) -> bool:
        spans = self._spans[part.basis]
        first = np.searchsorted(spans[:, END], part.start, "right")
        spans = spans[first : np.searchsorted(spans[:, START], part.end)]
        if not len(spans) or (spans[1:, START] > spans[:-1, END]).any():
            return False
        if spans[0, START] > part.start or spans[-1, END] < part.end:
            return False
        # A later interval on another basis may have replaced it.
        since = max(
            (each for basis, each in self._newest.items() if basis != part.basis), default=0
        )
        return all(
            self._revisions[place] >= since
            and (self._entries[place].gec, self._entries[place].written) == (part.gec, part.written)
            and part.note in ("", self._entries[place].note)
            for place in spans[:, ENTRY].astype(int).tolist()
        )


def _left_of(entries: Sequence[Entry]) -> list[tuple[int, Entry]]:
    """The parts that no later entry replaces, each with its entry's place."""
    return [
        (int(place), entries[int(place)]._replace(start=start, end=end))
        for _, start, end, _, place in Mapping.of(entries).spans.tolist()
    ]


def _entries(rows: pl.DataFrame, machine: Machine) -> list[Entry]:
    """Classes go by name, so that adding one to the site's list changes no interval."""
    codes = {name: code for code, name in enumerate(machine.ground.classes, 1)}
    entries = []
    for row in rows.with_columns(pl.col(*_COLUMNS[Basis.TIME]).dt.epoch("ms")).to_dicts():
        basis = next(basis for basis, names in _COLUMNS.items() if row[names[0]] is not None)
        start, end = (row[name] for name in _COLUMNS[basis])
        gec = codes.get(row["class_name"], 0)
        start -= basis == Basis.RING
        entries.append(Entry(basis, start, end, gec, row["written"] or "", row["note"] or ""))
    return entries


def _frame(entries: Sequence[Entry], machine: Machine) -> pl.DataFrame:
    names = (UNMAPPED, *machine.ground.classes)
    rows = []
    for basis, start, end, gec, written, note in entries:
        edges = (start, end) if basis == Basis.CHAINAGE else (int(start), int(end))
        row = {_COLUMNS[basis][0]: edges[0] + (basis == Basis.RING), _COLUMNS[basis][1]: edges[1]}
        described = {"gec": gec or None, "class_name": names[gec], "written": written or None}
        rows.append(row | described | {"note": note or None})
    return pl.DataFrame(rows, dict(SCHEMAS["mapping"]))
