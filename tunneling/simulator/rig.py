"""What the two kinds of simulated machine have in common."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from tunneling.arrays import Floats
from tunneling.simulator.attitude import Plant
from tunneling.simulator.ground import CLASSES, Face


class Moment(NamedTuple):
    """The machine's true state at each row of its log."""

    face: Face
    speed_mm_min: Floats
    rpm: Floats
    thrust_kn: Floats
    torque_knm: Floats
    stroke_mm: Floats
    ring: Floats
    #: Between -1 and 1 during a regrip, else 0.
    swing: Floats
    #: Two lines, horizontal and vertical.
    effort: Floats


def by_class(weakness: Floats, values: tuple[float, float, float, float]) -> Floats:
    """Between the values for classes II to V, and on in the same ratio beyond them."""
    knots = [values[0] ** 2 / values[1], *values, values[3] ** 2 / values[2]]
    return np.interp(weakness, [CLASSES[0] - 1, *CLASSES, CLASSES[-1] + 1], knots)


class Rig(ABC):
    plant: Plant
    stroke_mm: float
    #: The crew's usual settings in classes II to V.
    rpm: tuple[float, float, float, float]
    speed_mm_min: tuple[float, float, float, float]
    #: The tag in the log of each channel that Borewise knows.
    tags: dict[str, str]
    #: The channels that steer, and how each moves with the horizontal and the vertical effort.
    controls: tuple[str, ...]
    mix: Floats
    #: What the site file says of the machine, besides its channels.
    description: dict[str, Any]

    @abstractmethod
    def loads(self, face: Face, speed_mm_min: Floats, rpm: Floats) -> tuple[Floats, Floats]:
        """Thrust in kN and torque in kN·m, while pushing."""

    @abstractmethod
    def neutral(self, thrust_kn: Floats) -> Floats:
        """The controls with no effort, one line each."""

    @abstractmethod
    def guidance(self, deviation_mm: Floats, heading_mm_m: Floats) -> dict[str, Floats]:
        """The attitude channels."""

    @abstractmethod
    def sensors(self, now: Moment, random: np.random.Generator) -> dict[str, Floats]:
        """The controls and this kind's own sensors, by channel, or by tag where there is none."""

    def steering(self, effort: Floats, thrust_kn: Floats) -> Floats:
        """The controls, one line each."""
        offsets: Floats = self.mix[:, :1] * effort[0] + self.mix[:, 1:] * effort[1]
        return self.neutral(thrust_kn) + offsets


COMMON_TAGS = {
    "thrust_kn": "Total thrust (kN)",
    "torque_knm": "Cutterhead torque (kNm)",
    "speed_mm_min": "Advance speed (mm/min)",
    "rpm": "Cutterhead speed (rpm)",
    "penetration_mm_rev": "Penetration (mm/rev)",
    "stroke_mm": "Stroke (mm)",
    "chainage_m": "Chainage (m)",
    "head_horizontal_mm": "Head horizontal deviation (mm)",
    "head_vertical_mm": "Head vertical deviation (mm)",
}
