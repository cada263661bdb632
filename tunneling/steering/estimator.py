"""A Kalman filter for one axis, stepped by distance.

It follows position, heading, the ground's drift and the controls' true gain and lag. A held
reading counts once, a spike is ignored, and a jump that lasts is taken as a survey correction.
"""

import math

from tunneling.arrays import Floats, kernel
from tunneling.steering.kinematics import fade, motion_of, move, steered
from tunneling.steering.records import (
    ANGLE,
    ANGLE_OFFSET,
    GAIN,
    HEAD,
    HEADING,
    LAG,
    POSITION,
    SIDE_DRIFT,
    STATES,
    SWAY,
    TAIL,
    TURN_DRIFT,
    WANDER,
    Record,
    Stage,
)

#: Guidance is looked at once in this distance, so the filter does not depend on the cadence.
READING_M = 0.05
#: After a longer gap, the last estimate is of no use.
LONGEST_STEP_M = 6.0
#: A reading is doubted beyond both this many standard deviations and the plant's gate.
_GATE = 4.5
#: How far the gain and the lag may stray from the model's, and over what distance they change.
_GAIN_FACTOR, _MOST_LAG_M, _GAIN_M = 3.0, 4.0, 100.0
_UNKNOWN_MM, _UNKNOWN_MM_M = 1000.0, 3.0


@kernel
def predict(plant: Record, axis: Record, effort: float, curvature: float, meters: float) -> None:
    state, covariance = axis.state, axis.covariance
    lag_m = plant.lag_m + state[LAG]
    steer, lagged = steered(plant, lag_m, axis.lagged, effort, meters)
    later = steered(plant, lag_m + 1e-4, axis.lagged + 1e-4 * axis.lag_slope, effort, meters)
    by_lag, axis.lag_slope = 1e4 * state[GAIN] * (later[0] - steer), 1e4 * (later[1] - lagged)
    ahead = move(plant, motion_of(axis), effort, curvature, meters)
    state[POSITION], state[HEADING], axis.lagged = ahead.position, ahead.heading, ahead.lagged
    state[TURN_DRIFT], state[SIDE_DRIFT] = ahead.turn_drift, ahead.side_drift
    kept, wander_kept = fade(meters / plant.drift_m), fade(meters / plant.wander_m)
    gain_kept = fade(meters / _GAIN_M)
    state[LAG] *= gain_kept
    state[WANDER] *= wander_kept
    state[SWAY] *= wander_kept
    state[GAIN] = 1.0 + (state[GAIN] - 1.0) * gain_kept

    # The Jacobian of ``move`` is sparse, so it is applied by hand: to the rows, then the columns.
    lever = 0.5 * plant.follow * meters + plant.pivot_m
    straightened = 1.0 - fade(plant.straighten * meters)
    for side in range(2):
        for other in range(STATES):
            line = covariance[other] if side else covariance[:, other]
            turn = steer * line[GAIN] + meters * line[TURN_DRIFT] - straightened * line[HEADING]
            turn += by_lag * line[LAG]
            line[POSITION] += meters * (plant.follow * line[HEADING] + line[SIDE_DRIFT])
            line[POSITION] += lever * turn
            line[HEADING] += turn
            line[TURN_DRIFT] *= kept
            line[SIDE_DRIFT] *= kept
            line[WANDER] *= wander_kept
            line[SWAY] *= wander_kept
            line[GAIN] *= gain_kept
            line[LAG] *= gain_kept

    walk = plant.heading_walk**2 * meters
    covariance[POSITION, POSITION] += plant.position_walk**2 * meters + lever**2 * walk
    covariance[POSITION, HEADING] += lever * walk
    covariance[HEADING, POSITION] += lever * walk
    covariance[HEADING, HEADING] += walk
    covariance[TURN_DRIFT, TURN_DRIFT] += plant.turn_drift**2 * (1.0 - kept**2)
    covariance[SIDE_DRIFT, SIDE_DRIFT] += plant.side_drift**2 * (1.0 - kept**2)
    covariance[WANDER, WANDER] += plant.wander**2 * (1.0 - wander_kept**2)
    covariance[SWAY, SWAY] += plant.sway**2 * (1.0 - wander_kept**2)
    covariance[LAG, LAG] += plant.lag_doubt_m**2 * (1.0 - gain_kept**2)
    covariance[GAIN, GAIN] += plant.gain_doubt**2 * (1.0 - gain_kept**2)


@kernel
def expected(plant: Record, axis: Record, curvature: float) -> tuple[float, float, float]:
    """What guidance should show for the head, the tail and the angle."""
    state = axis.state
    head, heading = state[POSITION] + state[WANDER], state[HEADING] + state[SWAY]
    tail = head - plant.length_m * (heading - 0.5 * plant.sag * curvature * plant.length_m)
    return head, tail, heading + state[ANGLE_OFFSET]


