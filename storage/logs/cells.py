"""Text cells to numbers, whichever way the numbers are spelled."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from storage.logs.header import plain
from tunneling.arrays import Floats, Ints
from tunneling.errors import BorewiseError
from tunneling.rows import RawRows

_GROUPED = r"[1-9]\d{0,2}(%s\d{3})+"
_SPACE = "[ '’\u00a0\u202f\u2009]"
_EXPONENT = r"([eE][-+]?\d+)?$"
_WITH_POINT = rf"^[-+]?(\d*|{_GROUPED % ','}|{_GROUPED % _SPACE})(\.\d*)?{_EXPONENT}"
_WITH_COMMA = rf"^[-+]?(\d*|{_GROUPED % '[.]'}|{_GROUPED % _SPACE})(,\d*)?{_EXPONENT}"
_NUMERALS = r"^[\s'−－+-]*[.,]?\d[\d.,．\s'’]*([eE][-+]?\d+)?\s*$"
_UNTIDY = r"(?i)^\s|\s$|^(|[-+]?(nan|inf))$"
_TOTALS = re.compile(
    r"((grand|sub)?totals?|sum|average|mean|summe|gesamt|mittelwert|合计|总计|小计|平均值?):?"
)


@dataclass
class Decimals:
    """A file's decimal mark. Only 1,234 and 1.234 need it: other numbers show their own."""

    mark: str | None = None

    def numbers(self, cells: pl.Series) -> Floats:
        """NaN where a cell holds no number."""
        odd = cells.str.contains(_NUMERALS).fill_null(False)
        if not odd.any():
            return np.full(len(cells), np.nan)
        numbers = cells.cast(pl.Float64, strict=False)
        if self.mark != ",":
            odd &= numbers.is_null()
        if odd.any():
            # Logs repeat their values, so each spelling is looked at once.
            spellings = self._read(cells, cells.filter(odd).unique())
            numbers = pl.select(
                pl.when(odd).then(cells.replace_strict(*spellings, default=None)).otherwise(numbers)
            ).to_series()
        elif self.mark is None and _shows_point(cells.head(10_000)):
            self.mark = "."
        return finite(numbers.to_numpy(writable=True))

    def _read(self, every: pl.Series, spellings: pl.Series) -> tuple[pl.Series, pl.Series]:
        bare = spellings.str.strip_chars().str.strip_prefix("'").str.replace("−", "-")
        bare = bare.str.normalize("NFKC")
        point, comma = bare.str.contains(_WITH_POINT), bare.str.contains(_WITH_COMMA)
        if self.mark is None:
            if (comma & ~point).any() and not _shows_point(every):
                self.mark = ","
                return self._read(every, every.drop_nulls().unique())
            if (point & ~comma).any() or _shows_point(every):
                self.mark = "."
            elif len(unclear := bare.filter(point & comma & bare.str.contains(","))):
                raise BorewiseError(
                    f"The comma in {unclear[0]!r} may mark decimals or thousands. Save the file "
                    "without thousands separators and with decimal points, or set files.decimal to "
                    '"," or "." in the site file.'
                )
        by_comma = comma & (~point | (self.mark == ","))
        digits = pl.select(
            pl.when(by_comma)
            .then(bare.str.replace_all(rf"\.|{_SPACE}", "").str.replace(",", "."))
            .when(point)
            .then(bare.str.replace_all(f",|{_SPACE}", ""))
        ).to_series()
        return spellings, digits.cast(pl.Float64, strict=False)


def _shows_point(cells: pl.Series) -> bool:
    return bool(cells.str.contains(r"^[-+]?(\d*\.(\d\d?|\d{4,})|(0|\d{4,})\.\d+)$").any())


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
    numbers = decimals.numbers(pl.concat(cells)).reshape(len(tags), -1)
    columns = dict(zip(tags, cells, strict=True))
    return raw_rows(tags, numbers, columns, file, lines, faults)


def read_stations(cells: pl.Series) -> Floats:
    """Meters from chainages such as K12+345.6; NaN for other text."""
    parts = cells.str.extract_groups(r"^\p{L}{0,4}\s?(-?)(\d+)\s?\+\s?(\d{1,3}(?:[.,]\d*)?)$")
    minus, km, meters = parts.struct.unnest().get_columns()
    size = km.cast(pl.Float64) * 1000 + meters.str.replace(",", ".").cast(pl.Float64)
    return np.where((minus == "-").fill_null(False).to_numpy(), -1.0, 1.0) * size.to_numpy()
