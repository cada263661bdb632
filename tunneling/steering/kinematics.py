"""How one axis of the machine moves as it bores."""

from typing import NamedTuple

from tunneling.arrays import kernel
from tunneling.steering.records import GAIN, HEADING, LAG, POSITION, SIDE_DRIFT, TURN_DRIFT, Record


class Motion(NamedTuple):
    position: float
    heading: float
    #: The effort that the ground has answered so far.
    lagged: float
    #: The ground's pull beyond its class's mean.
    turn_drift: float
    side_drift: float
    #: The controls' effect, as a multiple of the model's.
    gain: float
    #: Beyond the model's.
    lag_m: float


@kernel
def motion_of(axis: Record) -> Motion:
    state = axis.state
    return Motion(
        state[POSITION],
        state[HEADING],
        axis.lagged,
        state[TURN_DRIFT],
        state[SIDE_DRIFT],
        state[GAIN],
        state[LAG],
    )


@kernel
def fade(ratio: float) -> float:
    """Close to ``exp(-ratio)``, and several times cheaper."""
    return 1.0 / (1.0 + ratio * (1.0 + 0.5 * ratio))


@kernel
def steered(
    plant: Record, lag_m: float, lagged: float, effort: float, meters: float
) -> tuple[float, float]:
    """The heading that holding this effort adds at a gain of 1, and the new lagged effort."""
    answered = (1.0 - fade(meters / lag_m)) * (effort - lagged)
    held = (effort - plant.neutral) * meters - answered * lag_m
    return plant.bend * held + plant.kick * answered, lagged + answered


@kernel
def move(plant: Record, now: Motion, effort: float, curvature: float, meters: float) -> Motion:
    """After boring this far, with the effort held, along a design axis of this curvature."""
    steer, lagged = steered(plant, plant.lag_m + now.lag_m, now.lagged, effort, meters)
    off_usual = now.heading - plant.usual_heading
    turn = now.gain * steer + (plant.turn + now.turn_drift - curvature) * meters
    turn -= (1.0 - fade(plant.straighten * meters)) * off_usual
    course = plant.follow * (off_usual + 0.5 * turn) + plant.side + now.side_drift
    kept = fade(meters / plant.drift_m)
    return Motion(
        now.position + course * meters + plant.pivot_m * turn,
        now.heading + turn,
        lagged,
        now.turn_drift * kept,
        now.side_drift * kept,
        now.gain,
        now.lag_m,
    )


@kernel
def course(plant: Record, now: Motion) -> float:
    """How fast the deviation grows, in mm/m, while the machine does not turn."""
    slope: float = plant.follow * (now.heading - plant.usual_heading) + plant.side + now.side_drift
    return slope


@kernel
def turning(plant: Record, now: Motion, step_m: float) -> tuple[float, float]:
    """The curvature that an effort brings about, as ``free + effect * effort``."""
    kick = plant.kick / (plant.lag_m + now.lag_m + step_m)
    free = plant.turn + now.turn_drift - plant.straighten * (now.heading - plant.usual_heading)
    free -= now.gain * (plant.bend * plant.neutral + kick * now.lagged)
    return free, now.gain * (plant.bend + kick)