@kernel
def forget(axis: Record, which: int, value: float, spread: float) -> None:
    for other in range(STATES):
        axis.covariance[which, other] = axis.covariance[other, which] = 0.0
    axis.state[which], axis.covariance[which, which] = value, spread**2


@kernel
def start(plant: Record, axis: Record, head_mm: float) -> None:
    """Begin at a first reading, or under a new model."""
    first = axis.stage == Stage.NO_READING.value
    values = (head_mm, plant.usual_heading, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0)
    spreads = (
        _UNKNOWN_MM,
        _UNKNOWN_MM_M,
        plant.turn_drift,
        plant.side_drift,
        plant.gain_doubt,
        plant.wander,
        plant.sway,
        plant.angle_offset,
        plant.lag_doubt_m,
    )
    for which in range(0 if first else TURN_DRIFT, STATES):
        forget(axis, which, values[which], spreads[which])
    axis.stage, axis.lag_slope = Stage.RUNNING.value, 0.0


@kernel
def correct(
    plant: Record, axis: Record, readings: Floats, curvature: float, is_table: bool, room: Floats
) -> bool:
    """Learn from the readings that are new, and say whether the deviation was.

    ``room`` is 3 × ``STATES``. Its first two rows are left with each reading's surprise and the
    variance of that, which is 0 where the reading was not used.
    """
    state, covariance, last = axis.state, axis.covariance, axis.last
    head, tail, angle = readings[HEAD], readings[TAIL], readings[ANGLE]
    has_tail = math.isfinite(tail)
    moved = is_table or head != last[HEAD] or (has_tail and tail != last[TAIL])
    fresh = math.isfinite(head) and moved
    turned = math.isfinite(angle) and (is_table or angle != last[ANGLE])
    used = (fresh, fresh and has_tail, turned)
    last[HEAD], last[TAIL], last[ANGLE] = head, tail, angle

    doubted, lag_m = False, state[LAG]
    pull = room[2]
    for which in range(3):
        room[1, which] = 0.0
        if not used[which]:
            continue
        shown = expected(plant, axis, curvature)
        # How the reading depends on the head and the heading as guidance sees them, and the offset.
        on_head, on_heading, on_offset = 1.0, 0.0, 0.0
        surprise, noise, least = head - shown[HEAD], plant.head_noise, plant.gate_mm
        if which == TAIL:
            on_head, on_heading = 1.0 - plant.shared_noise, -plant.length_m
            surprise = tail - shown[TAIL] - plant.shared_noise * surprise
            noise = plant.tail_noise
        elif which == ANGLE:
            on_head, on_heading, on_offset = 0.0, 1.0, 1.0
            surprise, noise = angle - shown[ANGLE], plant.angle_noise
            least = plant.gate_mm / plant.length_m
        for other in range(STATES):
            line = covariance[other]
            pull[other] = on_head * (line[POSITION] + line[WANDER])
            pull[other] += on_heading * (line[HEADING] + line[SWAY])
            pull[other] += on_offset * line[ANGLE_OFFSET]
        variance = noise**2 + on_head * (pull[POSITION] + pull[WANDER])
        variance += on_heading * (pull[HEADING] + pull[SWAY]) + on_offset * pull[ANGLE_OFFSET]
        room[0, which], room[1, which] = surprise, variance
        # A spike at the head spoils the tail and the angle too.
        doubted = doubted or surprise**2 > max(_GATE**2 * variance, least**2)
        if doubted:
            continue
        for row in range(STATES):
            state[row] += pull[row] * surprise / variance
            for column in range(STATES):
                covariance[row, column] -= pull[row] * pull[column] / variance
    state[GAIN] = min(max(state[GAIN], 1.0 / _GAIN_FACTOR), _GAIN_FACTOR)
    state[LAG] = min(max(state[LAG], -0.6 * plant.lag_m), _MOST_LAG_M)
    axis.lagged += axis.lag_slope * (state[LAG] - lag_m)

    if fresh or doubted:
        axis.doubts = axis.doubts + 1.0 if doubted else 0.0
    if axis.doubts >= (2 if is_table else 4) and fresh:
        # It lasts, so a survey has moved the reference. The next reading settles the heading.
        if abs(head - state[POSITION]) > plant.gate_mm:
            covariance[POSITION, POSITION] += 4.0 * plant.head_noise**2 + plant.gate_mm**2
            covariance[HEADING, HEADING] += 0.25
            state[POSITION] = head
        else:
            covariance[HEADING, HEADING] += (axis.doubts * _UNKNOWN_MM_M) ** 2
    return fresh
