"""A simulated drive as its logger records it, with the truth beside it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tunneling.arrays import Floats, Ints
from tunneling.rows import RawRows
from tunneling.simulator.attitude import Attitudes
from tunneling.simulator.ground import Ground
from tunneling.simulator.noise import wander
from tunneling.simulator.rig import Moment, by_class
from tunneling.simulator.scenario import TIME_TAG, Scenario
from tunneling.simulator.timeline import Timeline, plan_cycle
from tunneling.ticks import Phase

#: The share of pushes that stop before the stroke is used up.
_INTERRUPTED_SHARE = 0.15
#: The geologist maps this much at a time.
_MAPPING_STEP_M = 2
_RETRACTED_MM = 20.0


class TrueCycle(NamedTuple):
    start_ms: int
    steady_ms: int
    #: The same as ``end_ms`` where the stop is instant.
    shut_down_ms: int
    #: The last second of boring.
    end_ms: int
    advance_mm: float


class MappedFace(NamedTuple):
    #: Chainages, the lower first.
    start_m: float
    end_m: float
    gec: int
    revealed_ms: int


@dataclass(frozen=True)
class Chunk:
    raw: RawRows
    time_ms: Ints
    phase: Ints
    gec: Ints
    distance_m: Floats
    #: The head's true deviation: a line for horizontal, and one for vertical.
    deviation_mm: Floats
    #: Those that ended, and what was revealed, since the chunk before.
    cycles: list[TrueCycle]
    mapping: list[MappedFace]


class Simulation:
    """One machine with a manual crew. It is worked out a cycle at a time, second by second."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.machine, self._rig = scenario, scenario.machine(), scenario.rig()
        ground, attitude, self._crew, self._sensors = scenario.random().spawn(4)
        self._ground = Ground(ground, scenario.run_m, scenario.ground)
        self._attitudes = Attitudes(self._rig.plant, 1, attitude)
        self._attitudes.settle(self._ground.classes(np.zeros(1)), np.zeros((2, 1)))
        self._second = self._mapped_m = 0
        self._distance_m = self._stroke_mm = 0.0
        self._ring = 1
        self._cycles: list[TrueCycle] = []
        self._mapping: list[MappedFace] = []
        self._tags: tuple[str, ...] = ()
        #: Rows not yet handed out: a line a tag, then phase, class, distance and two deviations.
        self._waiting = self._next_cycle()

    def rows(self, count: int) -> Chunk:
        """The next rows."""
        table = np.empty((len(self._waiting), count))
        filled = 0
        while filled < count:
            if not self._waiting.size:
                self._waiting = self._next_cycle()
            part = self._waiting[:, : count - filled]
            table[:, filled : filled + part.shape[1]] = part
            self._waiting = self._waiting[:, part.shape[1] :]
            filled += part.shape[1]
        time_ms = table[0].astype(np.int64)
        now_ms = time_ms.max(initial=self.scenario.start_ms)
        cycles = [cycle for cycle in self._cycles if cycle.end_ms <= now_ms]
        mapping = [face for face in self._mapping if face.revealed_ms <= now_ms]
        del self._cycles[: len(cycles)], self._mapping[: len(mapping)]
        phase, gec = table[-5:-3].astype(np.int64)
        raw = RawRows(self._tags, table[:-5])
        return Chunk(raw, time_ms, phase, gec, table[-3], table[-2:], cycles, mapping)

    def bore(self, meters: float) -> Iterator[Chunk]:
        """Chunks of whole cycles, until the drive is at least that long."""
        while True:
            parts = [self._waiting]
            while self._distance_m < meters and sum(part.shape[1] for part in parts) < 50_000:
                parts.append(self._next_cycle())
            self._waiting = np.concatenate(parts, axis=1)
            if not self._waiting.size:
                return
            yield self.rows(self._waiting.shape[1])

    def _next_cycle(self) -> Floats:
        timeline = self._plan()
        advance_m = timeline.speed_mm_min / 60_000
        bored_m = advance_m.cumsum()
        table = self._record(timeline, advance_m, bored_m)
        times_ms = self.scenario.start_ms + 1000 * (self._second + np.flatnonzero(timeline.phase))
        phases = timeline.phase[timeline.phase > 0]
        steady = np.flatnonzero(phases == Phase.STEADY)
        marks = times_ms[[0, steady[0], steady[-1], -1]].tolist()
        advance_mm = 1000 * float(advance_m[timeline.phase > 0].sum())
        self._cycles.append(TrueCycle(marks[0], marks[1], marks[2], marks[3], advance_mm))
        self._second += len(bored_m)
        self._distance_m += bored_m[-1]
        self._stroke_mm += 1000 * bored_m[-1]
        if timeline.regripping.any():
            self._stroke_mm, self._ring = 0.0, self._ring + 1
        self._map(marks[3])
        return table

    def _plan(self) -> Timeline:
        rig, crew = self._rig, self._crew
        # Strokes end on whole multiples of their length, so rings keep their width.
        left_mm = self._ring * rig.stroke_mm - 1000 * self._distance_m
        interrupted = left_mm > 900 and crew.random() < _INTERRUPTED_SHARE
        # The crew sets the machine for the ground it last felt, and misjudges it.
        judged = self._ground.at(np.array([self._distance_m])).weakness + crew.normal(0, 0.4)
        return plan_cycle(
            crew,
            crew.uniform(400, left_mm - 400) if interrupted else left_mm,
            float(by_class(judged, rig.speed_mm_min)[0] * crew.lognormal(0, 0.15)),
            float(by_class(judged, rig.rpm)[0] * crew.lognormal(0, 0.07)),
            self.scenario.boring_share,
            regrip=not interrupted,
        )

    def _record(self, timeline: Timeline, advance_m: Floats, bored_m: Floats) -> Floats:
        scenario, rig, seconds = self.scenario, self._rig, len(bored_m)
        distance_m = self._distance_m + bored_m
        curvature = self.machine.axis.curvature(scenario.chainage_m(distance_m), scenario.direction)
        gec = self._ground.classes(distance_m)
        trace = self._attitudes.bore(
            advance_m[None], np.ones((1, seconds)), gec[None], np.array(curvature)[:, None], True
        )
        # Chipping makes the loads swell and fade over some seconds.
        surge = wander(self._crew, seconds, 15)

        period_ms = round(1000 * scenario.period_s)
        first_ms = math.ceil(1000 * self._second / period_ms) * period_ms
        elapsed_ms = np.arange(first_ms, 1000 * (self._second + seconds), period_ms)
        at = elapsed_ms // 1000 - self._second
        speed, rpm, face = (
            timeline.speed_mm_min[at],
            timeline.rpm[at],
            self._ground.at(distance_m[at]),
        )
        pushing, surge, retracted = speed > 0, surge[at], timeline.retracted[at]
        noise = self._sensors.standard_normal((3, len(at)))
        thrust, torque = rig.loads(face, speed, np.where(pushing, rpm, 1))
        thrust *= pushing * (1 + 0.015 * surge + 0.01 * noise[0])
        torque = np.where(pushing, torque, 120 * (rpm > 0)) * (1 + 0.03 * surge + 0.025 * noise[1])
        shown_speed = speed * (1 + 0.06 * noise[2])
        now = Moment(
            face=face,
            speed_mm_min=speed,
            rpm=rpm,
            thrust_kn=thrust,
            torque_knm=torque,
            stroke_mm=_RETRACTED_MM + (self._stroke_mm + 1000 * bored_m[at]) * (1 - retracted),
            ring=self._ring + (retracted == 1.0),
            swing=np.where(timeline.regripping[at], np.sin(at / 9), 0.0),
            effort=trace.effort[:, 0, at],
        )
        channels = {
            "thrust_kn": thrust,
            "torque_knm": torque,
            "speed_mm_min": shown_speed,
            "rpm": rpm,
            "penetration_mm_rev": shown_speed / np.where(pushing, rpm, 1),
            "stroke_mm": now.stroke_mm,
            **rig.guidance(trace.shown_mm[:, 0, at], trace.shown_heading_mm_m[:, 0, at]),
            **rig.sensors(now, self._sensors),
        }
        self._tags = (TIME_TAG, *(rig.tags.get(name, name) for name in ("chainage_m", *channels)))
        chainage_m = scenario.chainage_m(trace.surveyed_m[0, at]).round(3)
        table = np.array(
            [
                *(scenario.start_ms + elapsed_ms, chainage_m, *channels.values()),
                *(timeline.phase[at], face.gec, distance_m[at], *trace.deviation_mm[:, 0, at]),
            ]
        )
        # As loggers do. Adding zero turns -0.0 into the 0.0 that a CSV file would give back.
        table[2:-5] = table[2:-5].round(2) + 0.0
        return table

    def _map(self, now_ms: int) -> None:
        open_m = self._distance_m - self.scenario.mapping_lag_m
        until_m = int(open_m // _MAPPING_STEP_M * _MAPPING_STEP_M)
        if until_m > self._mapped_m:
            for start_m, end_m, gec in self._ground.runs(self._mapped_m, until_m):
                low_m, high_m = sorted(
                    self.scenario.chainage_m(np.array([start_m, end_m])).tolist()
                )
                self._mapping.append(MappedFace(low_m, high_m, gec, now_ms))
            self._mapped_m = until_m
