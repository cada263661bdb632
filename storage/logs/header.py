"""Finds a table's header among title and unit rows, and names its columns."""

import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median_high

from storage.logs import limits
from storage.units import unit_named
from tunneling.errors import BorewiseError

#: Tells whether a cell is the name of a column that the caller is looking for.
IsName = Callable[[str], bool]
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")


@lru_cache(maxsize=20_000)
def plain(tag: str) -> str:
    """What spellings of one tag share: they differ in case, spacing and full-width forms."""
    tag = re.sub(r"^#|[\s_\ufeff\u200b]", "", unicodedata.normalize("NFKC", tag).casefold())
    return tag[:-2] if re.fullmatch(r"\d+\.0", tag) else tag


def no_name(cell: str) -> bool:
    return False


def is_one_of(columns: Iterable[str]) -> IsName:
    known = set(map(plain, columns))
    return lambda cell: plain(cell) in known


def unique_tags(names: Sequence[str]) -> tuple[str, ...]:
    """Names that differ even ignoring case. A second ``Speed`` is ``Speed.1``, as in pandas."""
    if len(names) > limits.MOST_COLUMNS:
        raise BorewiseError(f"It has {len(names):,} columns; the limit is {limits.MOST_COLUMNS:,}.")
    tags: dict[str, str] = {}
    seen: dict[str, int] = {}
    for place, name in enumerate(names, 1):
        tag = name = sys.intern(" ".join(name.replace("\0", "").split()) or f"column {place}")
        while tag.casefold() in tags:
            seen[name.casefold()] = seen.get(name.casefold(), 0) + 1
            tag = f"{name}.{seen[name.casefold()]}"
        tags[tag.casefold()] = tag
    return tuple(tags.values())


@dataclass(frozen=True)
class Header:
    #: One a field of the rows below.
    tags: tuple[str, ...]
    #: From a row of units under the names.
    units: dict[str, str]
    #: The place of the first row of data.
    body: int
    #: How many of the names the caller was looking for.
    known: int
    #: 1 where the first field is a row number without a name, as pandas and R write it.
    first: int = 0


def _width(row: Sequence[str]) -> int:
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def _is_unit_row(row: Sequence[str]) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    if any(_NUMBER.fullmatch(cell) or re.search(r"\d\d", cell) for cell in cells):
        return False
    return any(unit_named(cell) or cell[0] in "([（" or cell in "-–" for cell in cells)


def find_header(rows: Sequence[Sequence[str]], is_name: IsName) -> Header | None:
    """The row with most known names; failing that, the first that is about as full as the data."""
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    if not any(filled):
        return None
    unique_tags([""] * max(map(_width, rows)))
    usual = median_high([count for count in filled if count][-20:])
    known = [len({c for c in row if c and is_name(c)}) for row in rows[: limits.MOST_TITLE_ROWS]]
    place = max(range(len(known)), key=lambda at: (known[at], filled[at] >= max(2, 0.6 * usual)))
    if not filled[place]:
        place = next(at for at, count in enumerate(filled) if count)
    names = list(rows[place][: _width(rows[place])])
    body = place + 1
    units: Sequence[str] = ()
    below = next((at for at in range(body, len(rows)) if filled[at]), None)
    if below is not None and _is_unit_row(rows[below]):
        units, body = rows[below], below + 1
    data = [row for row, count in zip(rows[body:], filled[body:], strict=True) if count]
    width = median_high(map(_width, data)) if data else 0
    counter = [row[0].strip() for row in data[:20]]
    numbered = len(counter) > 1 and counter in (
        [str(start + step) for step in range(len(counter))] for start in (0, 1)
    )
    if numbered and width == len(names) + 1:
        names.insert(0, "")
    first = int(numbered and not names[0].strip())
    tags = unique_tags(names[first:] + [""] * (width - len(names)))
    stated = {tag: unit.strip() for tag, unit in zip(tags, units[first:], strict=False) if unit}
    return Header(tags, stated, body, known[place] if place < len(known) else 0, first)
