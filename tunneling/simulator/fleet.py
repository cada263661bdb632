"""Many simulated machines in closed loop, stepped by distance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tunneling.arrays import Flags, Floats, Ints
from tunneling.simulator.attitude import GAIN, Attitudes
from tunneling.simulator.ground import Ground
from tunneling.simulator.rig import by_class
from tunneling.simulator.scenario import Scenario
from tunneling.simulator.timeline import REGRIP_S

#: The machines start anywhere on this much of the axis, so that some meet curves.
_STARTS_WITHIN_M = 4_000.0


class Reading(NamedTuple):
    """One entry a machine."""

    #: By channel, as a log would show them: attitude, controls, thrust and chainage.
    values: dict[str, Floats]
    distance_m: Floats
    time_ms: Ints
    #: Counts the strokes.
    push: Ints
    #: The truth, for scoring: the class, and the head's deviation (machines × axes).
    gec: Ints
    deviation_mm: Floats


class Truth(NamedTuple):
    """The terms of the law in ``tunneling.simulator.attitude``, each machines × axes."""

    deviation_mm: Floats
    heading_mm_m: Floats
    slip_mm_m: Floats
    pull_mm_m2: Floats
    effort: Floats
    felt: Floats
    #: These two have one entry a machine.
    gain: Floats
    lag_m: Floats


class Fleet:
    """Two fleets built alike meet the same ground and guidance errors, whoever steers them."""

    def __init__(
        self,
        scenario: Scenario,
        count: int,
        step_m: float = 0.1,
        start_offset_mm: Floats | None = None,
        ground: Ints | None = None,
        gain: ArrayLike = 1.0,
        lag_m: ArrayLike = 0.0,
    ) -> None:
        """``gain`` multiplies the machines' own, and ``lag_m`` adds to their own."""
        self.machine, self._scenario, self._rig = scenario.machine(), scenario, scenario.rig()
        self.plant = self._rig.plant
        #: Controls × axes: how each control moves with the effort, and the way back.
        self.mix, self._unmix = self._rig.mix, np.linalg.pinv(self._rig.mix)
        self._step_m, self._classes = step_m, ground
        strata, attitude, starts = scenario.random().spawn(7)[4:]
        self._ground = Ground(strata, scenario.run_m, scenario.ground)
        self._start_m = starts.uniform(0, _STARTS_WITHIN_M, count)
        self._steps, self._seconds = 0, np.zeros(count)
        self._attitudes = Attitudes(self.plant, count, attitude)
        self._attitudes.machines["gain"] *= gain
        self._attitudes.machines["lag_m"] += lag_m
        if start_offset_mm is not None:
            self._attitudes.axes["deviation"] = start_offset_mm
        gec = self._ground.classes(self._start_m) if ground is None else ground
        self._attitudes.settle(gec, self._curvature(self._start_m))
        self.reading = self._bore(0.0, manual=False)

    def step(self, setpoints: Floats | None, by_hand: bool | Flags = False) -> Reading:
        """Bore one step with these controls (machines × controls), or under the manual crew.

        A machine with a NaN among its setpoints keeps its controls. Of a shield's pressures only
        the differences count, since the ground sets their sum. The crew steers those ``by_hand``.
        """
        if setpoints is not None:
            effort = (setpoints - self._rig.neutral(np.zeros(1)).T) @ self._unmix.T
            most, axes = np.array(self.plant.most_effort), self._attitudes.axes
            axes["effort"] = np.where(np.isnan(effort), axes["effort"], effort.clip(-most, most))
        self._steps += 1
        self.reading = self._bore(self._step_m, manual=setpoints is None or by_hand)
        return self.reading

    def truth(self) -> Truth:
        axes, machines, gec = self._attitudes.axes, self._attitudes.machines, self.reading.gec
        return Truth(
            self.reading.deviation_mm,
            axes["heading"].copy(),
            *self._attitudes.drift(gec),
            axes["effort"].copy(),
            axes["felt"].copy(),
            machines["gain"] * np.take(GAIN, gec),
            machines["lag_m"].copy(),
        )

    def _curvature(self, place_m: Floats) -> Floats:
        scenario = self._scenario
        return np.array(
            self.machine.axis.curvature(scenario.chainage_m(place_m), scenario.direction)
        )

    def _bore(self, step_m: float, manual: bool | Flags) -> Reading:
        rig, count, distance_m = self._rig, len(self._start_m), self._steps * self._step_m
        place_m = self._start_m + distance_m
        face = self._ground.at(place_m)
        if self._classes is not None:
            face = face._replace(
                gec=np.array(self._classes, np.int64), weakness=np.array(self._classes, float)
            )
        speed = by_class(face.weakness, rig.speed_mm_min)
        seconds = 60_000 * step_m / speed
        trace = self._attitudes.bore(
            np.full((count, 1), step_m),
            seconds[:, None],
            face.gec[:, None],
            self._curvature(place_m - step_m / 2)[:, :, None],
            manual,
        )
        self._seconds += seconds
        push = int(1000 * distance_m // rig.stroke_mm)
        thrust_kn = rig.loads(face, speed, by_class(face.weakness, rig.rpm))[0]
        values = {
            "thrust_kn": thrust_kn,
            "chainage_m": self._scenario.chainage_m(place_m),
            **rig.guidance(trace.shown_mm[..., 0], trace.shown_heading_mm_m[..., 0]),
            **dict(zip(rig.controls, rig.steering(trace.effort[..., 0], thrust_kn), strict=True)),
        }
        elapsed_ms = (1000 * (self._seconds + push * REGRIP_S)).astype(np.int64)
        return Reading(
            values,
            np.full(count, distance_m),
            self._scenario.start_ms + elapsed_ms,
            np.full(count, push),
            face.gec,
            trace.deviation_mm[..., 0].T,
        )
