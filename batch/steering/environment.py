"""The learned environment: many machines, each drawn from what the fitted model finds plausible."""

import math
from typing import NamedTuple

import numpy as np

from batch.steering.trail import NO_RESIDUAL
from tunneling.arrays import Flags, Floats, Ints, kernel
from tunneling.model import Model
from tunneling.site import Machine
from tunneling.steering.kinematics import Motion, fade, move
from tunneling.steering.pilot import Pilot
from tunneling.steering.records import ANGLE, CONTROL, MOST_STEPS, SIGHT, TAIL, Records
from tunneling.steering.rig import rig_of

#: What methods are tuned and chosen by: the mean deviation in mm, plus these times the actuator
#: travel (as a share of the allowed rate) and the mean curvature beyond the design's.
TRAVEL_COST, CURVATURE_COST = 1.0, 0.5
FARTHEST_START_MM = 100.0
#: Standard deviations of the logs of the gain and the lag, beyond what the fit leaves open.
_GAIN_SPREAD, _LAG_SPREAD = 0.2, 0.6
#: This share of the machines lags by up to 2 m more.
_SLOW_SHARE = 0.1
#: Each machine's design axis repeats after this many steps.
_AXIS_STEPS = 512
#: Columns of ``Environment.truth`` after those of ``Motion``.
_WANDER, _SWAY = len(Motion._fields), len(Motion._fields) + 1


