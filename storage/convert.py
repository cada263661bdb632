"""Rows under a site's tags to rows of channels. Files and live records both come through here."""

from dataclasses import dataclass

import numpy as np

from storage.logs.cells import read_stations
from storage.logs.header import plain, unique_tags
from storage.times import REASONS, Cells, Problem, parts_of, to_utc
from storage.units import factor
from tunneling.arrays import Flags, Floats, Ints, kernel
from tunneling.channels import CHANNELS, UNSIGNED, source_name, source_tag
from tunneling.identity import REPEAT_TAG, repeated, row_ids
from tunneling.rows import NO_TIME, RawRows, Rows
from tunneling.site import DateOrder, Machine

#: What loggers write for a sensor that does not answer. Positive ones, such as 32767, are left to
#: each channel's range: they are also ordinary thrusts.
_SENTINELS = (-999.0, -999.9, -999.25, -999.99, -9999.0, -9999.9, -32768.0, -99999.0, -999999.0)
#: Of a channel's range, how far below zero is still zero: noise, or a cylinder drawing back.
_NOISE = 0.05
_MOST_PLANS = 20_000


@dataclass(frozen=True)
class Converted:
    rows: Rows
    #: The places of those rows in the block that was given.
    kept: Ints
    #: The place of each other row, and why.
    set_aside: list[tuple[int, str]]
    #: How many values of a channel were sentinels or out of range, where any were.
    blanked: dict[str, int]
    #: For each row kept, how many equal rows came before it.
    repeats: Ints


class Plan:
    """Where a machine's columns stand among certain tags."""

    def __init__(self, machine: Machine, tags: tuple[str, ...]) -> None:
        self.machine = machine
        line_of = {plain(tag): line for line, tag in reversed(list(enumerate(tags)))}
        exact = {tag: line for line, tag in enumerate(tags)}
        times = machine.time.columns if machine.time else ()
        found = {c: exact.get(c, line_of.get(plain(c))) for c in (*times, *machine.columns)}
        #: The line of each of the site file's columns that is there.
        self.lines = {column: line for column, line in found.items() if line is not None}
        self.missing = [column for column in found if column not in self.lines]
        self.time, self.date = (*(self.lines.get(column) for column in times), None, None)[:2]
        self.repeat = exact.get(REPEAT_TAG)
        self.sources = np.array(
            [line for line in range(len(tags)) if line not in (self.time, self.date, self.repeat)],
            np.int64,
        )
        # Mapped columns take the site file's spelling, so that all files share their names.
        spelled = {line: column for column, line in self.lines.items()}
        self.channels = machine.channel_names
        names = [source_name(spelled.get(line, tags[line])) for line in self.sources.tolist()]
        self.names = (*self.channels, *unique_tags(names))
        self.name_of = {
            tags[line]: (place, self.names[place])
            for place, line in enumerate(self.sources.tolist(), len(self.channels))
        }
        terms = [
            (place, self.lines[column], weight * (factor(name, source.unit) or 1.0))
            for place, (name, source) in enumerate(machine.channels.items())
            if self.lines.keys() >= source.weights.keys()
            for column, weight in source.weights.items()
        ]
        #: One row a column that goes into a channel: the channel's line, its own, its weight.
        self.terms = np.array(terms, float).reshape(-1, 3)
        self.ranges = np.array(
            [(CHANNELS[name].low, CHANNELS[name].high, name in UNSIGNED) for name in self.channels]
        )
        station = machine.channels.get("chainage_m")
        lines = [self.lines.get(column) for column in station.weights] if station else []
        self.stations = [tags[line] for line in lines if line is not None]
        #: What places a table's row along the drive. It needs one of them.
        self.position = [
            place
            for place, name in enumerate(self.channels)
            if machine.row_is != "sample" and name in ("ring", "chainage_m")
        ]

    def cells(self, raw: RawRows, line: int | None) -> Cells | None:
        return None if line is None else Cells(raw.numbers[line], raw.text.get(raw.tags[line]))


_plans: dict[tuple[int, tuple[str, ...]], Plan] = {}


def plan_for(machine: Machine, tags: tuple[str, ...]) -> Plan:
    # A plan holds its machine, so the id cannot pass to another while the plan is kept.
    plan = _plans.get((id(machine), tags))
    if plan is None:
        if len(_plans) >= _MOST_PLANS:
            _plans.clear()
        plan = _plans[id(machine), tags] = Plan(machine, tags)
    return plan


