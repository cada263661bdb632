"""The torque and thrust to expect at each tick."""

from tunneling.advice import Advice
from tunneling.arrays import State
from tunneling.intervals.needs import LOADS, lacking
from tunneling.model import Model
from tunneling.site import Machine
from tunneling.ticks import Ticks


class LoadAdvisor:
    def __init__(self, machine: Machine, model: Model | None, state: State | None) -> None:
        self._lacking = lacking(machine)

    def advise(self, ticks: Ticks) -> Advice:
        reason = self._lacking or "No load model yet. Run `borewise train` after an hour of boring."
        measured = {channel: ticks.now(channel) for channel in LOADS.values()}
        return Advice({"status": "no_model", "reason": reason, **measured})

    def save(self) -> State:
        return {}
