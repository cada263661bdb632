"""From an estimate to guarded target efforts, and the paths that lie ahead."""

import math
from typing import NamedTuple

import numpy as np

from tunneling.arrays import Floats, Ints, kernel
from tunneling.networks import forward, workspace
from tunneling.steering.estimator import predict
from tunneling.steering.feedback import PPO_INPUTS, PPO_MOVE, pid, ppo_action, ppo_inputs
from tunneling.steering.guard import guard
from tunneling.steering.kinematics import Motion, motion_of, move, turning
from tunneling.steering.message import PATH_M
from tunneling.steering.mpc import plan_mpc
from tunneling.steering.records import MOST_STEPS, POSITION, Method, Record, Records

#: Standard deviations to either side of a 90% band.
BAND = 1.645
#: The way back is a plan, and planning again changes it: the share of its length in doubt.
_RETURN_DOUBT = 0.12
#: The PID's integral only counts deviations this small, so that it does not wind up.
_INTEGRATED_MM = 15.0
_PATH_END_M = int(PATH_M[-1])


class Policy(NamedTuple):
    """A network for one class of ground; unused by PID and MPC."""

    weights: Floats
    layers: Ints


@kernel
def start_of(plant: Record, axis: Record) -> Motion:
    """The estimate, moved by what the residual expects the kinematics to miss."""
    now, head, tail = motion_of(axis), axis.residual[0], axis.residual[1]
    return Motion(
        now.position + head,
        now.heading + (head - tail) / plant.length_m,
        now.lagged,
        now.turn_drift,
        now.side_drift,
        now.gain,
        now.lag_m,
    )


@kernel
def plan(
    plants: Records, limits: Records, rules: Record, policy: Policy, axes: Records, path: bool
) -> None:
    """Set each axis's target, and if wanted its path, by rolling the method forward."""
    step_m, method = rules.step_m, rules.method
    room, inputs = workspace(policy.layers), np.empty(PPO_INPUTS)
    plans = np.empty((2, MOST_STEPS))
    motions = (start_of(plants[0], axes[0]), start_of(plants[1], axes[1]))
    efforts = (axes[0].effort, axes[1].effort)
    for side in range(2):
        axis = axes[side]
        if abs(motions[side].position) < _INTEGRATED_MM:
            axis.integral += motions[side].position * step_m
        if method == Method.MPC.value:
            now, preview = motions[side], axis.preview[:]
            plan_mpc(plants[side], limits[side], rules, now, axis.effort, preview, plans[side])

    point = 0
    for step in range(MOST_STEPS):
        if method == Method.PAPER.value:
            for side in range(2):
                inputs[side], inputs[2 + side] = motions[side].position, motions[side].heading
            wanted = forward(policy.weights, policy.layers, inputs[:4], room)
            plans[0, step], plans[1, step] = wanted[0], wanted[1]
        before = motions
        for side in range(2):
            plant, axis, now, effort = plants[side], axes[side], before[side], efforts[side]
            preview, target = axis.preview[:], plans[side, step]
            if method == Method.PID.value:
                target = pid(plant, rules, now, effort, axis.integral, preview, step)
            elif method == Method.PPO.value:
                ppo_inputs(plant, step_m, now, effort, preview, step, inputs)
                action = ppo_action(policy.weights, policy.layers, inputs, room)
                target = effort + action * PPO_MOVE / turning(plant, now, step_m)[1]
            target = guard(plant, limits[side], now, effort, target, preview[step], step_m)
            if step == 0:
                axis.target = target
            now = move(plant, now, target, preview[step], step_m)
            motions = (motions[0], now) if side else (now, motions[1])
            efforts = (efforts[0], target) if side else (target, efforts[1])
        while point < len(PATH_M) and PATH_M[point] <= (step + 1) * step_m:
            share = PATH_M[point] / step_m - step
            for side in range(2):
                began = before[side].position
                axes[side].path[point] = began + share * (motions[side].position - began)
            point += 1
        if point == len(PATH_M) or not path:
            break


@kernel
def set_bands(
    plants: Records, step_m: float, followed_band: Floats, machine: Record, axes: Records
) -> None:
    """The wider axis's 90% band: from closed loops if followed, and from the filter if not."""
    spare = axes.copy()
    point = 0
    for meter in range(1, _PATH_END_M + 1):
        for side in range(2):
            axis = spare[side]
            predict(plants[side], axis, axis.effort, axis.preview[int((meter - 1) / step_m)], 1.0)
        if meter == PATH_M[point]:
            variance = way = 0.0
            for side in range(2):
                variance = max(variance, spare[side].covariance[POSITION, POSITION])
                way = max(way, abs(axes[side].path[point] - axes[side].state[POSITION]))
            machine.held_band[point] = BAND * math.sqrt(variance)
            machine.path_band[point] = math.hypot(followed_band[point], _RETURN_DOUBT * way)
            point += 1


@kernel
def held_path(plant: Record, limits: Record, step_m: float, axis: Record, path: Floats) -> float:
    """Fill in the path with the effort held.

    Returns the meters until it is out of tolerance, with the sign of the side, even on a zero.
    """
    now = start_of(plant, axis)
    position = axis.state[POSITION]
    crossing_m = math.copysign(0.0, position) if abs(position) > limits.tolerance else math.inf
    point = 0
    for meter in range(1, _PATH_END_M + 1):
        now = move(plant, now, axis.effort, axis.preview[int((meter - 1) / step_m)], 1.0)
        if abs(now.position) > limits.tolerance and crossing_m == math.inf:
            crossing_m = math.copysign(meter, now.position)
        if meter == PATH_M[point]:
            path[point] = now.position
            point += 1
    return crossing_m
