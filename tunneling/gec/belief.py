"""Weighs the mapping against the response, and makes the call."""

import numpy as np

from tunneling.arrays import Floats, Ints, kernel
from tunneling.gec.learned import FLOOR
from tunneling.gec.response import NOW, ODDS, SEEING, SHORT, SHORT_M, UNFAMILIAR, WEAKNESS
from tunneling.gec.trail import BEHIND_M, CHANGES, MAPPED, METERS, NEARNESS, READING
from tunneling.networks import softmax

#: The columns of a call. Evidence is a station value's place counted from 1, negative where the
#: value is low, or 0. ``TURNED_FROM`` is the class that the ground has just got worse from.
CALL, FIRST_EVIDENCE, SECOND_EVIDENCE, BY_MAPPING, STRANGE, TURNED_FROM, TURNED_STRANGE = range(7)
#: What is kept between ticks: the last call; the worst class of late, and where it was last
#: called; whether unfamiliar ground has been announced; the mapped class; and the case against the
#: last call, in log odds times meters, as of the station at ``_CASE_AT_M``.
MEMORY = _LAST, _WORST, _WORST_AT_M, _ANNOUNCED, _MAPPED, _CASE, _CASE_AT_M = range(7)
#: The model's weakness of a class counts as much as this many marks of the trail.
_MODEL_MARKS = 60.0
#: Mapping fades over the length of a run of one class, within these limits.
_LEAST_REACH_M, _MOST_REACH_M = 5.0, 150.0
#: The hold grows with the length of a run. Shorter runs would pass before they were called, and
#: in longer ones a warning would come too late.
_LEAST_HELD_RUN_M, _MOST_HELD_RUN_M = 5.0, 60.0


@kernel
def weigh(
    looks: Floats,
    readings: Floats,
    rows: Ints,
    along_m: Floats,
    transitions: Floats,
    shares: Floats,
    weakness: Floats,
    trust: Floats,
    run_m: float,
    lag_m: float,
    memory: Floats,
) -> tuple[Floats, Ints]:
    """Each tick's probabilities, and a row whose ``CALL`` is 0 where there is nothing to go by."""
    mapping, calm, level, change, reader, alone, reader_change = trust[:7]
    worse_margin, better_margin, hold, patience, sharpness = trust[7:]
    reach_m = min(max(run_m, _LEAST_REACH_M), _MOST_REACH_M)
    proof = patience * max(min(run_m, _MOST_HELD_RUN_M) - _LEAST_HELD_RUN_M, 0.0)
    chances = np.empty((len(looks), len(shares)))
    calls = np.zeros((len(looks), TURNED_STRANGE + 1), np.int64)
    last, row = int(memory[_LAST]), 0
    for tick, look in enumerate(looks):
        reading, mapped = readings[rows[tick]], int(look[MAPPED] * mapping) - 1
        fresh = np.exp((lag_m - look[BEHIND_M]) / reach_m) if mapped >= 0 else 0.0
        seeing, held, best, challenger = reading[NOW, SEEING], -np.inf, -np.inf, 0
        for gec in range(len(shares)):
            usual = (shares[gec] + FLOOR) / (1 + FLOOR * len(shares))
            score = np.log(fresh * transitions[mapped, gec] + (1 - fresh) * usual)
            if gec == mapped:
                changes = (look[CHANGES] + 1) / (look[METERS] / run_m + 1)
                score -= calm * fresh * np.log(changes)

            at = READING + readings.shape[2] + 3 * gec
            marks, total, squares = look[at], look[at + 1], look[at + 2]
            mean = (total + _MODEL_MARKS * weakness[gec, 0]) / (marks + _MODEL_MARKS)
            squares += marks * mean * mean - 2 * mean * total + _MODEL_MARKS * weakness[gec, 1]
            variance = squares / (marks + _MODEL_MARKS)
            off = reading[SHORT, WEAKNESS] - mean
            # Student's t with 4 degrees of freedom: one odd stretch must not decide everything.
            fit = -2.5 * np.log1p(off * off / (4 * variance)) - 0.5 * np.log(variance)
            odds = (fresh * reader + (1 - fresh) * alone) * reading[NOW, ODDS + gec]

            weaker = reading[SHORT, WEAKNESS] - look[READING + WEAKNESS]
            since = change * np.sign(gec - mapped) * weaker
            since += reader_change * (reading[SHORT, ODDS + gec] - look[READING + ODDS + gec])
            score += seeing * (level * fit + odds + fresh * look[NEARNESS] * since)
            chances[tick, gec] = sharpness * score

            if gec != mapped:
                score -= fresh * (worse_margin if gec > mapped else better_margin)
            if gec + 1 == last:
                held = score + hold
            elif score > best:
                best, challenger = score, gec + 1
        softmax(chances[tick])

        # Page's cumulative sum: a clear change is called within a few stations, a slight one after
        # some meters, and a passing one never. Only a new station is new evidence.
        if rows[tick] != row:
            step_m = abs(along_m[tick] - memory[_CASE_AT_M])
            memory[_CASE] = max(memory[_CASE] + (best - held) * step_m, 0.0) if last else 0.0
            memory[_CASE_AT_M], row = along_m[tick], rows[tick]
        newly_mapped = challenger == mapped + 1 != memory[_MAPPED]
        memory[_MAPPED] = mapped + 1
        if seeing or mapped >= 0:
            if best > held and (memory[_CASE] >= proof or newly_mapped or not (last and seeing)):
                last, memory[_CASE] = challenger, 0.0
            calls[tick, CALL] = last
            calls[tick, BY_MAPPING] = last == mapped + 1 and fresh > 0.3
        else:
            for gec in range(len(shares)):
                chances[tick, gec] = np.nan
    return chances, calls


