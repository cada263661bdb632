"""Dates and times as people and loggers spell them, to days and milliseconds.

One compiled loop reads a live record in microseconds and a log at the speed of its numbers.
"""

import re
import unicodedata

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tunneling.arrays import Ints, kernel
from tunneling.site import DateOrder

#: Where a part is not written, or cannot be read.
NONE = -(2**62)
#: The lines of ``time_parts``: the day since 1970 if the date is day-month-year, month-day-year or
#: year-month-day; the time of day; the offset from UTC.
ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
CLOCK, OFFSET = 3, 4

_MONTHS = [
    "jan",
    "feb",
    "m(?:ar|är|rz)",
    "apr",
    "ma[yi]",
    "jun",
    "jul",
    "aug",
    "sep",
    "o[ck]t",
    "nov",
    "de[cz]",
]
_MONTH = "(" + "|".join(f"(?:{month})" for month in _MONTHS) + r")[a-z]*\.?"
_DAY = r"(\d\d?)(?:st|nd|rd|th|\.)?"
_DAY_FIRST = re.compile(rf"(?<!\d){_DAY}[ /-]*{_MONTH}[ ,/-]*(\d{{4}}|\d\d)")
_MONTH_FIRST = re.compile(rf"{_MONTH}[ /-]*{_DAY}[ ,/-]+(\d{{4}}|\d\d)(?![\d:])")
_YEAR_FIRST = re.compile(rf"(\d{{4}})[ /-]*{_MONTH}[ /-]*(\d\d?)")
_WORDS = [
    (re.compile(pattern), plain)
    for pattern, plain in {
        r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(星期|周).|\b(at|uhr)\b|^'": "",
        r"(上午|午前)(.*)": r"\2 AM",
        r"(下午|午後)(.*)": r"\2 PM",
        r"([ap])\.m\.": r"\1m",
        r"(utc|gmt) ?(?=[-+])": "",
        r"utc|gmt": "Z",
        r"cest|mesz": "+02",
        r"cet|mez": "+01",
        r"[年月]": "-",
        r"[日秒]": " ",
        r"[时時点分](?= ?\d)": ":",
        r"分": "",
    }.items()
]


def time_parts(cells: pl.Series) -> Ints:
    """Five lines, one column a cell. All are ``NONE`` where the cell is not a date or a time."""
    # A call into Polars costs as much as a hundred cells in Python.
    if len(cells) < 500:
        text = "\n".join([(cell or "").replace("\n", " ") for cell in cells.to_list()])
    else:
        text = cells.fill_null("").str.join("\n").item()
        if text.count("\n") >= len(cells):
            return time_parts(cells.str.replace_all("\n", " "))
    parts, unread = _parts(text, len(cells))
    if unread:
        lines = text.split("\n")
        places = np.flatnonzero(parts.max(axis=0) == NONE).tolist()
        again = "\n".join([_without_words(lines[place][:60]) for place in places])
        parts[:, places] = _parts(again, len(places))[0]
    return parts


def _parts(text: str, count: int) -> tuple[Ints, int]:
    parts = np.full((5, count), NONE)
    lines = np.frombuffer((text + "\n").encode(errors="replace"), np.uint8)
    return parts, _scan(lines, parts) if count else 0


def _without_words(cell: str) -> str:
    cell = unicodedata.normalize("NFKC", cell).casefold()
    for pattern, order in (
        (_YEAR_FIRST, (1, 2, 3)),
        (_DAY_FIRST, (3, 2, 1)),
        (_MONTH_FIRST, (3, 1, 2)),
    ):
        if date := pattern.search(cell):
            year, name, day = date.group(*order)
            month = next(at for at, each in enumerate(_MONTHS, 1) if re.match(each, name))
            cell = cell.replace(date[0], f"{year if len(year) == 4 else '20' + year}-{month}-{day}")
            break
    for pattern, plain in _WORDS:
        cell = pattern.sub(plain, cell)
    return cell


