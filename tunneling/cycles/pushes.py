"""The loop over sensor rows that opens and closes pushes and marks the ticks."""

from typing import Any

import numpy as np

from tunneling.arrays import Floats, Ints, kernel
from tunneling.channels import ATTITUDE
from tunneling.cycles.distance import advance, reckon, stand_still, take_survey
from tunneling.cycles.stages import STEADY_CHANNELS, add_row, begin_push, summarize

#: What a guidance reading can carry.
GUIDED = ("chainage_m", "ring", *ATTITUDE)
#: The lines of the block that the loop reads.
INPUTS = (*STEADY_CHANNELS, "stroke_mm", *GUIDED)
_THRUST, _TORQUE, _SPEED, _RPM, _, _STROKE, _GUIDED = range(7)
_ATTITUDE = len(ATTITUDE)

#: A place on the drive, as ``distance.chainage`` takes it.
PLACE = ("along_m", "distance_m", "ring", "in_ring_m")
#: The lines of the ticks, and the columns of the cycles, that the loop writes.
TICK = (*PLACE, "row", "phase", "push_ms", "guidance_age_s", *ATTITUDE)
_TICK_SIZE = len(TICK)
CYCLE_START, CYCLE_END, CYCLE_TIMES, CYCLE_ADVANCE, CYCLE_STAGES = 0, 4, 8, 10, 11
CYCLE_SIZE = CYCLE_STAGES + 2 + 2 * len(STEADY_CHANNELS)

#: How a row counts toward the means of the next tick.
SKIP, ADD, RESTART = range(3)

#: Below these, speed (mm/min) and rpm are sensor noise.
_LEAST_SPEED = _LEAST_RPM = 0.1
#: A push that has not yet made a cycle is over after this long a stop.
_FALSE_START_MS = 15_000
#: Advice is withdrawn after this long a stop, so that a blink of a sensor does not withdraw it.
_STOPPED_MS = 5_000
#: A tail deviation or heading this much older than the head's is held no longer.
_VANISHED_MS = 600_000

PUSH = np.dtype(
    [
        ("open", "i8"),
        ("start_ms", "i8"),
        ("end_ms", "i8"),
        ("idle_from_ms", "i8"),
        ("advance_mm", "f8"),
        ("start", "f8", len(PLACE)),
        ("end", "f8", len(PLACE)),
        ("phase", "i8"),
        ("row_ms", "i8"),
        ("period_ms", "i8"),
        ("was_boring", "i8"),
        ("tick_ms", "i8"),
        ("advised", "i8"),  # The last tick was a boring one.
        ("unsurveyed_gap", "i8"),
        ("ring", "f8"),
        ("ring_read", "f8"),
        ("ring_from_m", "f8"),
        ("reading_ms", "f8"),  # Of the last row that held guidance alone.
        ("attitude", "f8", _ATTITUDE),
        ("attitude_ms", "f8", _ATTITUDE),
    ]
)


def new_push() -> Any:
    push = np.zeros(1, PUSH)
    for name in ("ring", "ring_read", "attitude"):
        push[name] = np.nan
    push["attitude_ms"] = push["reading_ms"] = -np.inf
    return push


@kernel
def _locate(push: Any, odometer: Any, out: Floats) -> None:
    out[0], out[1] = reckon(odometer), odometer.distance_m
    out[2], out[3] = push.ring, odometer.distance_m - push.ring_from_m


@kernel
def write_cycle(push: Any, stages: Any, out: Floats) -> None:
    for part in range(4):
        out[CYCLE_START + part], out[CYCLE_END + part] = push.start[part], push.end[part]
    out[CYCLE_TIMES], out[CYCLE_TIMES + 1] = push.start_ms, push.end_ms
    out[CYCLE_ADVANCE] = push.advance_mm
    for part in range(CYCLE_STAGES, CYCLE_SIZE):
        out[part] = np.nan
    summarize(stages, (push.end_ms - push.start_ms) / 1000, out[CYCLE_STAGES:])


@kernel
def _read_guidance(push: Any, odometer: Any, time_ms: float, read: Floats, direction: int) -> None:
    if not np.isnan(read[0]):
        take_survey(odometer, direction * read[0], push.unsurveyed_gap != 0)
        push.unsurveyed_gap = 0
    if not np.isnan(read[1]):
        push.ring_read = read[1]
    for part in range(_ATTITUDE):
        if time_ms >= push.attitude_ms[part] and not np.isnan(read[2 + part]):
            push.attitude[part], push.attitude_ms[part] = read[2 + part], time_ms


