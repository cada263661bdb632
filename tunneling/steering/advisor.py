"""Steering advice, a row a tick."""

from tunneling.advice import Advice
from tunneling.arrays import Ints, State
from tunneling.model import Model
from tunneling.site import Machine
from tunneling.ticks import Ticks

NO_MODEL = (
    "No steering model yet. It needs about 60 m of boring with guidance and the steering controls "
    "logged; then run `borewise train`."
)


class SteeringAdvisor:
    def __init__(self, machine: Machine, model: Model | None, state: State | None) -> None:
        self._state = state or {}

    def advise(self, ticks: Ticks, ground: Ints) -> Advice:
        return Advice({"status": "no_model", "reason": NO_MODEL})

    def save(self) -> State:
        return self._state