@kernel
def explain(
    calls: Ints, looks: Floats, features: Floats, readings: Floats, rows: Ints, typical: Floats
) -> None:
    """Adds the two values that most favor each call: over the mapped class where the call leaves
    it, and else over the drive's usual ground."""
    for tick, call in enumerate(calls):
        gec, mapped = call[CALL] - 1, int(looks[tick, MAPPED]) - 1
        if gec < 0 or not readings[rows[tick], NOW, SEEING]:
            continue
        first = second = 0.01  # Less than this, in squared standard deviations, says nothing.
        for column in range(typical.shape[1]):
            value = features[rows[tick], NOW, column]
            other = typical[mapped, column] if 0 <= mapped != gec else 0.0
            apart = typical[gec, column] - other
            favor = apart * (value - other - apart / 2)
            named = column + 1 if apart > 0 else -column - 1
            if favor > first:
                call[SECOND_EVIDENCE], second = call[FIRST_EVIDENCE], first
                call[FIRST_EVIDENCE], first = named, favor
            elif favor > second:
                call[SECOND_EVIDENCE], second = named, favor


@kernel
def watch(calls: Ints, readings: Floats, rows: Ints, along_m: Floats, memory: Floats) -> None:
    """Marks unfamiliar ground, and the ticks at which the ground turns worse or unfamiliar."""
    for tick, call in enumerate(calls):
        reading, gec = readings[rows[tick]], call[CALL]
        call[STRANGE] = reading[NOW, UNFAMILIAR] > 0 and reading[SHORT, UNFAMILIAR] > 0.1
        if call[STRANGE] and not memory[_ANNOUNCED]:
            call[TURNED_STRANGE] = memory[_ANNOUNCED] = 1
        elif reading[SHORT, UNFAMILIAR] < 0.02:
            memory[_ANNOUNCED] = 0
        if not gec:
            continue
        # A class is announced again only after some meters of better ground.
        if abs(along_m[tick] - memory[_WORST_AT_M]) > SHORT_M:
            memory[_WORST] = memory[_LAST]
        if gec > memory[_WORST] > 0:
            call[TURNED_FROM] = memory[_LAST]
        if gec >= memory[_WORST]:
            memory[_WORST], memory[_WORST_AT_M] = gec, along_m[tick]
        memory[_LAST] = gec