@kernel
def follow_rows(
    pushes: Any,
    odometers: Any,
    all_stages: Any,
    times_ms: Ints,
    rows: Ints,
    values: Floats,
    lines: Ints,
    readings: Floats,
    reading_rows: Ints,
    settings: Floats,
) -> tuple[Floats, Floats, Ints]:
    """Ticks and closed cycles, a row each, and how each of ``rows`` counts toward the means.

    ``lines`` says where each of ``INPUTS`` stands in ``values`` (-1: nowhere). ``readings`` are
    guidance rows (time, then ``GUIDED``), each due at the place in ``rows`` that ``reading_rows``
    gives.
    """
    push, odometer, stages = pushes[0], odometers[0], all_stages[0]
    least_mm, dropout_ms, gap_ms = settings[0], settings[1], settings[2]
    cadence_ms, direction = int(settings[3]), int(settings[4])
    # Pages of these that are never written take no memory.
    ticks, cycles = np.empty((len(rows), _TICK_SIZE)), np.empty((len(rows), CYCLE_SIZE))
    counting = np.zeros(len(rows), np.int64)
    tick_count = cycle_count = reading = 0
    row = np.empty(len(lines))
    guided = row[_GUIDED:]
    for place in range(len(rows)):
        time_ms = times_ms[rows[place]]
        for part in range(len(lines)):
            row[part] = values[lines[part], rows[place]] if lines[part] >= 0 else np.nan
        stopped = row[_SPEED] <= _LEAST_SPEED or row[_RPM] <= _LEAST_RPM
        unloaded = row[_THRUST] <= 0 or row[_TORQUE] <= 0
        boring = not (stopped or unloaded) and (row[_SPEED] > 0 or row[_RPM] > 0)

        elapsed_ms = time_ms - push.row_ms
        gap = not 0 <= elapsed_ms <= gap_ms
        if gap:
            push.unsurveyed_gap, push.tick_ms = 1, min(push.tick_ms, time_ms - 1)
            elapsed_ms = 0
            stand_still(odometer, row[_STROKE])
        elif elapsed_ms > 0:
            # Some loggers leave idle rows out, so an unusually long step was not all boring.
            usual_ms, push.period_ms = push.period_ms, elapsed_ms
            elapsed_ms = min(elapsed_ms, 3 * usual_ms) if usual_ms else elapsed_ms
        if push.was_boring and not boring:
            push.idle_from_ms = time_ms

        # A new ring number ends the push once a second row repeats it.
        ring_read = push.ring_read
        new_ring = ring_read != push.ring and not np.isnan(ring_read)
        new_ring = new_ring and (row[_GUIDED + 1] == ring_read or np.isnan(row[_GUIDED + 1]))
        if push.open:
            is_cycle = push.advance_mm >= least_mm
            if is_cycle:
                rested = time_ms - push.idle_from_ms > dropout_ms
            else:
                rested = time_ms - push.end_ms > _FALSE_START_MS
            if gap or (new_ring and not np.isnan(push.ring)) or (rested and not boring):
                push.open = 0
                if is_cycle:
                    write_cycle(push, stages, cycles[cycle_count])
                    cycle_count += 1

        began = boring and not push.open
        moved_mm = 0.0
        if boring or (push.open and push.was_boring):
            speed = row[_SPEED] if boring else np.nan
            moved_mm = advance(odometer, row[_STROKE], speed, elapsed_ms / 1000)
        elif not push.open:
            stand_still(odometer, row[_STROKE])
        while reading < len(reading_rows) and reading_rows[reading] == place:
            if readings[reading, 0] >= push.reading_ms:
                push.reading_ms = readings[reading, 0]
                _read_guidance(push, odometer, push.reading_ms, readings[reading, 1:], direction)
            reading += 1
        _read_guidance(push, odometer, float(time_ms), guided, direction)
        if push.ring_read != push.ring and (not push.open or np.isnan(push.ring)):
            push.ring, push.ring_from_m = push.ring_read, odometer.distance_m - moved_mm / 1000
            push.start[2], push.start[3] = push.ring, 0.0

        if began:
            push.open, push.start_ms, push.advance_mm, push.phase = 1, time_ms, 0.0, 1
            _locate(push, odometer, push.start)
            for part in (0, 1, 3):
                push.start[part] -= moved_mm / 1000
            begin_push(stages)
        if boring or moved_mm:
            push.advance_mm += moved_mm
            _locate(push, odometer, push.end)
        if boring:
            push.end_ms = time_ms
            push.phase = add_row(stages, (time_ms - push.start_ms) / 1000, row, push.phase)
            counting[place] = RESTART if began else ADD
            due = began or time_ms // cadence_ms != push.tick_ms // cadence_ms
        else:
            due = push.advised != 0 and time_ms - push.end_ms >= _STOPPED_MS
        push.row_ms, push.was_boring = time_ms, boring

        if due and time_ms > push.tick_ms:
            push.tick_ms, push.advised = time_ms, boring
            tick = ticks[tick_count]
            tick_count += 1
            _locate(push, odometer, tick)
            tick[4], tick[5], tick[6] = place, push.phase if boring else 0, push.start_ms
            head_ms = min(push.attitude_ms[0], push.attitude_ms[1])
            tick[7] = (time_ms - head_ms) / 1000
            for part in range(_ATTITUDE):
                vanished = head_ms - push.attitude_ms[part] > _VANISHED_MS
                tick[8 + part] = np.nan if vanished else push.attitude[part]
    return ticks[:tick_count], cycles[:cycle_count], counting


@kernel
def tick_values(
    values: Floats, lines: Ints, rows: Ints, counting: Ints, tick_places: Ints, sums: Floats
) -> tuple[Floats, Floats]:
    """Each line's value at each tick, and its mean over the boring rows since the tick before.

    ``sums`` carries each line's total and count from block to block.
    """
    latest = np.empty((len(lines), len(tick_places)))
    means = np.empty((len(lines), len(tick_places)))
    for out in range(len(lines)):
        line, total, count, tick = lines[out], sums[out, 0], sums[out, 1], 0
        for place in range(len(rows)):
            value = values[line, rows[place]] if line >= 0 else np.nan
            if counting[place] == RESTART:
                total = count = 0.0
            if counting[place] != SKIP and not np.isnan(value):
                total, count = total + value, count + 1
            if tick < len(tick_places) and tick_places[tick] == place:
                latest[out, tick], means[out, tick] = value, total / count if count else np.nan
                total = count = 0.0
                tick += 1
        sums[out, 0], sums[out, 1] = total, count
    return latest, means
