"""The surveyor's table of rings and their chainages."""

import re
from pathlib import Path

import numpy as np

from storage.logs.cells import read_stations
from storage.logs.header import plain
from storage.logs.table import read_numbers, read_table
from tunneling.errors import BorewiseError

_RING = re.compile(r"ring(?!.*(width|breite|chainage))|环号|环片号|管片号|环数")
_CHAINAGE = re.compile(r"chainage|station|tunnelmeter|里程|桩号")
_END = re.compile(r"end|^to|^bis|终|止|结束")


def read_ring_table(path: Path) -> tuple[tuple[int, float], ...]:
    """(Ring, chainage at its start), in ring order."""
    table = read_table(path, lambda cell: any(p.search(plain(cell)) for p in (_RING, _CHAINAGE)))
    names = table.cells.columns
    places = [name for name in names if _CHAINAGE.search(plain(name))]
    rings = [name for name in names if _RING.search(plain(name)) and name not in places]
    if not places or not rings:
        raise BorewiseError(
            f"{path}: A ring table needs the columns ring and chainage. It has: {', '.join(names)}."
        )
    place = min(places, key=lambda name: bool(_END.search(plain(name))))
    ring, chainage = read_numbers(table.cells[rings[0]], table.cells[place])
    chainage = np.where(np.isnan(chainage), read_stations(table.cells[place]), chainage)
    # Where one ring ends, the next starts.
    ring += bool(_END.search(plain(place)))
    found: dict[int, float] = {}
    for line, number, meters, cell in zip(
        table.lines, ring.tolist(), chainage.tolist(), table.cells[place], strict=True
    ):
        if cell is None:
            continue  # Not yet surveyed.
        if not number.is_integer() or np.isnan(meters):
            raise BorewiseError(f"{path}, line {line}: This is not a ring number and a chainage.")
        if found.setdefault(int(number), meters) != meters:
            raise BorewiseError(f"{path}, line {line}: This ring has another chainage further up.")
    if not found:
        raise BorewiseError(f"{path}: The ring table has no rows.")
    return tuple(sorted(found.items()))
