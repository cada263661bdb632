"""The loop that turns ticks into answers, for one machine or for a fleet in closed loop."""

import math

import numpy as np

from tunneling.arrays import Floats, Ints, kernel
from tunneling.steering.guard import reachable, within_reach
from tunneling.steering.kinematics import course, fade, motion_of
from tunneling.steering.message import PATH_M
from tunneling.steering.planner import Policy, held_path, plan, set_bands
from tunneling.steering.records import (
    ANSWER,
    AXIS,
    HEADING,
    MACHINE,
    POSITION,
    STATES,
    WARNING_M,
    Alarm,
    Reason,
    Record,
    Records,
    Stage,
)
from tunneling.steering.rig import Rig
from tunneling.steering.tracking import add_residual, track

#: Without setpoints, the direction is toward the axis from where the head will be this far on.
_AIM_M = 8.0


class Pilot:
    """The memory of some machines that share a rig."""

    def __init__(self, rig: Rig, count: int = 1) -> None:
        self.rig = rig
        self.machines = np.zeros(count, MACHINE)
        self.axes = np.zeros((count, 2), AXIS)

    def answer(
        self, sights: Records, controls: Floats, previews: Floats, paths: bool = True
    ) -> tuple[Records, Floats, Floats]:
        """Answers, setpoints and changes for one machine's ticks, or a tick of each machine."""
        answers = np.full((len(sights), ANSWER.itemsize // 8), np.nan).view(ANSWER)[:, 0]
        advice = np.full((2, *controls.shape), np.nan)
        _answer(
            *self.rig, self.machines, self.axes, sights, controls, previews, paths, answers, advice
        )
        return answers, advice[0], advice[1]


@kernel
def _answer(
    all_plants: Records,
    limits: Records,
    controls: Records,
    all_rules: Records,
    residual: Floats,
    followed_band: Floats,
    weights: Floats,
    layers: Ints,
    machines: Records,
    all_axes: Records,
    sights: Records,
    positions: Floats,
    previews: Floats,
    paths: bool,
    answers: Records,
    advice: Floats,
) -> None:
    rules, room, efforts = all_rules[0], np.empty((2, 3, STATES)), np.empty(2)
    identified = limits[0].identified > 0 and limits[1].identified > 0
    for tick in range(len(sights)):
        sight, answer, now = sights[tick], answers[tick], positions[tick]
        machine, axes = machines[tick % len(machines)], all_axes[tick % len(machines)]
        ground = int(sight.ground)
        plants = all_plants[ground]
        meters = max(sight.distance_m - machine.distance_m, 0.0)
        for side in range(2):
            efforts[side] = 0.0
            for place in range(len(controls)):
                efforts[side] += controls[place].to_effort[side] * now[place]
        track(plants, rules, machine, axes, sight, efforts, previews, room)
        if sight.step >= 0:
            add_residual(residual, axes)

        for side in range(2):
            axis = axes[side]
            gap = axis.steadied - axis.effort
            axis.steadied = axis.effort + (0.85 * gap if abs(gap) < 2 * limits[side].near else 0.0)

        reason = _reason(rules, limits, controls, axes, sight, now, efforts)
        answer.reason, answer.followed = reason, 0.0
        estimated = reason == Reason.NONE or reason >= Reason.FAR_OFF
        advised = reason == Reason.NONE and identified
        if advised and machine.planned:
            near = 1.0
            for side in range(2):
                near *= abs(axes[side].steadied - axes[side].target) <= limits[side].near
            machine.following += (1.0 - fade(meters / 0.5)) * (near - machine.following)
        elif sight.boring:
            machine.following *= fade(meters / 0.5)
        if reason == Reason.NONE and (sight.step >= 0 or not machine.planned):
            if identified:
                reach = within_reach(limits, controls, now, efforts)
                plan(plants, reach, rules, Policy(weights[ground], layers), axes, paths)
            if paths:
                set_bands(plants, rules.step_m, followed_band, machine, axes)
        machine.planned = reason == Reason.NONE

        if advised:
            answer.followed = machine.following > 0.5
            _set_points(limits, controls, axes, now, answer, advice[0, tick], advice[1, tick])
        for side in range(2 if estimated and paths else 0):
            _look_ahead(plants[side], limits[side], rules, axes[side], side, answer)
            if reason == Reason.NONE and not identified:
                motion = motion_of(axes[side])
                aim = motion.position + _AIM_M * course(plants[side], motion)
                # Once given, a direction stands until half of its cause is gone.
                least = limits[side].tolerance * (0.1 if axes[side].shown * aim < 0 else 0.2)
                answer.shown[side] = axes[side].shown = -np.sign(aim) if abs(aim) > least else 0.0
        for point in range(len(PATH_M) if reason == Reason.NONE and paths else 0):
            answer.held_band[point] = np.ceil(machine.held_band[point])
            if identified:
                answer.path_band[point] = np.ceil(machine.path_band[point])
                for side in range(2):
                    answer.path[side, point] = _rounded(axes[side].path[point], 1.0)


@kernel
def _rounded(value: float, parts: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    rounded: float = np.rint(value * parts) / parts + 0.0
    return rounded


@kernel
def _reason(
    rules: Record,
    limits: Records,
    controls: Records,
    axes: Records,
    sight: Record,
    now: Floats,
    efforts: Floats,
) -> int:
    if not sight.boring:
        return Reason.STOPPED.value
    for side in range(2):
        axis = axes[side]
        if axis.stage != Stage.RUNNING.value or sight.guidance_age_s > rules.stale_s:
            return Reason.STALE.value
        if sight.distance_m - axis.fresh_m > rules.frozen_m:
            return Reason.FROZEN.value
        if axis.doubts >= 2:
            return Reason.JUMPED.value
    for side in range(2):
        if not abs(axes[side].state[POSITION]) <= limits[side].known_mm:
            return Reason.FAR_OFF.value
        if not math.isfinite(efforts[side]):
            return Reason.NO_CONTROLS.value
    for side in range(2):
        limit = limits[side]
        if not limit.low - limit.move <= efforts[side] <= limit.high + limit.move:
            return Reason.ODD_CONTROLS.value
    for place in range(len(controls)):
        # A control that rests against its end reads a little beyond it.
        control, slack = controls[place], 0.1 * controls[place].move
        if not control.low - slack <= now[place] <= control.high + slack:
            return Reason.ODD_CONTROLS.value
    return Reason.NONE.value


@kernel
def _set_points(
    limits: Records,
    controls: Records,
    axes: Records,
    now: Floats,
    answer: Record,
    setpoints: Floats,
    changes: Floats,
) -> None:
    """The target stands for a whole step, while the controls may move toward it or away."""
    right, up = axes[0].target - axes[0].effort, axes[1].target - axes[1].effort
    change = reachable(limits, controls, now, right, up)
    for place in range(len(controls)):
        control = controls[place]
        step = control.from_effort[0] * change[0] + control.from_effort[1] * change[1]
        setpoints[place] = min(max(_rounded(now[place] + step, 10.0), control.low), control.high)
        changes[place] = _rounded(setpoints[place] - now[place], 10.0)
    # The words change only for more than a gauge's flicker.
    right, up = axes[0].target - axes[0].steadied, axes[1].target - axes[1].steadied
    change = reachable(limits, controls, now, right, up)
    for side in range(2):
        axis, flicker = axes[side], 0.5 * limits[side].near
        if abs(change[side]) <= flicker * (0.5 if axis.shown else 1.0):
            axis.shown = 0.0
        elif abs(change[side] - axis.shown) > max(flicker, 0.75) or change[side] * axis.shown <= 0:
            axis.shown = _rounded(change[side], 1.0)
        answer.shown[side] = axis.shown


@kernel
def _look_ahead(
    plant: Record, limits: Record, rules: Record, axis: Record, side: int, answer: Record
) -> None:
    """One axis's estimate, its path with the controls held, and any alarm."""
    position, held = axis.state[POSITION], answer.held[side]
    answer.position[side] = _rounded(position, 10.0)
    answer.heading[side] = _rounded(axis.state[HEADING], 10.0)
    crossing = held_path(plant, limits, rules.step_m, axis, held)
    crossing_m = abs(crossing)
    for point in range(len(PATH_M)):
        held[point] = _rounded(held[point], 1.0) if answer.reason == 0 else math.nan
    if math.isfinite(crossing_m) and not answer.crossing_m <= crossing_m:
        answer.crossing_m = crossing_m

    level = (
        Alarm.CROSSED.value if crossing_m == 0 else Alarm.AHEAD.value * (crossing_m <= WARNING_M)
    )
    if level > axis.alarm:
        axis.alarm, answer.alarm[side] = level, math.copysign(level, crossing)
    elif abs(position) < 0.8 * limits.tolerance:
        axis.alarm = min(axis.alarm, Alarm.AHEAD.value * (crossing_m <= 2 * WARNING_M))
