"""A stretch of a drive as the estimator reads it, and the estimator run over it."""

from typing import NamedTuple

import numpy as np

from storage.drives import Drive
from tunneling.arrays import Flags, Floats, Ints, kernel
from tunneling.site import Machine
from tunneling.steering.estimator import expected, predict
from tunneling.steering.records import (
    AXIS,
    CLUES,
    MACHINE,
    POSITION,
    RULES,
    STATES,
    WANDER,
    Record,
    Records,
    Stage,
)
from tunneling.steering.rig import mixing, previews
from tunneling.steering.sights import controls_of, sights_of, step_starts
from tunneling.steering.tracking import add_residual, track
from tunneling.ticks import Ticks

NO_RESIDUAL = np.zeros((2, 2, 2 * CLUES + 2))


class Trail(NamedTuple):
    ticks: Ticks
    sights: Records
    #: A row a tick, a column an axis.
    efforts: Floats
    previews: Floats
    rules: Records


class Forecasts(NamedTuple):
    """A row a tick. What was expected there at the origin before, given the efforts since."""

    #: Ticks × axes × head, tail and angle.
    readings: Floats
    #: Of the head's reading, by axis.
    variance: Floats
    #: Head and tail as the estimator summed them up at an origin, and its clues there.
    seen: Floats
    clues: Floats


def efforts_of(machine: Machine, controls: Floats) -> Floats:
    efforts: Floats = controls @ mixing(machine.kind, machine.group_angles_deg)[0]
    return efforts


def trail_of(drive: Drive, places: Ints, rows: Ints, step_m: float) -> Trail:
    """The ticks at these places, each with the mean efforts since the one before.

    ``rows`` gives each class code its row of the plants.
    """
    machine, ticks, span = drive.machine, drive.ticks, slice(places[0], places[-1] + 1)
    efforts, distance_m = efforts_of(machine, controls_of(machine, ticks)[span]), ticks.distance_m
    known = ticks.boring[span] & np.isfinite(efforts).all(axis=1)
    # The small weight gives a tick that made no headway its own effort.
    weights = (known * (np.diff(distance_m[span], prepend=distance_m[places[0]]) + 1e-9))[:, None]
    firsts = np.append(0, places[:-1] + 1 - places[0])
    with np.errstate(invalid="ignore"):
        totals = np.add.reduceat(np.nan_to_num(efforts) * weights, firsts)
        efforts = totals / np.add.reduceat(weights, firsts)
    ticks = ticks.take(places)
    starts = step_starts(machine, ticks.distance_m, step_m, np.nan)
    ground = rows.take(drive.mapping.classes(ticks, machine.direction), mode="clip")
    rules = np.zeros(1, RULES)
    rules["step_m"], rules["is_table"] = step_m, machine.row_is != "sample"
    ahead = previews(machine, ticks.chainage_m[starts], step_m)
    return Trail(ticks, sights_of(ticks, ground, starts), efforts, ahead, rules)


def surprises(plants: Records, trail: Trail) -> Floats:
    """Ticks × axes × (surprise, its variance) × readings. The variance is 0 for no new reading."""
    found = np.zeros((len(trail.sights), 2, 2, 3))
    _replay(
        plants,
        NO_RESIDUAL,
        *trail[1:],
        *_memory(),
        np.zeros(0, np.bool_),
        found,
        *_empty_forecasts(0),
    )
    return found


def forecasts(
    plants: Records, residual: Floats, trail: Trail, origins: Flags | None = None
) -> Forecasts:
    """``origins`` marks the ticks that forecasts are made at; by default, the starts of steps."""
    origins = trail.sights["step"] >= 0 if origins is None else origins
    made = _empty_forecasts(len(trail.sights))
    _replay(plants, residual, *trail[1:], *_memory(), origins, np.zeros((0, 2, 2, 3)), *made)
    return made


def _memory() -> tuple[Record, Records]:
    return np.zeros(1, MACHINE), np.zeros((2, 2), AXIS)


def _empty_forecasts(count: int) -> Forecasts:
    return Forecasts(*(np.full((count, 2, *each), np.nan) for each in ((3,), (), (2,), (CLUES,))))


@kernel
def _replay(
    all_plants: Records,
    residual: Floats,
    sights: Records,
    efforts: Floats,
    ahead: Floats,
    all_rules: Records,
    machines: Records,
    memory: Records,
    origins: Flags,
    found: Floats,
    readings: Floats,
    variance: Floats,
    seen: Floats,
    clues: Floats,
) -> None:
    rules, axes, coasting, room = all_rules[0], memory[0], memory[1], np.zeros((2, 3, STATES))
    since_m = 0.0
    for tick in range(len(sights)):
        sight = sights[tick]
        plants, meters = all_plants[int(sight.ground)], sight.distance_m - machines[0].distance_m
        track(plants, rules, machines[0], axes, sight, efforts[tick], ahead, room)
        for place in range(12 if len(found) else 0):
            side, kind, which = place // 6, place // 3 % 2, place % 3
            found[tick, side, kind, which] = room[side, kind, which]
        if not len(readings):
            continue

        since_m += meters
        if sight.step >= 0:
            add_residual(residual, axes)
        for side in range(2):
            plant, axis, coast = plants[side], axes[side], coasting[side]
            if coast.stage == Stage.RUNNING.value and since_m <= 3 * rules.step_m:
                predict(plant, coast, axis.effort, coast.preview[0], meters)
                shown = expected(plant, coast, axis.preview[0])
                for which in range(3):
                    readings[tick, side, which] = shown[which]
                for end in range(2):
                    share = 1.0 if rules.is_table else min(since_m / rules.step_m, 1.0)
                    readings[tick, side, end] += share * coast.residual[end]
                spread = coast.covariance
                variance[tick, side] = plant.head_noise**2 + spread[POSITION, POSITION]
                variance[tick, side] += 2 * spread[POSITION, WANDER] + spread[WANDER, WANDER]
            if origins[tick]:
                coasting[side] = axis
                for clue in range(CLUES if axis.stage == Stage.RUNNING.value else 0):
                    clues[tick, side, clue] = axis.clues[clue]
                    seen[tick, side, clue % 2] = axis.seen[clue % 2]
        if origins[tick]:
            since_m = 0.0
