"""The ground class at the face, tick by tick."""

import numpy as np

from tunneling.advice import Advice
from tunneling.arrays import State
from tunneling.gec.needs import lacking
from tunneling.mapping import Mapping
from tunneling.model import Model
from tunneling.site import Machine
from tunneling.ticks import Ticks

NO_MODEL = (
    "No ground model yet. It needs bored ground that the geologist has mapped, in two classes or "
    "more: add it with `borewise mapping`, then run `borewise train`."
)


class GroundAdvisor:
    def __init__(
        self, machine: Machine, model: Model | None = None, state: State | None = None
    ) -> None:
        self._lacking = lacking(machine)

    def advise(self, ticks: Ticks, mapping: Mapping) -> Advice:
        status = "withheld" if self._lacking else "no_model"
        unknown = np.zeros(len(ticks), np.int64)
        return Advice({"gec": unknown, "status": status, "reason": self._lacking or NO_MODEL})

    def save(self) -> State:
        return {}
