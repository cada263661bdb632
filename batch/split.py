"""Where ``--test-from`` falls on a drive."""

import re

import numpy as np
import polars as pl

from storage.drives import Drive
from storage.logs.cells import read_stations
from storage.times import local_text, read_times
from tunneling.arrays import Floats
from tunneling.errors import BorewiseError
from tunneling.rows import NO_TIME


def first_tested_tick(drive: Drive, text: str) -> int:
    """The first tick at or past a chainage, ring or time. ``ring 12`` and the like say which."""
    machine, ticks = drive.machine, drive.ticks
    named = re.fullmatch(r"(chainage|ring|time)[\s:=]*(.+)", text.strip(), re.IGNORECASE)
    cell = pl.Series([named[2] if named else text.strip()])
    number = cell.cast(pl.Float64, strict=False).to_numpy()[0]
    station = read_stations(cell)[0]
    time_ms = read_times(cell, machine.time_zone)[0] if np.isnan(station) else NO_TIME
    # For each kind: the drive's values, the one asked for, and which way they run.
    kinds: dict[str, tuple[Floats, float, int]] = {
        "ring": (ticks.ring, number if number % 1 == 0 else np.nan, 1),
        "chainage": (ticks.chainage_m, station if np.isnan(number) else number, machine.direction),
        "time": (np.where(ticks.time_ms == NO_TIME, np.nan, ticks.time_ms), float(time_ms), 1),
    }
    found = {}
    for kind, (values, wanted, way) in kinds.items():
        reached = way * values >= way * wanted
        first = int(reached.argmax())
        if not np.isnan(values[:first]).all() and (not named or named[1].lower() == kind):
            found[kind] = first
    # A chainage that was only derived is not what a user would count by.
    if "ring" in found and ("chainage_m" not in machine.channels or len(set(found.values())) == 1):
        return found["ring"]
    if len(found) > 1:
        choices = " or ".join(f"'{kind} {cell[0]}'" for kind in found)
        raise BorewiseError(f"--test-from {text} fits this drive in two ways. Write {choices}.")
    if found:
        return found.popitem()[1]
    spans = []
    for kind, (values, _, _) in kinds.items():
        if len(known := values[~np.isnan(values)]):
            start, end = (
                local_text(int(each), machine.time_zone)
                if kind == "time"
                else f"{round(each, 1):.10g}"
                for each in known[[0, -1]]
            )
            spans.append(f"{kind} {start} to {end}")
    raise BorewiseError(
        f"--test-from {text} leaves nothing to learn from, or nothing to test on. The drive covers "
        f"{'; '.join(spans)}."
    )
