"""Following a machine tick by tick: the estimator, and the residual learned on top of it."""

import math

from tunneling.arrays import Floats, kernel
from tunneling.steering.estimator import (
    LONGEST_STEP_M,
    READING_M,
    correct,
    expected,
    predict,
    start,
)
from tunneling.steering.kinematics import motion_of, move
from tunneling.steering.records import CLUES, HEAD, MOST_STEPS, POSITION, Record, Records, Stage

#: Larger changes in a step are jumps of the guidance, which say nothing of the next step.
_LARGEST_CHANGE_MM = 12.0
#: The usual attitude and effort are means that fade by this much a step.
_FADE = 0.1
#: An estimate beyond this came of absurd input, and is begun again.
_ABSURD_MM = 10_000.0


@kernel
def track(
    plants: Records,
    rules: Record,
    machine: Record,
    axes: Records,
    sight: Record,
    efforts: Floats,
    previews: Floats,
    room: Floats,
) -> None:
    """Bring the estimate of both axes up to this tick. ``room`` is 2 × 3 × ``STATES``."""
    meters = sight.distance_m - machine.distance_m
    lost = machine.ticks == 0 or not 0.0 <= meters <= LONGEST_STEP_M
    regripped = sight.push != machine.push
    is_table = rules.is_table > 0
    cell = math.floor(sight.distance_m / READING_M)
    look = lost or is_table or cell != math.floor(machine.read_m / READING_M)
    for side in range(2):
        plant, axis, readings = plants[side], axes[side], sight.readings[side]
        room[side, 1, 0] = room[side, 1, 1] = room[side, 1, 2] = 0.0
        if lost or not abs(axis.state[POSITION]) < _ABSURD_MM:
            axis.state[POSITION] = 0.0
            axis.stage, axis.effort, axis.last[HEAD] = (
                Stage.NO_READING.value,
                plant.neutral,
                math.nan,
            )
        # Cylinders swing during a regrip, and pressures fall in a stop, without turning anything.
        if sight.boring and math.isfinite(efforts[side]):
            if regripped:
                axis.lagged += plant.regrip_loss * (efforts[side] - axis.effort)
            axis.effort = efforts[side]
        if axis.stage == Stage.NO_READING.value:
            axis.lagged, axis.last[HEAD] = axis.effort, math.nan
        elif meters > 0:
            predict(plant, axis, axis.effort, axis.preview[0], meters)
        if sight.step >= 0:
            for ahead in range(MOST_STEPS):
                axis.preview[ahead] = previews[int(sight.step), side, ahead]

        first = axis.stage == Stage.NO_READING.value and math.isfinite(readings[HEAD])
        if first or axis.stage == Stage.NEW_MODEL.value:
            start(plant, axis, readings[HEAD])
        if axis.stage == Stage.RUNNING.value and (look or first):
            if correct(plant, axis, readings, axis.preview[0], is_table, room[side]):
                axis.fresh_m = sight.distance_m
            machine.read_m = sight.distance_m
            if first:
                room[side, 1, 0] = 0.0
        if axis.stage == Stage.RUNNING.value and (first or sight.step >= 0):
            _note_step(plant, axis, readings, rules, first)
    machine.ticks += 1
    machine.distance_m = sight.distance_m
    if sight.boring:
        machine.push = sight.push


@kernel
def _note_step(plant: Record, axis: Record, readings: Floats, rules: Record, first: bool) -> None:
    """Update the clues that the residual is drawn from."""
    clues, shown = axis.clues, expected(plant, axis, axis.preview[0])
    for end in range(2):
        # A log's many readings are best summed up by the filter. A ring has only one.
        believed = rules.is_table > 0 and axis.doubts == 0 and math.isfinite(readings[end])
        seen = readings[end] if believed else shown[end]
        if first:
            axis.seen[end], axis.usual_seen[end], clues[end] = seen, seen, 0.0
        axis.usual_seen[end] += _FADE * (seen - axis.usual_seen[end])
        clues[2 + end] = clues[end]
        clues[end] = min(max(seen - axis.seen[end], -_LARGEST_CHANGE_MM), _LARGEST_CHANGE_MM)
        clues[4 + end] = seen - axis.usual_seen[end]
        clues[6 + end] = seen - shown[end]
        clues[8 + end] = axis.seen[end] = seen
    if first:
        axis.usual_effort = axis.step_effort = axis.effort
    axis.usual_effort += _FADE * (axis.effort - axis.usual_effort)
    now = motion_of(axis)
    ahead = move(plant, now, axis.effort, axis.preview[0], rules.step_m)
    clues[10], clues[11] = ahead.position - now.position, ahead.heading - now.heading
    clues[12], clues[13] = axis.effort - axis.usual_effort, axis.effort - axis.step_effort
    axis.step_effort = axis.effort


@kernel
def add_residual(weights: Floats, axes: Records) -> None:
    """What the kinematics will miss at head and tail over the coming step.

    ``weights`` is axis × end × (both axes' clues, a constant, the largest residual allowed).
    """
    for side in range(2):
        for end in range(2):
            line = weights[side, end]
            total, most = line[2 * CLUES], line[2 * CLUES + 1]
            for clue in range(2 * CLUES):
                total += line[clue] * axes[clue // CLUES].clues[clue % CLUES]
            axes[side].residual[end] = min(max(total, -most), most)