def convert(
    machine: Machine,
    raw: RawRows,
    after_ms: int | None = None,
    date_order: DateOrder | None = None,
) -> Converted:
    """``after_ms`` is the time of the row before, for the hour that daylight saving repeats."""
    plan = plan_for(machine, raw.tags)
    count, channels = len(raw), len(plan.channels)
    numbers = np.ascontiguousarray(raw.numbers, float)
    values = np.empty((len(plan.names), count))
    numbers.take(plan.sources, axis=0, out=values[channels:], mode="clip")
    for tag in plan.stations:
        if tag in raw.text:
            numbers, line = numbers.copy(), raw.tags.index(tag)
            numbers[line] = np.fmax(numbers[line], read_stations(raw.text[tag]))
            values[plan.name_of[tag][0]] = numbers[line]
    blanked, usable = _fill_channels(numbers, plan.terms, plan.ranges, values)
    if channels > len(machine.channels):
        _derive(plan.channels, values)

    reasons = dict(raw.faults)
    if plan.position:
        for place in np.flatnonzero(usable & np.isnan(values[plan.position]).all(axis=0)).tolist():
            reasons.setdefault(place, "no ring number or chainage")
    if reasons:
        usable[list(reasons)] = False
    time_ms, late = _times(plan, raw, after_ms, date_order, usable)
    if late or not usable.all():
        for place in np.flatnonzero(~usable).tolist():
            reasons.setdefault(place, "none of the machine's channels")
        reasons = {**reasons, **late, **raw.faults}

    ids = row_ids(time_ms, values[channels:])
    repeats = np.zeros(count, np.int64)
    if plan.repeat is not None:
        repeats = np.nan_to_num(numbers[plan.repeat]).clip(0, 2**31).astype(np.int64)
        ids = repeated(ids, repeats)
    rows = _with_text(plan, raw, Rows(time_ms, ids, plan.names, values))
    kept = np.arange(count)
    if reasons:
        kept = np.delete(kept, list(reasons))
        rows, repeats = rows.take(kept), repeats[kept]
    counts = {name: n for name, n in zip(plan.channels, blanked.tolist(), strict=True) if n}
    return Converted(rows, kept, sorted(reasons.items()), counts, repeats)


def _times(
    plan: Plan, raw: RawRows, after_ms: int | None, order: DateOrder | None, usable: Flags
) -> tuple[Ints, dict[int, str]]:
    machine, time = plan.machine, plan.cells(raw, plan.time)
    needed = machine.row_is == "sample"
    if time is None or machine.time is None:
        lacking = range(len(raw) if needed else 0)
        return np.full(len(raw), NO_TIME), dict.fromkeys(lacking, REASONS[Problem.EMPTY])
    date = plan.cells(raw, plan.date)
    order = machine.time.date_order or order
    time_ms, problems = to_utc(parts_of(time, date), machine.time_zone, order, after_ms, usable)
    reasons = {}
    for place in problems.nonzero()[0].tolist():
        cell = time.shown(place)
        if cell != "nan":
            cell = cell if date is None else f"{date.shown(place)} {cell}"
            reasons[place] = f"{REASONS[Problem(problems[place])]}: {cell!r}"
        elif needed:
            reasons[place] = REASONS[Problem.EMPTY]
    return time_ms, reasons


def _with_text(plan: Plan, raw: RawRows, rows: Rows) -> Rows:
    """Adds the text, and drops the lines of columns that hold nothing else."""
    wordy = [(*plan.name_of[tag], cells) for tag, cells in raw.text.items() if tag in plan.name_of]
    if not wordy:
        return rows
    text = {f"{source_tag(name)} (text)": cells for _, name, cells in wordy}
    empty = [place for place, _, _ in wordy if np.isnan(rows.values[place]).all()]
    names = tuple(name for place, name in enumerate(rows.names) if place not in empty)
    return Rows(rows.time_ms, rows.id, names, np.delete(rows.values, empty, axis=0), text)


def _derive(channels: tuple[str, ...], values: Floats) -> None:
    """Fills the last channel: speed from penetration, or the reverse."""
    rpm, derived = values[channels.index("rpm")], values[len(channels) - 1]
    if channels[-1] == "speed_mm_min":
        np.multiply(values[channels.index("penetration_mm_rev")], rpm, out=derived)
    else:
        speed = values[channels.index("speed_mm_min")]
        np.divide(speed, rpm, out=derived, where=rpm > 0)
        derived[(speed == 0) & (rpm == 0)] = 0.0
    derived[derived > CHANNELS[channels[-1]].high] = np.nan


@kernel
def _fill_channels(
    numbers: Floats, terms: Floats, ranges: Floats, values: Floats
) -> tuple[Ints, Flags]:
    """Also counts each channel's blanked values, and marks the rows that have any channel."""
    count = numbers.shape[1]
    blanked, usable = np.zeros(len(ranges), np.int64), np.zeros(count, np.bool_)
    term = 0
    for channel in range(len(ranges)):
        line, first = values[channel], term
        while term < len(terms) and terms[term, 0] == channel:
            cells, weight = numbers[int(terms[term, 1])], terms[term, 2]
            for row in range(count):
                cell = cells[row]
                if cell <= -999.0 and (cell <= -2e9 or cell in _SENTINELS):
                    cell = np.inf
                line[row] = cell * weight + (line[row] if term > first else 0.0)
            term += 1
        low, high, unsigned = ranges[channel, 0], ranges[channel, 1], ranges[channel, 2]
        for row in range(count):
            value = np.nan if term == first else abs(line[row]) if unsigned else line[row]
            if low == 0 and -_NOISE * high <= value < 0:
                value = 0.0
            usable[row] |= not np.isnan(value)
            if value < low or value > high:
                value = np.nan
                blanked[channel] += 1
            line[row] = value
    return blanked, usable
