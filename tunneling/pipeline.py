"""The one pipeline: a machine's rows in, its cycles and advice out.

Live agents, imports and evaluation all go through it. Its outputs do not depend on how the rows are
cut into blocks, on a save and load between blocks, or on any later row.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from tunneling import frozen
from tunneling.advice import Advice, Alert, Columns
from tunneling.arrays import Ints, State
from tunneling.channels import CHANNELS
from tunneling.cycles.tracker import Tracker
from tunneling.gec import needs as ground_needs
from tunneling.gec.advisor import GroundAdvisor
from tunneling.intervals import needs as load_needs
from tunneling.intervals.advisor import LoadAdvisor
from tunneling.mapping import Mapping
from tunneling.model import Model, Task
from tunneling.rows import Rows
from tunneling.site import Machine
from tunneling.steering import needs as steering_needs
from tunneling.steering.advisor import SteeringAdvisor
from tunneling.tables import to_frame
from tunneling.ticks import PHASE_NAMES, Ticks

_BLIND = Advice({"status": "withheld", "reason": frozen.REASON})


def turned_off(machine: Machine) -> dict[str, str]:
    """What this machine's channels do not allow, and why."""
    reasons = {
        "gec": ground_needs.lacking(machine),
        "intervals": load_needs.lacking(machine),
        "policy": steering_needs.lacking(machine),
    }
    has = machine.channels.keys()
    moves = "speed_mm_min" in has or ("rpm" in has and has & {"stroke_mm", "penetration_mm_rev"})
    if machine.row_is == "sample" and not moves:
        reasons["cycles"] = (
            "Cycles are off: the site file lacks speed_mm_min, or rpm with stroke_mm or "
            "penetration_mm_rev."
        )
    return {table: reason for table, reason in reasons.items() if reason}


class Outputs:
    """Rows for the output tables, from any number of blocks and machines."""

    def __init__(self) -> None:
        self.blocks: dict[str, list[Columns]] = defaultdict(list)

    def extend(self, other: "Outputs") -> None:
        for table, blocks in other.blocks.items():
            self.blocks[table] += blocks

    def frame(self, table: str) -> pl.DataFrame:
        return to_frame(table, self.blocks.get(table, ()))

    def frames(self) -> dict[str, pl.DataFrame]:
        """The tables that have rows."""
        return {table: self.frame(table) for table in self.blocks}


