"""How a simulated machine answers its steering, what its guidance shows, and how a crew steers.

Both axes follow the same law, by distance ``s`` in m, with deviation in mm and heading in mm/m::

    d felt / ds      = (effort - felt) / lag_m
    d heading / ds   = gain * (turn * d felt / ds + bend * felt) + pull - 1000 * design curvature
    d deviation / ds = heading + slip

``effort`` is a cylinder's offset from neutral in mm, or the difference in bar between the thrust
groups on opposite sides. ``slip`` and ``pull`` are the ground's doing, and wander.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tunneling.arrays import Flags, Floats, Ints, kernel


class Plant(NamedTuple):
    """A kind of machine's true parameters. Pairs are horizontal, then vertical."""

    #: Heading gained for each unit by which the effort changes.
    turn: float
    #: Heading gained each meter for each unit of effort held.
    bend: float
    lag_m: float
    most_effort: tuple[float, float]
    #: Standard deviations of the ground's drift in class III, in mm/m and mm/m².
    slip: float
    pull: float
    #: Standard deviations of the guidance's error, in mm and mm/m.
    noise_mm: tuple[float, float]
    heading_noise_mm_m: float
    #: A reading stands for ``refresh_s``; a share of them for a further ``stall_s`` on average.
    refresh_s: float
    stall_share: float
    stall_s: float
    #: The share of readings that are off by 100 to 500 mm.
    spike_share: float
    #: How far the crew's aim strays from the axis, and the smallest change of effort it makes.
    aim_mm: float
    notch: float


#: By class code: how well the ground answers the steering, how much it drifts, and how fast the
#: machine sinks in it, in mm/m.
GAIN = (0.0, 0.0, 0.85, 1.0, 1.1, 0.8)
DRIFT = (0.0, 0.0, 0.7, 1.0, 1.2, 1.4)
SINKING = (0.0, 0.0, 0.0, 0.2, 0.6, 1.2)
SLIP_MEMORY_M = 30.0
PULL_MEMORY_M = 60.0
#: The tightest curve, as heading gained each meter: a radius of 300 m.
MOST_TURNING = 1000 / 300
#: The correlation of the errors of one reading and the next.
_ERROR_MEMORY = 0.5
#: The crew closes on its aim over about this length, and looks at the guidance this often.
_CREW_REACH_M = 11.0
_CREW_LOOK_M = 0.8
_AIM_MEMORY_M = 100.0

_AXIS = [
    *("deviation", "heading", "slip", "pull", "effort", "felt"),
    *("error", "heading_error", "shown", "shown_heading"),
    *("seen", "trend", "trim", "aim"),
]
_MACHINE = ["gain", "lag_m", "hold_s", "unseen_m", "look_m", "bored_m", "surveyed_m"]


class Trace(NamedTuple):
    """Each is machines × steps, after two lines for the axes where it has them."""

    deviation_mm: Floats
    effort: Floats
    shown_mm: Floats
    shown_heading_mm_m: Floats
    #: The distance bored, as of the last guidance reading.
    surveyed_m: Floats


class Attitudes:
    """The attitude of some machines. Ground and guidance draw the same luck whoever steers."""

    def __init__(self, plant: Plant, count: int, random: np.random.Generator) -> None:
        self.plant = plant
        self.axes = np.zeros((count, 2), [(name, float) for name in _AXIS])
        self.machines = np.zeros(count, [(name, float) for name in _MACHINE])
        self.machines["gain"], self.machines["lag_m"] = 1.0, plant.lag_m
        self._ground, self._guidance, self._crew = random.spawn(3)
        for name in ("slip", "pull", "error", "heading_error", "aim"):
            self.axes[name] = random.standard_normal((count, 2))

    def settle(self, gec: Ints, curvature: Floats) -> None:
        """Start as a crew would hand over: running parallel to the axis, with the drift held."""
        slip, pull = self.drift(gec)
        gain = self.machines["gain"] * np.take(GAIN, gec)
        effort = (1000 * curvature.T - pull) / (gain[:, None] * self.plant.bend)
        most = np.array(self.plant.most_effort)
        self.axes["effort"] = self.axes["felt"] = effort.clip(-most, most)
        self.axes["trim"] = self.axes["effort"] - 1000 * curvature.T / self.plant.bend
        self.axes["heading"], self.axes["seen"] = -slip, self.axes["deviation"]

    def drift(self, gec: Ints) -> tuple[Floats, Floats]:
        """Slip and pull, each machines × axes."""
        scale = np.take(DRIFT, gec)[:, None]
        slip = self.axes["slip"] * self.plant.slip * scale
        slip[:, 1] -= np.take(SINKING, gec)
        return slip, self.axes["pull"] * self.plant.pull * scale

    def bore(
        self, advance_m: Floats, seconds: Floats, gec: Ints, curvature: Floats, manual: bool | Flags
    ) -> Trace:
        """Take steps. Arrays are machines × steps, and curvature has two such, one an axis."""
        trace = np.empty((9, *advance_m.shape))
        randoms = self._ground, self._guidance, self._crew
        _bore(
            *(self.plant, self.machines, self.axes, *randoms),
            *(advance_m, seconds, gec, curvature, np.full(len(self.machines), manual), trace),
        )
        return Trace(trace[0:2], trace[2:4], trace[4:6], trace[6:8], trace[8])


