"""The geologist's mapping sheet: intervals by chainage, ring or time, each with its class."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from storage.logs.cells import read_stations
from storage.logs.files import WORKBOOKS
from storage.logs.header import plain
from storage.logs.table import Table, read_numbers, read_table
from storage.times import DAY_MS, local_text, read_times
from storage.units import factor
from tunneling.arrays import Floats
from tunneling.channels import CHANNELS
from tunneling.errors import BorewiseError
from tunneling.gec.classes import read_class
from tunneling.mapping import Basis, Entry
from tunneling.rows import NO_TIME
from tunneling.site import Machine

MOST_ENTRIES = 100_000
MOST_NOTE_CHARACTERS = 1_000

_BRACKETS = re.compile(r"[(\[](.*?)[)\]]")
_SIDES = {
    "from": "from|start|begin|first|von|anfang|起始|开始|起点|起|始",
    "to": "to|end|last|until|bis|ende|结束|终止|终点|截止|止|终",
}
_BASES = {
    Basis.CHAINAGE: "(?:chainage|station(?:ing|ierung)?|tunnelmeter|ch|sta|tm|桩号|里程)?m?",
    Basis.RING: "ring(?:s|no|nr|number)?|环号?|管片号",
    Basis.TIME: "time|date|datetime|datum|zeit|日期|时间",
}
_CLASS = "class|grade|gec|category|klasse|等级|类别|级别|分级|分类"
_SOIL = "soil(type)?|ground(type)?|rock(type)?|strat(um|a)|boden(art)?|地层|土层|围岩|岩性"
_CORRECTED = "correct|revised|actual|mapped|final|修正|实际|揭露"
_FORECAST = "design|predict|forecast|expected|planned|prognos|设计|预测|预报"
_NOTE = "(note|remark|comment|description|bemerkung|备注|说明)(s|en)?"
_RANGE = r"^(.*?\d)\s*(?:[~～–—至-]|to|bis)\s*(\S.*)$"


class _Role(NamedTuple):
    kind: Literal["from", "to", "range", "class", "note"]
    basis: Basis | None = None
    #: Of several class columns, the highest that is filled counts.
    rank: int = 0


@lru_cache(maxsize=5_000)
def _role(tag: str) -> _Role | None:
    # Brackets hold a unit, or say what is counted, as in "From (ring)".
    name = re.sub(
        rf"[(\[]({_BASES[Basis.RING]}|{_BASES[Basis.TIME]})[)\]]", r"\1", plain(tag[:100])
    )
    name = re.sub(r"[.:#-]", "", _BRACKETS.sub("", name))
    for basis, word in _BASES.items():
        for side, edge in _SIDES.items():
            if re.fullmatch(f"({edge})({word})|({word})({edge})", name):
                return _Role("from" if side == "from" else "to", basis)
        if len(name) > 1 and re.fullmatch(f"(起止|起讫)?({word})(range|范围|区间)?", name):
            return _Role("range", basis)
    if re.search(_CLASS, name) and len(name) < 30 and not re.search(_FORECAST, plain(tag)):
        partial = "subclass" in name
        return _Role("class", rank=3 if re.search(_CORRECTED, plain(tag)) else 2 - partial)
    if re.fullmatch(_SOIL, name):
        return _Role("class")
    return _Role("note") if re.fullmatch(_NOTE, name) else None


def _is_name(cell: str) -> bool:
    """For finding the header. Bits of "From chainage, To chainage" split at spaces do not count."""
    bit = re.search(r"[\t,;]", cell) or re.fullmatch("|".join(_SIDES.values()), plain(cell))
    return not bit and _role(cell) is not None


def read_mapping(path: Path | str, machine: Machine) -> list[Entry]:
    """The sheet's intervals, in its order. One bad row refuses the whole sheet."""
    table = read_table(path, _is_name)
    try:
        entries = entries_of_table(table, machine, Path(path).suffix.lower() in WORKBOOKS)
    except BorewiseError as error:
        raise BorewiseError(f"{Path(path).name}: {error}") from error
    if not entries:
        raise BorewiseError(f"{Path(path).name}: No row has both an interval and a class.")
    return entries


def entries_of_table(
    table: Table, machine: Machine, workbook: bool = False, row_word: str = "Line"
) -> list[Entry]:
    """A row with no class is not mapped yet, and is passed over."""
    if len(table.cells) > MOST_ENTRIES:
        raise BorewiseError(f"It has {len(table.cells):,} rows; the limit is {MOST_ENTRIES:,}.")
    roles = {tag: role for tag in table.cells.columns if (role := _role(tag))}
    edges = {basis: cells for basis in Basis if (cells := _edge_cells(table, roles, basis))}
    ranks = {tag: role.rank for tag, role in roles.items() if role.kind == "class"}
    if not edges or not ranks:
        raise BorewiseError(
            f"There is no column for {'the class' if edges else 'the intervals'} among "
            f"{', '.join(table.cells.columns)[:300]}. Name them from_chainage_m and to_chainage_m "
            "(or from_ring and to_ring, or from_time and to_time), and class."
        )
    if max(ranks.values()) > 0:
        ranks = {tag: rank for tag, rank in ranks.items() if rank > 0}
    notes = [tag for tag, role in roles.items() if role.kind == "note"]
    values: dict[Basis, Floats] = {}
    entries = []
    for place, row in enumerate(table.cells.iter_rows(named=True)):
        basis = next((each for each, cells in edges.items() if cells[0][place]), None)
        try:
            if not (found := _class_of(row, ranks, machine)):
                continue
            if basis is None:
                raise BorewiseError("It has a class, but no start of an interval.")
            # Only the columns that a row needs are read: dates beside chainages may be in any form.
            if basis not in values:
                values[basis] = _edges(basis, edges[basis], table, machine, workbook)
            written = [cells[place] for cells in edges[basis]]
            start, end = _interval(basis, values[basis][:, place].tolist(), written)
        except BorewiseError as error:
            raise BorewiseError(f"{row_word} {table.lines[place]}: {error}") from error
        note = " ".join("; ".join(row[tag] for tag in notes if row[tag]).replace("\0", "").split())
        if len(note) > MOST_NOTE_CHARACTERS:
            raise BorewiseError(f"A note may have at most {MOST_NOTE_CHARACTERS:,} characters.")
        entries.append(Entry(basis, start, end, *found, note))
    return entries