class Pipeline:
    """One machine's live state. ``live`` marks its advice as issued at the time."""

    def __init__(self, machine: Machine, state: State | None = None, live: bool = False) -> None:
        self.live = live
        self._restore(machine, {}, state or {})

    def _restore(self, machine: Machine, models: dict[Task, Model], state: State) -> None:
        self.machine, self._models, self._off = machine, models, turned_off(machine)
        self.tracker = Tracker(machine, state.get("tracker"))
        self._mapping = Mapping.load(state["mapping"]) if state else Mapping()
        self._watch = np.array(state["watch"]) if state else frozen.new_watch()
        # Advisors are built when first needed, so that a state meets the model it was saved with.
        self._states: State = state.get("advisors", {})
        self._advisors: tuple[GroundAdvisor, LoadAdvisor, SteeringAdvisor] | None = None

    def configure(self, machine: Machine, models: dict[Task, Model]) -> None:
        """Go on with another site file or other models."""
        if machine != self.machine or models != self._models:
            self._restore(machine, dict(models), self.save())

    def set_mapping(self, mapping: Mapping) -> None:
        self._mapping = mapping

    def save(self) -> State:
        states = self._states
        if self._advisors:
            ground, loads, steering = self._advisors
            states = {"gec": ground.save(), "intervals": loads.save(), "policy": steering.save()}
        return {
            "tracker": self.tracker.save(),
            "mapping": self._mapping.save(),
            "watch": self._watch.copy(),
            "advisors": states,
        }

    def feed(self, rows: Rows) -> Outputs:
        outputs = Outputs()
        ticks, cycles = self.tracker.feed(rows)
        if cycles:
            outputs.blocks["cycles"].append(cycles | {"machine": self.machine.name})
        if len(ticks):
            outputs.blocks["track"].append(self._track(ticks))
            self._advise(ticks, outputs)
        return outputs

    def pause(self) -> Outputs:
        """At silence or the end of input: the open cycle, which later rows may still revise."""
        outputs = Outputs()
        if cycle := self.tracker.open_cycle():
            outputs.blocks["cycles"].append(cycle | {"machine": self.machine.name})
        return outputs

    def _advise(self, ticks: Ticks, outputs: Outputs) -> None:
        if self._advisors is None:
            machine, models, states = self.machine, self._models, self._states
            self._advisors = (
                GroundAdvisor(machine, models.get("gec"), states.get("gec")),
                LoadAdvisor(machine, models.get("intervals"), states.get("intervals")),
                SteeringAdvisor(machine, models.get("policy"), states.get("policy")),
            )
        is_boring = ticks.boring
        boring = ticks if is_boring.all() else ticks.take(is_boring)
        classes = np.zeros(len(ticks), np.int64)
        if len(boring):
            classes[is_boring] = self._read_loads(boring, *self._advisors[:2], outputs)
        if "policy" not in self._off:
            self._issue("policy", ticks, self._advisors[2].advise(ticks, classes), outputs)

    def _read_loads(
        self, ticks: Ticks, ground: GroundAdvisor, loads: LoadAdvisor, outputs: Outputs
    ) -> Ints:
        """Issues the ground class and the intervals, and returns each tick's class."""
        classes, runs = np.zeros(len(ticks), np.int64), [(slice(None), ticks, False)]
        if self.machine.row_is == "sample":
            is_frozen, is_first = frozen.find_frozen(self._watch, self.machine, ticks)
            if is_frozen.any():
                places = np.flatnonzero(is_first).tolist()
                alerts = [Alert(at, "sensors_frozen", "critical", frozen.REASON) for at in places]
                self._raise(ticks, alerts, outputs)
                edges = pairwise([0, *(np.flatnonzero(np.diff(is_frozen)) + 1), len(ticks)])
                runs = [(slice(a, b), ticks.take(slice(a, b)), is_frozen[a]) for a, b in edges]
        for span, run, blind in runs:
            if "gec" not in self._off:
                advice = _BLIND if blind else ground.advise(run, self._mapping)
                classes[span] = advice.columns.get("gec", 0)
                self._issue("gec", run, advice, outputs)
            if "intervals" not in self._off:
                self._issue("intervals", run, _BLIND if blind else loads.advise(run), outputs)
        return classes

    def _issue(self, task: Task, ticks: Ticks, advice: Advice, outputs: Outputs) -> None:
        columns = advice.columns | self._place(ticks)
        columns["in_training"] = np.zeros(len(ticks), bool)
        if model := self._models.get(task):
            columns["model_version"] = model.version
            if not self.machine.models_from:
                columns["in_training"] = ticks.progress <= model.trained_until
        outputs.blocks[task].append(columns)
        self._raise(ticks, advice.alerts, outputs)

    def _raise(self, ticks: Ticks, alerts: Sequence[Alert], outputs: Outputs) -> None:
        if alerts:
            places, kinds, severities, messages = map(list, zip(*alerts, strict=True))
            described: Columns = {"kind": kinds, "severity": severities, "message": messages}
            outputs.blocks["alerts"].append(self._place(ticks.take(np.array(places))) | described)

    def _place(self, ticks: Ticks) -> Columns:
        return {
            "key": ticks.key,
            "machine": self.machine.name,
            "time": ticks.time_ms,
            "chainage_m": ticks.chainage_m,
            "ring": ticks.ring,
            "live": np.full(len(ticks), self.live),
        }

    def _track(self, ticks: Ticks) -> Columns:
        columns: Columns = {
            name: ticks.latest[line] for line, name in enumerate(ticks.names) if name in CHANNELS
        }
        age_s = ticks.guidance_age_s
        columns["guidance_age_s"] = np.where(np.isinf(age_s), np.nan, age_s)
        columns["distance_m"] = ticks.distance_m
        columns["phase"] = [PHASE_NAMES[phase] for phase in ticks.phase.tolist()]
        return columns | self._place(ticks)
