"""Constrained model predictive control of one axis.

The plan is a few ramps of effort, short ones first. Its cost is the deviation along the horizon,
actuator travel and curvature, each close to an absolute value, so that it returns quickly from far
off and leaves the controls alone near the axis. Limits are steep penalties; the guard makes them
hard. The tuning is: the cost of travel, the deviation (mm) and the move (as curvature) below which
each cost turns quadratic, and the cost of curvature.
"""

import math

import numpy as np

from tunneling.arrays import Floats, kernel
from tunneling.steering.kinematics import Motion, move, turning
from tunneling.steering.records import HORIZON_M, MOST_STEPS, Record

#: Where each ramp ends, as a share of the horizon.
_RAMP_ENDS = (0.02, 0.04, 0.08, 0.15, 0.25, 0.38, 0.55, 0.75)
_RAMPS = len(_RAMP_ENDS)
#: A cost term is a row: its slope along each ramp, then these.
_VALUE, _WEIGHT, _KNEE, _LOW, _HIGH, _PENALTY, _SHIFT = range(_RAMPS, _RAMPS + 7)
_MOST_ROUNDS = 25


@kernel
def horizon_steps(step_m: float) -> int:
    return min(max(math.ceil(HORIZON_M / step_m), 2 * _RAMPS), MOST_STEPS)


@kernel
def plan_mpc(
    plant: Record,
    limits: Record,
    rules: Record,
    now: Motion,
    effort: float,
    preview: Floats,
    plan: Floats,
) -> None:
    """Fill ``plan`` with the effort for each step ahead."""
    step_m, steps = rules.step_m, horizon_steps(rules.step_m)
    travel, deviation_knee, move_knee = rules.tuning[0], rules.tuning[1], rules.tuning[2]
    free, effect = turning(plant, now, step_m)

    # Position and heading with the effort held, and what a ramp of one curvature a step adds.
    paths = np.zeros((4, steps + 1))
    held = stepped = now
    for step in range(steps):
        held = move(plant, held, effort, preview[step], step_m)
        stepped = move(plant, stepped, effort + 1.0 / effect, preview[step], step_m)
        paths[0, step + 1], paths[1, step + 1] = held.position, held.heading
        paths[2, step + 1] = paths[2, step] + stepped.position - held.position
        paths[3, step + 1] = paths[3, step] + stepped.heading - held.heading
    edges = np.zeros(_RAMPS + 1, np.int64)
    for ramp in range(_RAMPS):
        edges[ramp + 1] = max(edges[ramp] + 1, round(_RAMP_ENDS[ramp] * steps))

    stride = max(1, int(1.0 / step_m))
    points = steps // stride
    terms = np.zeros((2 * points + 2 * _RAMPS, _SHIFT + 1))
    for point in range(points):
        step = (point + 1) * stride
        for kind in range(2):
            term = terms[2 * point + kind]
            for ramp in range(_RAMPS):
                began, ended = max(step - edges[ramp], 0), max(step - edges[ramp + 1], 0)
                term[ramp] = paths[2 + kind, began] - paths[2 + kind, ended]
            term[_VALUE], term[_KNEE] = paths[kind, step], deviation_knee
            term[_LOW], term[_HIGH] = -limits.heading, limits.heading
        terms[2 * point, _WEIGHT], terms[2 * point + 1, _PENALTY] = stride * step_m, 20.0
    turn = free + effect * effort
    for ramp in range(_RAMPS):
        length = edges[ramp + 1] - edges[ramp]
        rate, level = terms[2 * (points + ramp)], terms[2 * (points + ramp) + 1]
        rate[ramp], rate[_WEIGHT], rate[_KNEE] = 1.0, travel * length, move_knee
        rate[_LOW], rate[_HIGH] = -effect * limits.move, effect * limits.move
        for earlier in range(ramp + 1):
            level[earlier] = edges[earlier + 1] - edges[earlier]
        level[_VALUE], level[_KNEE] = turn - preview[edges[ramp + 1]], 1.0
        level[_WEIGHT] = rules.tuning[3] * length * step_m
        low, high = free + effect * limits.low, free + effect * limits.high
        if plant.kick == 0:  # A kick fades, so only the guard can tell what radius it gives.
            low = min(max(low, -limits.curvature), high)
            high = max(min(high, limits.curvature), low)
        level[_LOW], level[_HIGH] = low - turn + level[_VALUE], high - turn + level[_VALUE]
        rate[_PENALTY] = level[_PENALTY] = 2000.0

    slopes = _minimize(terms)
    for ramp in range(_RAMPS):
        for step in range(edges[ramp], edges[ramp + 1]):
            effort += slopes[ramp] / effect
            plan[step] = effort
    for step in range(edges[_RAMPS], len(plan)):
        plan[step] = effort