def _class_of(
    row: dict[str, str | None], ranks: dict[str, int], machine: Machine
) -> tuple[int, str] | None:
    filled = {tag: cell for tag in ranks if (cell := row[tag])}
    best = max((ranks[tag] for tag in filled), default=0)
    classes = machine.ground.classes
    found = {tag: read_class(cell, classes) for tag, cell in filled.items() if ranks[tag] == best}
    if len({code for code, _ in found.values()}) > 1:
        raise BorewiseError(f"The columns {' and '.join(found)} differ. Keep the one that counts.")
    return next(iter(found.values()), None)


def _edge_cells(table: Table, roles: dict[str, _Role], basis: Basis) -> list[pl.Series]:
    """The starts and the ends as text: from two columns, or one that holds ranges or rings."""
    starts, ends, ranges = (
        [table.cells[tag] for tag, role in roles.items() if role[:2] == (kind, basis)]
        for kind in ("from", "to", "range")
    )
    if basis == Basis.TIME and len(starts) == len(ends) == 2:  # A date and a time of day, each.
        return [_date_and_clock(starts), _date_and_clock(ends)]
    if starts and ends:
        return [_first_filled(starts), _first_filled(ends)]
    if not ranges or basis == Basis.TIME:
        return []
    whole = ranges[0]
    halves = [whole.str.extract(_RANGE, half) for half in (1, 2)]
    if basis == Basis.RING:
        return [half.fill_null(whole) for half in halves]
    return [halves[0].fill_null(whole), halves[1]] if halves[0].count() else []


def _first_filled(columns: list[pl.Series]) -> pl.Series:
    return pl.select(pl.coalesce(columns)).to_series()


def _date_and_clock(columns: list[pl.Series]) -> pl.Series:
    date, clock = sorted(columns, key=lambda cells: not re.search("dat|日期", plain(cells.name)))
    # A workbook gives a date with the time 00:00:00, and a time of day with a date in 1899.
    halves = date.str.replace(r"[ T]00:00:00$", ""), clock.str.replace(r"^1899-\S{5}[ T]", "")
    return pl.select(pl.concat_str(halves, separator=" ")).to_series().fill_null(date)


def _edges(
    basis: Basis, cells: list[pl.Series], table: Table, machine: Machine, workbook: bool
) -> Floats:
    """Two lines, starts and ends; NaN where a cell cannot be read."""
    both = pl.concat([each.rename("") for each in cells])
    if basis == Basis.TIME:
        return _times(both, machine, workbook)
    if basis == Basis.RING:
        return read_numbers(*cells)
    stated = [*_BRACKETS.findall(plain(cells[0].name)), table.units.get(cells[0].name, "")]
    meters = next((size for unit in stated if unit and (size := factor("chainage_m", unit))), 1.0)
    stations = read_stations(both.str.normalize("NFKC")).reshape(2, -1)
    numbers = read_numbers(*(each.str.replace(r"(\d) ?m$", "${1}") for each in cells))
    edges: Floats = np.where(np.isnan(stations), numbers * meters, stations).round(6)
    return edges


def _times(cells: pl.Series, machine: Machine, workbook: bool) -> Floats:
    order = machine.time.date_order if machine.time else None
    time_ms = read_times(cells, machine.time_zone, order)
    edges = np.where(time_ms == NO_TIME, np.nan, time_ms).reshape(2, -1)
    # Dates alone include their last day. A workbook writes every date with a time of day.
    clocks = [local_text(ms, machine.time_zone)[11:] for ms in time_ms[time_ms != NO_TIME].tolist()]
    if set(clocks) == {"00:00:00"} and (workbook or not cells.str.contains(r":|\d{9}").any()):
        edges[(edges[1] >= edges[0]).astype(int), np.arange(edges.shape[1])] += DAY_MS
    return edges


def _interval(
    basis: Basis, edges: Sequence[float], written: Sequence[str | None]
) -> tuple[float, float]:
    limits = {Basis.CHAINAGE: CHANNELS["chainage_m"], Basis.RING: CHANNELS["ring"]}.get(basis)
    for edge, text in zip(edges, written, strict=True):
        if text is None:
            raise BorewiseError("The interval has a start, but no end.")
        unlikely = limits and not limits.low <= edge <= limits.high
        if np.isnan(edge) or unlikely or (basis == Basis.RING and edge % 1):
            raise BorewiseError(f"{text[:40]!r} is not a {basis.name.lower()}.")
    start, end = sorted(edges)
    if basis == Basis.RING:
        return start - 1, end
    if start == end:
        raise BorewiseError(f"The interval starts and ends at {written[0]}.")
    return start, end
