"""Finds a log's time column, and what tells its time zone."""

import re
from dataclasses import dataclass

import numpy as np

from storage.drafting.names import NAMES
from storage.drafting.sample import Sample
from storage.time_text import CLOCK, NONE, OFFSET
from storage.times import DAY_MS, Cells, parts_of
from tunneling.arrays import Floats, Ints
from tunneling.site import TimeSource


@dataclass(frozen=True)
class Clock:
    source: TimeSource
    parts: Ints
    #: Seconds since 1970, and not text.
    epoch: bool

    @property
    def wall_ms(self) -> Floats:
        """As written; NaN where there is no date."""
        days = self.parts[:CLOCK].max(axis=0)
        return np.where(days > 0, days * float(DAY_MS) + self.parts[CLOCK].clip(0), np.nan)

    @property
    def absolute(self) -> bool:
        return bool(np.mean(self.parts[OFFSET] != NONE) > 0.5)


def find_clocks(sample: Sample) -> list[Clock]:
    """Every column or pair of columns that gives a time; the one that ticks most often first."""
    head = sample.head
    # Any number could be a time, so one needs a time's name.
    cells = {
        tag: Cells(line, head.text.get(tag))
        for tag, line in zip(head.tags, head.numbers, strict=True)
        if tag in head.text or (NAMES.time.rank(tag), NAMES.date.rank(tag)) != (None, None)
    }
    alone = [
        Clock(TimeSource(column=tag), parts_of(each), each.text is None)
        for tag, each in cells.items()
    ]
    dated = [clock for clock in alone if np.isfinite(clock.wall_ms).mean() > 0.5]
    clocks = list(dated)
    dates = [each.source.column for each in dated if np.nanmax(each.wall_ms % DAY_MS) == 0]
    for tag in cells if dates else ():
        if all(tag != each.source.column for each in dated):
            source = TimeSource(column=tag, date_column=dates[0])
            clock = Clock(source, parts_of(cells[tag], cells[dates[0]]), False)
            clocks += [clock] if np.isfinite(clock.wall_ms).mean() > 0.5 else []

    def merit(clock: Clock) -> tuple[int, bool, bool]:
        named = NAMES.time.rank(clock.source.column) is not None
        return len(np.unique(clock.wall_ms)), clock.absolute, named

    return sorted(clocks, key=merit, reverse=True)


def guess_zone(sample: Sample, clocks: list[Clock]) -> tuple[str, str]:
    """The zone, and the reason for it."""
    names = " ".join(sample.tags).casefold()
    by_language = next((z for z, words in NAMES.zones.items() if re.search(words, names)), None)
    utc = next((each for each in clocks if each.epoch and each.absolute), None)
    local = next((each for each in clocks if not each.absolute), None)
    hours, why = np.nan, ""
    if utc and local:
        hours = np.nanmedian(local.wall_ms - utc.wall_ms) / 3_600_000
        why = f"{local.source.column} against {utc.source.column}"
    elif clocks and clocks[0].absolute and not clocks[0].epoch:
        hours, why = np.median(clocks[0].parts[OFFSET]) / 3_600_000, "the times' own offset"
    if abs(hours) <= 12 and abs(hours - round(hours)) < 0.05 and round(hours):
        offset = f"UTC{round(hours):+d}"
        usual = {"UTC+8": "Asia/Shanghai", "UTC+9": "Asia/Tokyo"}
        usual |= dict.fromkeys(("UTC+1", "UTC+2"), "Europe/Berlin")
        if by_language and usual.get(offset) == by_language:
            return by_language, f"{offset}, from {why}."
        return offset, f"From {why}. Where clocks change in summer, name the zone instead."
    use = "shifts and pages" if not clocks or clocks[0].absolute else "the log's times"
    if by_language:
        return by_language, f"Assumed from the language of the names. It is used for {use}."
    return "UTC", f'Assumed: the log does not say. Name yours, such as "Europe/Paris", for {use}.'
