"""The guard that every method's advice passes through."""

import math

from tunneling.arrays import Floats, kernel
from tunneling.steering.kinematics import Motion, course, move, turning
from tunneling.steering.records import Record, Records

#: The share of the tightest turn, and of the fastest rate, that is counted on for stopping.
_BRAKING = 0.6


@kernel
def _within(effort: float, free: float, effect: float, low: float, high: float) -> float:
    """The nearest effort for which ``free + effect * effort`` lies between low and high."""
    if not effect > 0.0:
        return effort
    return min(max(effort, (low - free) / effect), (high - free) / effect)


@kernel
def guard(
    plant: Record,
    limits: Record,
    now: Motion,
    effort: float,
    wanted: float,
    curvature: float,
    step_m: float,
) -> float:
    """The effort nearest to the one wanted that keeps every limit.

    Where limits conflict, the later one wins: overshoot, tail clearance, radius, range, rate.
    """
    if not math.isfinite(wanted):
        wanted = effort
    # Far enough ahead for the machine to have answered. Motion is linear in effort.
    lag_m = plant.lag_m + now.lag_m
    reach_m = lag_m + 2.0 * step_m
    held = move(plant, now, effort, curvature, reach_m)
    swing = move(plant, now, effort + 1.0, curvature, reach_m).heading - held.heading
    free, effect = turning(plant, now, step_m)

    # No faster toward a tolerance than the machine can straighten out before it.
    brake = min(limits.curvature - abs(curvature), 0.5 * effect * (limits.high - limits.low))
    brake = 2.0 * _BRAKING * plant.follow * max(brake, 0.1 * limits.curvature)
    rightmost = math.sqrt(brake * max(limits.tolerance - held.position, 0.0))
    leftmost = -math.sqrt(brake * max(limits.tolerance + held.position, 0.0))
    veer = plant.follow * swing
    wanted = _within(wanted, course(plant, held) - veer * effort, veer, leftmost, rightmost)

    # No faster toward the largest offset than the controls' rate can unwind before it.
    unwind = 2.0 * _BRAKING * effect * limits.move / step_m
    heading = move(plant, now, effort, curvature, lag_m + 0.5 * step_m).heading
    rightmost = curvature + math.sqrt(unwind * max(limits.heading - heading, 0.0))
    leftmost = curvature - math.sqrt(unwind * max(limits.heading + heading, 0.0))
    wanted = _within(wanted, free, effect, leftmost, rightmost)
    wanted = _within(wanted, held.heading - swing * effort, swing, -limits.heading, limits.heading)
    wanted = _within(wanted, free, effect, -limits.curvature, limits.curvature)
    wanted = min(max(wanted, limits.low), limits.high)
    allowed: float = min(max(wanted, effort - limits.move), effort + limits.move)
    return allowed


@kernel
def _space(control: Record, value: float, change: float) -> float:
    """How far a control can go that way before the end of its range."""
    space: float = max(control.high - value if change > 0 else value - control.low, 0.0)
    return space


@kernel
def within_reach(limits: Records, controls: Records, now: Floats, efforts: Floats) -> Records:
    """The limits, narrowed to the efforts that the controls can give from where they stand.

    A thrust group at the end of its range caps the imbalance, and the plan has to know that, or
    the path it shows is one that the setpoints cannot bring about.
    """
    narrowed = limits.copy()
    for side in range(2):
        down = up = math.inf
        for place in range(len(controls)):
            arm = controls[place].from_effort[side]
            if arm != 0.0:
                down = min(down, _space(controls[place], now[place], -arm) / abs(arm))
                up = min(up, _space(controls[place], now[place], arm) / abs(arm))
        low, high = limits[side].low, limits[side].high
        narrowed[side].low = min(max(efforts[side] - down, low), high)
        narrowed[side].high = min(max(efforts[side] + up, low), high)
    return narrowed


@kernel
def reachable(
    limits: Records, controls: Records, now: Floats, right: float, up: float
) -> tuple[float, float]:
    """The part of this change of efforts that keeps each control within its range and rate.

    Thrust groups move together, so that their sum stays the same. Both axes go as far as they can
    together and then each alone, so that one which has run out does not hold up the other.
    """
    right = min(max(right, -limits[0].move), limits[0].move)
    up = min(max(up, -limits[1].move), limits[1].move)
    made_right = made_up = 0.0
    for turn in range(3):
        more_right = 0.0 if turn == 2 else right - made_right
        more_up = 0.0 if turn == 1 else up - made_up
        share = 1.0
        for place in range(len(controls)):
            control, arms = controls[place], controls[place].from_effort
            made = arms[0] * made_right + arms[1] * made_up
            change = arms[0] * more_right + arms[1] * more_up
            rate = max(control.move - (made if change > 0 else -made), 0.0)
            space = min(_space(control, now[place] + made, change), rate)
            if abs(change) > space + 1e-9:
                share = min(share, space / abs(change))
        made_right, made_up = made_right + share * more_right, made_up + share * more_up
    return made_right, made_up