@kernel
def _cost(terms: Floats, share: float) -> float:
    """With that share of each term's shift."""
    total = 0.0
    for row in range(len(terms)):
        value = terms[row, _VALUE] + share * terms[row, _SHIFT]
        excess = max(value - terms[row, _HIGH], terms[row, _LOW] - value, 0.0)
        total += terms[row, _WEIGHT] * math.sqrt(value**2 + terms[row, _KNEE] ** 2)
        total += 0.5 * terms[row, _PENALTY] * excess**2
    return total


@kernel
def _minimize(terms: Floats) -> Floats:
    """Damped Newton steps. No BLAS, whose start-up costs more than a system this small."""
    slopes, system = np.zeros(_RAMPS), np.empty((_RAMPS, _RAMPS + 1))
    cost = _cost(terms, 0.0)
    for _ in range(_MOST_ROUNDS):
        for ramp in range(_RAMPS):
            for other in range(_RAMPS + 1):
                system[ramp, other] = 1e-6 if ramp == other else 0.0
        for row in range(len(terms)):
            value, knee = terms[row, _VALUE], terms[row, _KNEE]
            size = math.sqrt(value**2 + knee**2)
            # Between the true second derivative, which overshoots, and a safe bound, which crawls.
            pull, stiffness = terms[row, _WEIGHT] * value / size, terms[row, _WEIGHT] / size
            stiffness *= max(knee / size, 0.2)
            excess = value - min(max(value, terms[row, _LOW]), terms[row, _HIGH])
            if excess != 0.0:
                pull += terms[row, _PENALTY] * excess
                stiffness += terms[row, _PENALTY]
            for ramp in range(_RAMPS if stiffness > 0 else 0):
                weighted = stiffness * terms[row, ramp]
                for other in range(_RAMPS):
                    system[ramp, other] += weighted * terms[row, other]
                system[ramp, _RAMPS] -= pull * terms[row, ramp]
        for pivot in range(_RAMPS):
            for ramp in range(_RAMPS):
                factor = 0.0 if ramp == pivot else system[ramp, pivot] / system[pivot, pivot]
                for other in range(pivot, _RAMPS + 1):
                    system[ramp, other] -= factor * system[pivot, other]
        for ramp in range(_RAMPS):
            system[ramp, _RAMPS] /= system[ramp, ramp]
        for row in range(len(terms)):
            shift = 0.0
            for ramp in range(_RAMPS):
                shift += terms[row, ramp] * system[ramp, _RAMPS]
            terms[row, _SHIFT] = shift

        share, tried = 1.0, _cost(terms, 1.0)
        while not tried < cost and share > 1e-3:
            share *= 0.4
            tried = _cost(terms, share)
        if not tried < cost:
            break
        for row in range(len(terms)):
            terms[row, _VALUE] += share * terms[row, _SHIFT]
        for ramp in range(_RAMPS):
            slopes[ramp] += share * system[ramp, _RAMPS]
        if share == 1.0 and cost - tried < 1e-4 * cost:
            break
        cost = tried
    return slopes