@kernel
def _day(year: int, month: int, day: int) -> int:
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    length = 28 + leap if month == 2 else 30 + (month + month // 8) % 2
    if not (1 <= month <= 12 and 1 <= day <= length):
        return NONE
    # Years that start in March have their leap day last.
    year, month = (year - 1, month + 9) if month < 3 else (year, month - 3)
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5
    return days + day - 719_469


@kernel
def _scan(text: NDArray[np.uint8], parts: Ints) -> int:
    """Splits each line into runs of digits, each after a sign. Counts the lines with words."""
    values, digits, before = np.zeros(16, np.int64), np.zeros(16, np.int64), np.zeros(16, np.int64)
    row = count = sign = half_day = wordy = 0
    inside = utc = False
    readable = True
    for byte in text:
        if 48 <= byte <= 57:
            if not inside:
                readable = readable and count < 10
                count = min(count + 1, 10)
                values[count - 1], digits[count - 1], before[count - 1] = 0, 0, sign
                inside, sign = True, 32
            values[count - 1] = values[count - 1] * 10 + byte - 48
            digits[count - 1] += 1
            continue
        inside = False
        letter = byte | 32
        if byte == 10:
            if readable and count:
                _assemble(values, digits, before, count, half_day, utc, parts[:, row])
            wordy += count > 0 and not readable
            row, count, sign, half_day, utc, readable = row + 1, 0, 0, 0, False, True
        elif letter == 97 or letter == 112:  # AM, PM
            half_day = 1 if letter == 97 else 2
        elif letter == 122:  # Z
            utc = True
        elif 43 <= byte <= 47 or byte == 58:  # + , - . / :
            sign = byte
        elif not (byte == 32 or byte == 95 or letter == 116 or (letter == 109 and half_day)):
            readable = False
    return wordy


@kernel
def _split(values: Ints, digits: Ints, before: Ints, count: int, at: int, sign: int) -> int:
    """Takes the last two digits of a run, as in 20171113 or 001217, as a run of their own."""
    for later in range(count, at, -1):
        values[later], digits[later] = values[later - 1], digits[later - 1]
        before[later] = before[later - 1]
    values[at + 1], digits[at + 1], before[at + 1] = values[at] % 100, 2, sign
    values[at], digits[at] = values[at] // 100, digits[at] - 2
    return count + 1


@kernel
def _assemble(
    values: Ints, digits: Ints, before: Ints, count: int, half_day: int, utc: bool, parts: Ints
) -> None:
    colon, dot, plus, minus = 58, 46, 43, 45
    if digits[0] == 8 or digits[0] == 14:
        while digits[0] > 4 and count < 15:
            count = _split(values, digits, before, count, 0, colon if digits[0] > 10 else minus)
    at = 0 if count > 1 and before[1] == colon else 3
    if count < at:
        return
    dmy = mdy = ymd = clock = offset = NONE
    if at:
        first, second, third = values[0], values[1], values[2]
        if digits[0] == 4:
            dmy = mdy = ymd = _day(first, second, third)
        elif digits[2] == 4:
            # Dates with dots are day first wherever they are in use.
            dmy, mdy = _day(third, second, first), _day(third, first, second)
            mdy = NONE if before[1] == dot and dmy != NONE else mdy
        elif digits[0] <= 2 and digits[2] == 2:
            dmy, mdy = _day(2000 + third, second, first), _day(2000 + third, first, second)
            ymd = _day(2000 + first, second, third) if digits[0] == 2 else NONE
        if max(dmy, mdy, ymd) == NONE:
            return
    if at < count:
        while digits[at] in (4, 6) and count < 15:
            count = _split(values, digits, before, count, at, colon)
        if at + 1 >= count:
            return
        hour, minute, second, milli, mark = values[at], values[at + 1], 0, 0, before[at + 1]
        at += 2
        if at < count and before[at] == mark:
            second, at = values[at], at + 1
            if at < count and before[at] != plus and before[at] != minus and digits[at] < 13:
                milli, at = round(values[at] * 10.0 ** (3 - digits[at])), at + 1
        if half_day and hour <= 12:
            hour = hour % 12 + 12 * (half_day - 1)
        clock = ((hour * 60 + minute) * 60 + second) * 1000 + milli
        if minute > 59 or second > 60 or hour > 24 or (hour == 24 and minute + second > 0):
            return
        if at < count and (before[at] == plus or before[at] == minus):
            minutes = (
                values[at] // 100 * 60 + values[at] % 100 if digits[at] > 2 else values[at] * 60
            )
            sign = 1 if before[at] == plus else -1
            at += 1
            if at < count and before[at] == colon:
                minutes, at = minutes + values[at], at + 1
            if minutes > 14 * 60:
                return
            offset = sign * minutes * 60_000
        elif utc:
            offset = 0
    if at == count:
        parts[0], parts[1], parts[2], parts[CLOCK], parts[OFFSET] = dmy, mdy, ymd, clock, offset
