"""The records that the steering kernels share.

Horizontal and vertical are two axes with the same model. An axis is steered by one number, its
effort: a cylinder's position in mm, or the thrust groups' imbalance in bar. Deviations are in mm,
headings in mm/m, and curvature in mm/m a meter, which is 1000 over the radius.
"""

from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Record: TypeAlias = Any
Records: TypeAlias = NDArray[Any]

#: Plans and previews reach this far, in at most this many steps.
HORIZON_M = 24.0
MOST_STEPS = 48
#: A crossing this near raises an alert, which is raised again only after twice as much was clear.
WARNING_M = 5.0
#: What the estimator follows; see ``kinematics.Motion``.
POSITION, HEADING, TURN_DRIFT, SIDE_DRIFT, GAIN, WANDER, SWAY, ANGLE_OFFSET, LAG = range(9)
STATES = 9
#: The readings of one axis.
HEAD, TAIL, ANGLE = range(3)
#: How many numbers of each axis the learned residual sees.
CLUES = 14


def _record(*numbers: str, **shaped: tuple[int, ...]) -> np.dtype[Any]:
    """Floats only, so that records are saved as plain arrays."""
    fields = [(name, "f8", shape) for name, shape in shaped.items()]
    return np.dtype([*((name, "f8") for name in numbers), *fields])


#: One axis of the machine in one class of ground.
PLANT = _record(
    "bend",  # Curvature for each unit of effort held beyond the neutral.
    "kick",  # Heading for each unit by which effort changes.
    "regrip_loss",  # The share of a kick that is lost when the change falls in a regrip.
    "lag_m",
    "neutral",
    "turn",  # The ground's mean pull, as curvature,
    "side",  # and sideways, in mm/m.
    "usual_heading",  # A machine may point off its course for good, as a heavy shield does.
    "follow",  # The share of a change of heading that the course follows.
    "straighten",  # The share of a heading that the bore takes back in a meter.
    "pivot_m",  # From the head back to the point that the machine turns about.
    "length_m",  # From head to tail.
    "sag",  # How much of a curve's sagitta shows in the tail's deviation.
    # Standard deviations of random walks over a meter,
    "position_walk",
    "heading_walk",
    # and of drifts that fade over their length.
    "turn_drift",
    "side_drift",
    "drift_m",
    "wander",  # The slow part of the guidance's error in position,
    "sway",  # and in heading.
    "wander_m",
    "gain_doubt",
    "lag_doubt_m",
    "gate_mm",  # A reading nearer than this to what was expected is never doubted.
    "head_noise",
    "tail_noise",
    "shared_noise",  # The share of the head's noise that the tail repeats.
    "angle_noise",
    "angle_offset",  # How far the measured angle may differ from head minus tail.
)

#: What bounds advice on one axis.
LIMITS = _record(
    "low",  # Effort,
    "high",
    "move",  # and its change in one step.
    "near",  # An effort this close to the advice counts as following it.
    "curvature",
    "heading",
    "tolerance",
    "known_mm",  # The model says nothing of larger deviations.
    "identified",  # 1 where the log shows the control's effect, with the physical sign.
)

#: What bounds each cylinder or thrust group, and how it maps to the two efforts.
CONTROL = _record("low", "high", "move", to_effort=(2,), from_effort=(2,))


class Method(IntEnum):
    MPC = 0
    PID = 1
    PPO = 2
    PAPER = 3


#: What holds for both axes. ``tuning`` is the method's own; see its module.
RULES = _record("method", "step_m", "is_table", "stale_s", "frozen_m", tuning=(4,))

#: What is known of one tick.
SIGHT = _record(
    "distance_m",
    "push",
    "boring",
    "guidance_age_s",
    "ground",  # A row of the model's tables; 0 is all ground pooled.
    "step",  # Where this tick starts a step, its row of the previews; else -1.
    readings=(2, 3),
)


class Stage(IntEnum):
    NO_READING = 0
    #: Position and heading carry over to another model. Drifts and gain do not.
    NEW_MODEL = 1
    RUNNING = 2


#: What is remembered of one axis.
AXIS = _record(
    "stage",
    "effort",
    "lagged",
    "lag_slope",  # How the lagged effort would differ with a meter more of lag.
    "steadied",  # The effort without its gauges' flicker.
    "fresh_m",  # Where the reading last changed.
    "doubts",  # Readings in a row that were too far off to believe.
    "usual_effort",
    "step_effort",
    "integral",
    "target",
    "shown",  # The change that the instruction names.
    "alarm",
    state=(STATES,),
    covariance=(STATES, STATES),
    last=(3,),
    # Head and tail at the last step, on average, and the residual for the coming step.
    seen=(2,),
    usual_seen=(2,),
    residual=(2,),
    clues=(CLUES,),
    preview=(MOST_STEPS,),
    path=(5,),
)

#: What is remembered of the machine as a whole.
MACHINE = _record(
    "ticks",
    "distance_m",
    "push",
    "read_m",  # Where guidance was last looked at.
    "planned",
    "following",
    path_band=(5,),
    held_band=(5,),
)


class Reason(IntEnum):
    """Why advice is withheld."""

    NONE = 0
    STOPPED = 1
    STALE = 2
    FROZEN = 3
    JUMPED = 4
    FAR_OFF = 5
    NO_CONTROLS = 6
    ODD_CONTROLS = 7


class Alarm(IntEnum):
    NONE = 0
    AHEAD = 1
    CROSSED = 2


#: What comes of one tick, rounded as it is published. NaN where there is nothing to say.
ANSWER = _record(
    "reason",
    "followed",
    "crossing_m",
    position=(2,),
    heading=(2,),
    shown=(2,),
    alarm=(2,),  # Raised at this tick; negative for the left or lower tolerance.
    path=(2, 5),
    held=(2, 5),
    path_band=(5,),
    held_band=(5,),
)
