"""The methods that look one step ahead: PID, and the two kinds of PPO policy."""

import math

from tunneling.arrays import Floats, Ints, kernel
from tunneling.networks import forward
from tunneling.steering.kinematics import Motion, course, turning
from tunneling.steering.records import MOST_STEPS, Record

#: A PPO action of 1 changes the curvature by this much.
PPO_MOVE = 0.4
PPO_INPUTS = 8
#: How far ahead a PPO policy sees the design curvature.
_PPO_PREVIEW_M = (2.0, 5.0, 10.0)


@kernel
def _curvature_at(preview: Floats, step: int, meters: float, step_m: float) -> float:
    curvature: float = preview[min(step + int(meters / step_m), MOST_STEPS - 1)]
    return curvature


@kernel
def pid(
    plant: Record,
    rules: Record,
    now: Motion,
    effort: float,
    integral: float,
    preview: Floats,
    step: int,
) -> float:
    """The effort for a curvature in proportion to deviation, its slope and its integral.

    The design curvature and the estimated drift are fed forward. The tuning is the three gains,
    then the distance in meters over which the output is smoothed.
    """
    tuning, step_m = rules.tuning, rules.step_m
    wanted = _curvature_at(preview, step, plant.lag_m + now.lag_m + tuning[3], step_m)
    wanted -= tuning[0] * now.position + tuning[1] * course(plant, now) + tuning[2] * integral
    free, effect = turning(plant, now, step_m)
    smoothed: float = effort + ((wanted - free) / effect - effort) * step_m / (step_m + tuning[3])
    return smoothed


@kernel
def ppo_inputs(
    plant: Record,
    step_m: float,
    now: Motion,
    effort: float,
    preview: Floats,
    step: int,
    inputs: Floats,
) -> None:
    """All in terms of curvature, so one policy serves both axes. All change sign in a mirror."""
    free, effect = turning(plant, now, step_m)
    curvature = preview[step]
    inputs[0] = math.asinh(now.position / 5.0)
    inputs[1] = math.asinh(course(plant, now))
    inputs[2] = 2.0 * (free + effect * effort - curvature)
    inputs[3] = 2.0 * (free + effect * now.lagged - curvature)
    inputs[4] = now.heading / 5.0
    for place in range(len(_PPO_PREVIEW_M)):
        ahead = _curvature_at(preview, step, _PPO_PREVIEW_M[place], step_m)
        inputs[5 + place] = 2.0 * (ahead - curvature)


@kernel
def ppo_action(weights: Floats, layers: Ints, inputs: Floats, room: Floats) -> float:
    """The mean of the policy and its mirror image, which favors neither side."""
    action = forward(weights, layers, inputs, room)[0]
    for place in range(len(inputs)):
        inputs[place] = -inputs[place]
    action -= forward(weights, layers, inputs, room)[0]
    mean: float = min(max(0.5 * action, -1.0), 1.0)
    return mean