class Environment:
    """Stepped by the model's own step, and steered by efforts."""

    def __init__(
        self, machine: Machine, model: Model, count: int, seed: int, row: int | None = None
    ) -> None:
        """``row`` fixes the class of ground; otherwise the machines take turns through them."""
        self._random = random = np.random.default_rng(seed)
        rig = rig_of(machine, model)
        self.step_m, self.steps = float(model.settings["step_m"]), 0
        # One reading here stands for all of a step's readings.
        believed = rig.plants.copy()
        readings = max(model.settings["readings_per_step"], 1.0)
        for name in ("head_noise", "tail_noise", "angle_noise"):
            believed[name] /= math.sqrt(readings)
        for name in ("wander", "sway"):
            believed[name] /= np.sqrt(
                np.clip(self.step_m / (2 * believed["wander_m"]), 1, readings)
            )
        efforts = np.zeros(2, CONTROL)
        efforts["low"], efforts["high"], efforts["move"] = -np.inf, np.inf, rig.limits["move"]
        efforts["to_effort"] = efforts["from_effort"] = np.eye(2)
        limits = rig.limits.copy()
        limits["known_mm"] = np.inf
        rig = rig._replace(plants=believed, limits=limits, controls=efforts, residual=NO_RESIDUAL)
        self.pilot = Pilot(rig, count)

        self.rows: Ints = np.arange(count) % len(believed) if row is None else np.full(count, row)
        self.plants = believed[self.rows]
        spread = np.hypot(self.plants["gain_doubt"], _GAIN_SPREAD)
        self.truth = np.zeros((count, 2, _SWAY + 1))
        self.truth[..., Motion._fields.index("gain")] = np.exp(
            spread * random.standard_normal((count, 2)).clip(-2, 2)
        )
        self.plants["lag_m"] *= np.exp(_LAG_SPREAD * random.standard_normal((count, 1)).clip(-2, 2))
        slow = random.random((count, 1)) < _SLOW_SHARE
        self.truth[..., Motion._fields.index("lag_m")] = slow * random.uniform(0, 2, (count, 1))
        self._design = self._design_axes(count, bool(machine.axis.elements))

        self.sights = np.zeros(count, SIGHT)
        self.sights["boring"], self.sights["ground"] = 1, self.rows
        self.sights["step"] = np.arange(count)
        self._unread = [
            which
            for which, name in ((TAIL, "tail_horizontal_mm"), (ANGLE, "heading_horizontal_mm_m"))
            if name not in machine.channels
        ]
        self.efforts = np.zeros((count, 2))
        self.restart(np.ones(count, np.bool_))
        self._bore(0.0)

    @property
    def deviation_mm(self) -> Floats:
        return self.truth[..., 0]

    @property
    def previews(self) -> Floats:
        start = self.steps % _AXIS_STEPS
        return np.ascontiguousarray(self._design[..., start : start + MOST_STEPS])

    def restart(self, which: Flags) -> None:
        """Put these machines off the axis, running parallel to it, with no estimate."""
        plants, limits = self.plants[which], self.pilot.rig.limits
        way = self._random.uniform(0, 2 * np.pi, (len(plants), 1)) - (0, np.pi / 2)
        distance_mm = self._random.uniform(0, FARTHEST_START_MM, (len(plants), 1))
        truth = self.truth[which]
        wanted = self.previews[which, :, 0] - plants["turn"] - truth[..., 3]
        balance = plants["neutral"] + wanted / np.maximum(plants["bend"] * truth[..., 5], 1e-9)
        balance = np.where(plants["bend"] > 0, balance, plants["neutral"])
        self.efforts[which] = truth[..., 2] = balance.clip(limits["low"], limits["high"])
        truth[..., 0], truth[..., 1] = distance_mm * np.cos(way), plants["usual_heading"]
        self.truth[which] = truth
        self.pilot.machines["ticks"][which] = self.pilot.axes["integral"][which] = 0

    def step(self, efforts: Floats) -> Floats:
        """Bore a step with these efforts. Returns each axis's cost besides its deviation."""
        self.travel = np.abs(efforts - self.efforts) / self.pilot.rig.limits["move"]
        heading = self.truth[..., 1].copy()
        self.efforts = efforts.copy()
        self._bore(self.step_m)
        self.steps += 1
        curvature = np.abs(self.truth[..., 1] - heading) / self.step_m
        cost: Floats = TRAVEL_COST * self.travel + CURVATURE_COST * curvature
        return cost

    def _bore(self, meters: float) -> None:
        curvature = np.ascontiguousarray(self._design[..., self.steps % _AXIS_STEPS])
        noise = self._random.standard_normal((*self.efforts.shape, 9))
        _bore(self.plants, self.truth, self.efforts, curvature, meters, noise, self.sights)
        for which in self._unread:
            self.sights["readings"][..., which] = np.nan

    def _design_axes(self, count: int, curved: bool) -> Floats:
        """Straights and curves of about 60 m, joined by ramps, that the controls can hold."""
        limits, random = self.pilot.rig.limits, self._random
        holdable = 0.15 * self.plants["bend"] * (limits["high"] - limits["low"])
        tightest = curved * np.minimum(limits["curvature"] * (0.6, 0.15), holdable)
        length = max(round(60 / self.step_m), 2)
        shape = (count, 2, _AXIS_STEPS // length + 1)
        levels = random.uniform(-1, 1, shape) * (random.random(shape) < 0.4) * tightest[..., None]
        sharp = np.repeat(levels, length, axis=2)[..., :_AXIS_STEPS]
        ramp = max(length // 5, 1)
        design: Floats = np.mean([np.roll(sharp, shift, axis=2) for shift in range(ramp)], axis=0)
        return np.concatenate([design, design[..., :MOST_STEPS]], axis=2)


@kernel
def _bore(
    plants: Records,
    truth: Floats,
    efforts: Floats,
    curvature: Floats,
    meters: float,
    noise: Floats,
    sights: Records,
) -> None:
    for machine in range(len(plants)):
        sights[machine].distance_m += meters
        for side in range(2):
            plant, state, draw = plants[machine, side], truth[machine, side], noise[machine, side]
            now = Motion(state[0], state[1], state[2], state[3], state[4], state[5], state[6])
            now = move(plant, now, efforts[machine, side], curvature[machine, side], meters)
            # With no distance bored this is the start, and drifts are drawn afresh.
            new = math.sqrt(1.0 - fade(meters / plant.drift_m) ** 2) if meters else 1.0
            kept = fade(meters / plant.wander_m)
            turn = plant.heading_walk * math.sqrt(meters) * draw[0]
            state[0] = now.position + plant.position_walk * math.sqrt(meters) * draw[1]
            state[0] += (plant.pivot_m + 0.5 * meters) * turn
            state[1], state[2] = now.heading + turn, now.lagged
            state[3] = now.turn_drift + plant.turn_drift * new * draw[2]
            state[4] = now.side_drift + plant.side_drift * new * draw[3]
            state[_WANDER] = kept * state[_WANDER] + plant.wander * math.sqrt(1 - kept**2) * draw[4]
            state[_SWAY] = kept * state[_SWAY] + plant.sway * math.sqrt(1 - kept**2) * draw[8]

            readings, error = sights[machine].readings[side], plant.head_noise * draw[5]
            head, heading = state[0] + state[_WANDER], state[1] + state[_SWAY]
            chord = heading - 0.5 * plant.sag * curvature[machine, side] * plant.length_m
            readings[0] = head + error
            readings[1] = head - plant.length_m * chord + plant.shared_noise * error
            readings[1] += plant.tail_noise * draw[6]
            readings[2] = heading + plant.angle_noise * draw[7]


class Outcome(NamedTuple):
    cost: float
    deviation_mm: float
    #: Both axes together, as a share of the allowed rate.
    travel: float
    #: What 90% of deviations stay within on either axis, once the start is behind.
    band_mm: float


def close_loop(machine: Machine, model: Model, count: int, meters: float, seed: int) -> Outcome:
    """The model's method steers the learned environment, through the estimator and the guard."""
    world = Environment(machine, model, count, seed)
    steps = round(meters / world.step_m)
    deviations, others, travel = np.empty((steps, count, 2)), 0.0, 0.0
    for step in range(steps):
        setpoints = world.pilot.answer(world.sights, world.efforts, world.previews, False)[1]
        others += world.step(np.where(np.isnan(setpoints), world.efforts, setpoints)).sum()
        travel += world.travel.sum()
        deviations[step] = world.deviation_mm
    deviation = float(np.linalg.norm(deviations, axis=2).mean())
    band = np.quantile(np.abs(deviations[steps // 3 :]), 0.9, axis=(0, 1)).max()
    return Outcome(
        deviation + float(others) / (steps * count),
        deviation,
        float(travel) / (steps * count),
        float(band),
    )
