"""Text cells to numbers, whichever way the numbers are spelled."""

import re

import numpy as np
import polars as pl

from storage.logs.header import plain
from tunneling.arrays import Floats, Ints
from tunneling.errors import BorewiseError
from tunneling.rows import RawRows

_SPACE = "[ '’]"
_NUMERALS = r"^[\s'(−－+-]*[.,]?\d[\d.,．\s'’]*([eE][-−+]?\d+)?[)-]?\s*$"
_UNTIDY = r"(?i)^\s|\s$|^(|[-+]?(nan|inf))$"
_TOTALS = re.compile(
    r"((grand|sub)?totals?|sum|average|mean|summe|gesamt|mittelwert|合计|总计|小计|平均值?):?"
)


def _spelled(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}((\{thousands}\d{{3}})+|({_SPACE}\d{{3}})+)"
    return rf"^[-+]?(\d*|{grouped})(\{decimal}\d*)?([eE][-+]?\d+)?$"


_SPELLED = {".": _spelled(".", ","), ",": _spelled(",", ".")}


class Decimals:
    """A file's decimal mark. Only 1,234 and 1.234 need it: other numbers show their own."""

    def __init__(self, stated: str | None = None) -> None:
        self._stated = stated
        #: How many spellings have shown each mark.
        self._shown = {".": 0, ",": 0}

    @property
    def commas(self) -> bool:
        """Whether 1.234 may be anything but what a plain parser takes it for."""
        return self._stated == "," if self._stated else self._shown[","] > 0

    def numbers(self, *columns: pl.Series) -> Floats:
        """One line a column; NaN where a cell holds no number."""
        cells = pl.concat([column.rename("") for column in columns])
        numerals = cells.str.contains(_NUMERALS).fill_null(False)
        if not numerals.any():
            return np.full((len(columns), len(columns[0])), np.nan)
        numbers = cells.cast(pl.Float64, strict=False)
        odd = numerals & numbers.is_null()
        # Logs repeat their values, so each spelling is looked at once.
        some = cells.gather_every(len(cells) // 2_000 + 1)
        shown = _marks_shown(_bare(pl.concat([cells.filter(odd), some]).unique()))
        self._shown = {mark: self._shown[mark] + shown[mark] for mark in shown}
        if all(self._shown.values()) and len(columns) > 1 and not self._stated:
            return np.concatenate([self.numbers(column) for column in columns])
        # Where a file mixes both marks, a column that shows only one keeps it.
        counts = shown if any(shown.values()) and not all(shown.values()) else self._shown
        mark = self._stated or (max(counts, key=counts.__getitem__) if any(counts.values()) else "")
        odd = numerals if mark == "," else odd
        if odd.any():
            spellings = cells.filter(odd).unique()
            read = cells.replace_strict(spellings, _read(_bare(spellings), mark), default=None)
            numbers = read.zip_with(odd, numbers)
        return finite(numbers.to_numpy(writable=True)).reshape(len(columns), -1)


def _bare(spellings: pl.Series) -> pl.Series:
    """With a plain minus sign in front, also for (1.5) and 1.5-."""
    cell = pl.first().str.normalize("NFKC").str.strip_chars().str.strip_prefix("'")
    cell = cell.str.replace_all("−", "-").str.replace(r"^(?:\((.+)\)|(.+)-)$", "-${1}${2}")
    return spellings.to_frame().select(cell).to_series()


def _marks_shown(bare: pl.Series) -> dict[str, int]:
    point, comma = (bare.str.contains(_SPELLED[mark]) for mark in ".,")
    return {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}


def _read(bare: pl.Series, mark: str) -> pl.Series:
    point, comma = (bare.str.contains(_SPELLED[each]) for each in ".,")
    if not mark and len(unclear := bare.filter(point & comma & bare.str.contains(","))):
        raise BorewiseError(
            f"The comma in {unclear[0]!r} may mark decimals or thousands. Save the file with "
            'decimal points and no thousands separators, or set files.decimal to "," or "." in '
            "the site file."
        )
    digits = (
        pl.when(comma & (~point | (mark == ",")))
        .then(bare.str.replace_all(rf"\.|{_SPACE}", "").str.replace(",", "."))
        .when(point)
        .then(bare.str.replace_all(f",|{_SPACE}", ""))
    )
    return pl.select(digits).to_series().cast(pl.Float64, strict=False)


def finite(numbers: Floats) -> Floats:
    numbers[np.isinf(numbers)] = np.nan
    return numbers


def raw_rows(
    tags: tuple[str, ...],
    numbers: Floats,
    cells: dict[str, pl.Series],
    file: object,
    lines: Ints,
    faults: dict[int, str],
) -> RawRows:
    """The block, less its empty rows and repeats of the header.

    ``cells`` has the columns that may hold text, as written.
    """
    text = {}
    for tag, column in cells.items():
        words = np.isnan(numbers[tags.index(tag)])
        if column.null_count() == np.count_nonzero(words):
            continue
        if column.str.contains(_UNTIDY).any():
            column = column.str.strip_chars()
            words &= ~column.str.contains(_UNTIDY).fill_null(True).to_numpy()
        if words.any():
            text[tag] = column if words.all() else column.set(pl.Series(~words), None)
    skipped = np.ones(len(lines), np.bool_)
    for line in numbers:
        skipped &= np.isnan(line)
        if not skipped.any():
            break
    for column in text.values() if skipped.any() else ():
        skipped &= column.is_null().to_numpy()
    skipped[list(faults)] = False
    known = set(map(plain, tags))
    for place in _labelled(known, list(text.values())[:2]):
        row = {tag: plain(word) for tag, column in text.items() if (word := column[place])}
        names = {tag: word for tag, word in row.items() if word in known}
        if len(names) >= 2:
            if any(plain(re.sub(r"\.\d+$", "", tag)) != re.sub(r"\.\d+$", "", word)
                   for tag, word in names.items()):  # fmt: skip
                raise BorewiseError(
                    f"Line {lines[place]} is a new header with other columns. Split the file there."
                )
            skipped[place] = True
        elif any(map(_TOTALS.fullmatch, row.values())):
            faults[place] = "a row of totals"
    raw = RawRows(tags, numbers, text, str(file), lines, faults)
    if not skipped.any():
        return raw
    raw = raw.take(np.flatnonzero(~skipped))
    for tag in [tag for tag, column in raw.text.items() if column.null_count() == len(column)]:
        del raw.text[tag]
    return raw


def _labelled(tags: set[str], columns: list[pl.Series]) -> list[int]:
    """The rows in which one of these columns holds a tag, or a word for totals."""
    places: set[int] = set()
    for column in columns:
        dates = column.str.contains(r"^\d+\D\d+\D\d")
        short = () if dates.all() else column.filter(~dates).unique()
        if words := [
            word for word in short if plain(word) in tags or _TOTALS.fullmatch(plain(word))
        ]:
            places.update(column.is_in(words).arg_true())
    return sorted(places)


def raw_of_cells(
    tags: tuple[str, ...],
    cells: list[pl.Series],
    decimals: Decimals,
    file: object,
    lines: Ints,
    faults: dict[int, str],
) -> RawRows:
    """From one series of text a tag."""
    numbers = decimals.numbers(*cells)
    columns = dict(zip(tags, cells, strict=True))
    return raw_rows(tags, numbers, columns, file, lines, faults)


def read_stations(cells: pl.Series) -> Floats:
    """Meters from chainages such as K12+345.6; NaN for other text."""
    parts = cells.str.extract_groups(r"^\p{L}{0,4}\s?(-?)(\d+)\s?\+\s?(\d{1,3}(?:[.,]\d*)?)$")
    minus, km, meters = parts.struct.unnest().get_columns()
    size = km.cast(pl.Float64) * 1000 + meters.str.replace(",", ".").cast(pl.Float64)
    return np.where((minus == "-").fill_null(False).to_numpy(), -size.to_numpy(), size.to_numpy())