@kernel
def _bore(
    plant: Plant,
    machines: Any,
    axes: Any,
    ground: np.random.Generator,
    guidance: np.random.Generator,
    crew: np.random.Generator,
    advance_m: Floats,
    seconds: Floats,
    gec: Ints,
    curvature: Floats,
    manual: Flags,
    trace: Floats,
) -> None:
    for place in range(len(machines)):
        machine, both = machines[place], axes[place]
        for step in range(advance_m.shape[1]):
            step_m = advance_m[place, step]
            if step_m > 0:
                machine["bored_m"] += step_m
                machine["unseen_m"] += step_m * manual[place]
                if manual[place] and machine["unseen_m"] >= machine["look_m"]:
                    for side in range(2):
                        curve = curvature[side, place, step]
                        _steer(plant, both[side], side, machine["unseen_m"], curve, crew)
                    machine["unseen_m"] = 0.0
                    machine["look_m"] = _CREW_LOOK_M * (0.5 + crew.random())
                for side in range(2):
                    curve, code = curvature[side, place, step], gec[place, step]
                    shocks = ground.standard_normal(), ground.standard_normal()
                    _move(plant, machine, both[side], side, step_m, curve, code, shocks)
            machine["hold_s"] -= seconds[place, step]
            if machine["hold_s"] <= 0:
                _survey(plant, machine, both, guidance)
            for side in range(2):
                trace[side, place, step] = both[side]["deviation"]
                trace[2 + side, place, step] = both[side]["effort"]
                trace[4 + side, place, step] = both[side]["shown"]
                trace[6 + side, place, step] = both[side]["shown_heading"]
            trace[8, place, step] = machine["surveyed_m"]


@kernel
def _forget(value: float, lengths: float, shock: float) -> float:
    """One step, of that many memory lengths, of a wandering series of unit variance."""
    kept = 1 / (1 + lengths)
    return kept * value + math.sqrt(1 - kept * kept) * shock


@kernel
def _move(
    plant: Plant,
    machine: Any,
    axis: Any,
    side: int,
    step_m: float,
    curvature: float,
    gec: int,
    shocks: tuple[float, float],
) -> None:
    gain, most = machine["gain"] * GAIN[gec], MOST_TURNING * step_m
    change = (axis["effort"] - axis["felt"]) * -math.expm1(-step_m / machine["lag_m"])
    if abs(gain * plant.turn * change) > most:
        change = math.copysign(most / (gain * plant.turn), change)
    bent = gain * plant.bend * (axis["felt"] + change / 2) * step_m
    turned = gain * plant.turn * change + min(max(bent, -most), most)
    turned += (axis["pull"] * plant.pull * DRIFT[gec] - 1000 * curvature) * step_m
    slip = axis["slip"] * plant.slip * DRIFT[gec] - side * SINKING[gec]
    axis["deviation"] += (axis["heading"] + turned / 2 + slip) * step_m
    axis["heading"] += turned
    axis["felt"] += change
    axis["slip"] = _forget(axis["slip"], step_m / SLIP_MEMORY_M, shocks[0])
    axis["pull"] = _forget(axis["pull"], step_m / PULL_MEMORY_M, shocks[1])


@kernel
def _survey(plant: Plant, machine: Any, both: Any, random: np.random.Generator) -> None:
    """The guidance's next reading. In a long step, only the last of several shows."""
    kept = 1.0
    while machine["hold_s"] <= 0:
        machine["hold_s"] += plant.refresh_s
        if random.random() < plant.stall_share:
            machine["hold_s"] -= plant.stall_s * math.log(1 - random.random())
        kept *= _ERROR_MEMORY
    fresh = math.sqrt(1 - kept * kept)
    for side in range(2):
        axis = both[side]
        axis["error"] = kept * axis["error"] + fresh * random.standard_normal()
        axis["heading_error"] = kept * axis["heading_error"] + fresh * random.standard_normal()
        axis["shown"] = axis["deviation"] + axis["error"] * plant.noise_mm[side]
        axis["shown_heading"] = axis["heading"] + axis["heading_error"] * plant.heading_noise_mm_m
        if random.random() < plant.spike_share / 2:
            axis["shown"] += math.copysign(100 + 400 * random.random(), axis["error"])
    machine["surveyed_m"] = machine["bored_m"]


@kernel
def _steer(
    plant: Plant, axis: Any, side: int, since_m: float, curvature: float, crew: np.random.Generator
) -> None:
    """The crew's look at the guidance: it judges position and trend late, and moves in notches."""
    expected = axis["seen"] + axis["trend"] * since_m
    surprise = min(max(axis["shown"] - expected, -30.0), 30.0)  # A spike fools nobody for long.
    axis["seen"] = expected + 0.45 * surprise
    axis["trend"] += 0.14 * surprise
    axis["aim"] = _forget(axis["aim"], since_m / _AIM_MEMORY_M, crew.standard_normal())
    off_mm = axis["seen"] - axis["aim"] * plant.aim_mm
    # Where a cylinder change turns the machine at once, that does part of the damping.
    damping = 1.5 - plant.turn / plant.bend / _CREW_REACH_M
    wanted = -(off_mm / _CREW_REACH_M + damping * axis["trend"]) / _CREW_REACH_M / plant.bend
    most = plant.most_effort[side]
    axis["trim"] = min(max(axis["trim"] + wanted * since_m / 30, -most), most)
    effort = axis["trim"] + wanted + 1000 * curvature / plant.bend
    change = effort + plant.notch * crew.standard_normal() - axis["effort"]
    notches = min(max(math.trunc(change / plant.notch), -4), 4)
    axis["effort"] = min(max(axis["effort"] + notches * plant.notch, -most), most)
