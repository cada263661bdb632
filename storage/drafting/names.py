"""Recognizes columns by their names, from the table in names.toml."""

import re
import tomllib
import unicodedata
from functools import lru_cache
from importlib import resources

from msgspec import Struct, convert

from storage.units import unit_named


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    names: list[str]
    parts: str | None = None
    usual: tuple[float, float] | None = None
    units: list[str] = []
    tables_only: bool = False

    def rank(self, tag: str) -> int | None:
        """0 for the most telling name; None for a name that is not this one's."""
        filler = f"(?:{NAMES.filler})*"
        for rank, name in enumerate(self.names):
            if any(re.fullmatch(f"{filler}(?:{name}){filler}", each) for each in readings(tag)):
                return rank
        return None


class _Names(Struct, frozen=True, forbid_unknown_fields=True):
    filler: str
    time: Entry
    date: Entry
    kinds: dict[str, str]
    zones: dict[str, str]
    channels: dict[str, Entry]
    parts: dict[str, str]


NAMES = convert(
    tomllib.loads(resources.files(__package__).joinpath("names.toml").read_text("utf-8")), _Names
)


@lru_cache(maxsize=20_000)
def split_unit(tag: str) -> tuple[str, str | None]:
    """The bare name and the unit of ``[22]刀盘扭矩(KN.M)`` or ``speed_mm_min``."""
    name = unicodedata.normalize("NFKC", tag[:100])
    name = re.sub(r"^\s*[\[(【]\d+[\])】]|(?<=\D)\.\d+$", "", name).strip()
    if bracket := re.search(r"[(\[【]([^()\[\]]*)[)\]】]$", name):
        if unit := unit_named(bracket[1]):
            return _bare(name[: bracket.start()]), unit
        return _bare(name), None
    for gap in re.finditer(r"[ _/,-]+|(?<=[一-鿿])(?=[A-Za-z])", name):
        ending = name[gap.end() :]
        unit = unit_named(ending.replace("_", "/")) or unit_named(ending.replace("_", ""))
        # Total T is a torque, not a total in tonnes.
        if unit and gap.start() and (len(ending) > 1 or ending == "m"):
            return _bare(name[: gap.start()]), unit
    return _bare(name), None


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def readings(tag: str) -> set[str]:
    """The bare name, with and without what looks like a unit, as in ``Cutterhead rpm``."""
    return {split_unit(tag)[0], _bare(tag[:100])}


def has(part: str, tag: str) -> bool:
    """Whether the name holds one of the words under that key of ``[parts]``."""
    return bool(re.search(NAMES.parts[part], split_unit(tag)[0]))


def is_part(pattern: str, tag: str) -> bool:
    return bool(re.search(pattern, split_unit(tag)[0])) and not has("unless", tag)


@lru_cache(maxsize=20_000)
def is_known(cell: str) -> bool:
    """Whether a cell is a name from the table, which marks its row as the header."""
    entries = (NAMES.time, NAMES.date, *NAMES.channels.values())
    wordy = any(map(str.isalpha, cell))
    return wordy and not unit_named(cell) and any(e.rank(cell) is not None for e in entries)
