"""Finds a site file's wrong unit, sign or column before it spoils an archive."""

from collections.abc import Iterator, Mapping

import numpy as np

from storage.convert import Plan, plan_for
from storage.units import factor, unit_named, units_of
from tunneling.arrays import Flags, Floats
from tunneling.channels import ATTITUDE, CHANNELS, DRIVE, GROUPS, UNSIGNED
from tunneling.errors import BorewiseError
from tunneling.rows import RawRows, Rows
from tunneling.site import Machine

#: Below these, a machine of 3 m or more is not cutting ground.
WORKING = {"thrust_kn": 250.0, "torque_knm": 30.0, "speed_mm_min": 1.0, "rpm": 0.2}
_MOST_ROWS = 20_000
#: Channels, a size that they reach in any boring, and the unit that would explain a smaller one.
_SMALL = ((GROUPS, 35, "MPa"), (ATTITUDE[:4], 0.3, "m"), (("speed_mm_min",), 0.3, "m/min"))


def boring_rows(channels: Mapping[str, Floats], but: str, size: float = 1.0) -> Flags | None:
    """Where the drive's other channels show boring. None with fewer than two of them.

    A channel that never reaches its working level has no say, since its own unit may be wrong.
    """
    working = [
        channels[name] >= level * (size if name in DRIVE[:2] else 1)
        for name, level in WORKING.items()
        if name != but and name in channels
    ]
    working = [flags for flags in working if flags.any()]
    return np.logical_and.reduce(working) if len(working) >= 2 else None


def misfit(name: str, boring: Floats, size: float = 1.0) -> str | None:
    """How a channel's values while boring show that they are not in its unit."""
    values = boring[np.isfinite(boring)]
    if len(np.unique(values)) < 3:
        return None  # A dead sensor tells nothing about its unit.
    unit, low, high = CHANNELS[name]
    middle = float(np.median(values))
    if name in DRIVE[:2] and 0 < np.quantile(values, 0.9) < WORKING[name] * size:
        return f"only about {middle:.3g} {unit} while boring"
    if name in DRIVE and np.quantile(values, 0.9) < -WORKING[name]:
        return f"about {middle:,.0f} {unit} while boring, below zero"
    if np.mean((values > high) | (values < (low or -high))) > 0.5:
        return f"about {middle:,.0f} {unit} while boring, outside {low:,.0f} to {high:,.0f}"
    return None


def _unblanked(plan: Plan, raw: RawRows) -> dict[str, Floats]:
    step = -(-len(raw) // _MOST_ROWS)
    channels: dict[str, Floats] = {}
    for place, line, weight in plan.terms:
        name = plan.channels[int(place)]
        channels[name] = channels.get(name, 0.0) + raw.numbers[int(line), ::step] * weight
    return {name: abs(values) if name in UNSIGNED else values for name, values in channels.items()}


def _described(machine: Machine, name: str) -> str:
    source = machine.channels[name]
    return (
        f"{name} (column {next(iter(source.weights))!r}, in {source.unit or CHANNELS[name].unit})"
    )


def check_ranges(plan: Plan, raw: RawRows) -> bool:
    """Whether the block had enough boring to tell."""
    machine, channels = plan.machine, _unblanked(plan, raw)
    size = min(1.0, ((machine.diameter_m or 3.0) / 3.0) ** 3)
    fewest = 20 if machine.row_is == "sample" else 3
    judged, problems = False, []
    for name, values in channels.items():
        boring = boring_rows(channels, name, size)
        if boring is not None and boring.sum() >= fewest:
            judged = True
            problem = misfit(name, values[boring], size)
        else:
            # Without a sign of boring, only values that are too large tell.
            moving = values[values != 0]
            large = len(moving) >= fewest and np.median(moving) > CHANNELS[name].high
            problem = misfit(name, moving, 0.0) if large else None
        if problem:
            units = ", ".join(units_of(name))
            problems.append(f"{_described(machine, name)} is {problem}. Its units are: {units}.")
    if problems:
        raise BorewiseError(
            "A unit, sign or column in the site file does not fit this log. " + " ".join(problems)
        )
    return judged


def check_stated_units(plan: Plan, tags: tuple[str, ...], units: Mapping[str, str]) -> None:
    """Against the row of units under a header."""
    for name, source in plan.machine.channels.items():
        for column in source.weights.keys() & plan.lines.keys():
            stated = unit_named(units.get(tags[plan.lines[column]], ""))
            if stated and factor(name, stated) not in (None, factor(name, source.unit)):
                raise BorewiseError(
                    f"It states the unit {stated} for {_described(plan.machine, name)}. "
                    f'Set unit = "{stated}" for that channel in the site file.'
                )


def doubts(machine: Machine, rows: Rows) -> Iterator[str]:
    """What looks wrong between channels, though each is within its range."""
    rows = rows.take(slice(0, _MOST_ROWS)) if len(rows) > _MOST_ROWS else rows
    channels = {name: rows.column(name) for name in machine.channels}
    boring = boring_rows(channels, "speed_mm_min")
    if boring is None or boring.sum() < 20:
        return
    speed, rpm = rows.column("speed_mm_min"), rows.column("rpm")
    if _far(rows.column("penetration_mm_rev")[boring] * rpm[boring], speed[boring]):
        yield "Penetration times rpm is far from the advance speed. Check the three units."
    if machine.row_is == "sample":
        minutes, stroke = np.diff(rows.time_ms) / 60_000, np.diff(rows.column("stroke_mm"))
        steps = boring[1:] & boring[:-1] & (minutes < 2) & (np.abs(stroke) < 500)
        if _far(stroke[steps], (speed[1:] * minutes)[steps], least=200):
            yield "The stroke does not grow at the advance speed. Check both units."
    chainage = rows.column("chainage_m")[boring]
    moves = np.diff(chainage[np.isfinite(chainage)]) * machine.direction
    if moves[np.abs(moves) < 20].sum() < -1 and (moves < 0).sum() > 3 * (moves > 0).sum():
        yield f"The chainage runs the other way. Set direction = {-machine.direction}."
    for names, least, unit in _SMALL:
        values = np.abs([channels[name][boring] for name in names if name in channels])
        values = np.unique(values[np.isfinite(values)])
        if len(values) >= 3 and values[-1] < least:
            name = next(name for name in names if name in channels)
            yield f'{name} stays under {least} while boring. Does it need unit = "{unit}"?'


def wordy_columns(machine: Machine, raw: RawRows, rows: Rows) -> Iterator[str]:
    """``rows`` are those converted from ``raw``, where text such as K12+345 became a number."""
    plan = plan_for(machine, raw.tags)
    for line in plan.terms[:, 1].astype(int):
        tag = raw.tags[line]
        if tag not in raw.text or raw.text[tag].count() <= len(raw) / 2:
            continue
        if tag not in plan.stations or np.isnan(rows.column("chainage_m")).sum() > len(rows) / 2:
            yield f"The column {tag!r} holds mostly text and not numbers, so its channel is empty."


def _far(one: Floats, other: Floats, least: float = 0) -> bool:
    both = np.isfinite(one + other)
    small, large = sorted([one[both].sum(), other[both].sum()])
    return bool(large > max(least, 3 * small))
