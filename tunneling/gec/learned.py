"""What a ground model holds."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from tunneling.arrays import Floats, Ints
from tunneling.model import Model
from tunneling.networks import Network
from tunneling.trees import Trees

#: Added to a class's probability and share, so that no class is ever ruled out.
FLOOR = 0.03


class Trust(NamedTuple):
    """How much each kind of evidence counts, in log odds. docs/ground.md has the formula."""

    #: 1 to start from the last mapped class, 0 to ignore the mapping.
    mapping: float = 1.0
    #: For the mapped class, where classes have changed less often of late than is usual.
    calm: float = 0.0
    #: How well the weakness index fits each class, and its change since the last mapped face.
    weakness: float = 0.0
    weakness_change: float = 0.0
    #: The reader's odds with fresh mapping and with none, and their change since the mapped face.
    reader: float = 0.0
    reader_alone: float = 0.0
    reader_change: float = 0.0
    #: The lead that a worse, or a better, class needs to be called instead of the mapped one.
    worse_margin: float = 0.0
    better_margin: float = 0.0
    #: The lead that any class needs over the one called last. It damps flicker.
    hold: float = 0.0
    #: What lies beyond that lead, times the meters that it lasts, must then add up to this much for
    #: each meter of a usual run. A class that has just been mapped need not wait.
    patience: float = 0.0
    #: Scales the log odds into calibrated probabilities. It changes no call.
    sharpness: float = 1.0


class Reader(NamedTuple):
    """Reads the classes' probabilities from the response alone."""

    predictor: Trees | Network
    #: A network takes these of a station's values as measured. Trees take ``Response.features``.
    inputs: Ints
    #: The output that speaks for each class. One never seen may borrow its nearest neighbor's.
    outputs: Ints


@dataclass(frozen=True)
class Knowledge:
    """Statistics of the ground learned from. Classes run along the first axis, from code 1."""

    #: A row a station value: its quantiles at ``response.RANKS``; NaN where it is not used.
    quantiles: Floats
    #: A row a station value: the range outside which it is unfamiliar.
    familiar: Floats
    #: The weakness index is these weights times the scaled values, plus the last one.
    weakness_weights: Floats
    #: Mean and variance of the smoothed weakness index.
    weakness: Floats
    #: The mean of each scaled value.
    typical: Floats
    shares: Floats
    #: The chance of each class at the face, a row for each last mapped class.
    transitions: Floats


@dataclass(frozen=True)
class GroundModel:
    method: str
    classes: tuple[str, ...]
    #: The source's columns that it reads besides the drive channels.
    columns: tuple[str, ...]
    station_m: float
    #: The mean length of a run of one class.
    run_m: float
    knowledge: Knowledge
    reader: Reader
    trust: Trust

    def to_model(self, trained_until: float, **settings: object) -> Model:
        predictor = self.reader.predictor
        arrays = {each.name: getattr(self.knowledge, each.name) for each in fields(Knowledge)}
        if isinstance(predictor, Trees):
            arrays |= predictor.to_arrays("trees")
        else:
            arrays |= predictor.arrays("network")
        arrays |= {"inputs": self.reader.inputs, "outputs": self.reader.outputs}
        settings |= {
            "method": self.method,
            "classes": list(self.classes),
            "columns": list(self.columns),
            "station_m": self.station_m,
            "run_m": self.run_m,
            "trust": self.trust._asdict(),
        }
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return Model(settings, contiguous, trained_until)

    @classmethod
    def of(cls, model: Model) -> "GroundModel":
        """Shares the model's arrays."""
        settings, arrays = model.settings, model.arrays
        predictor: Trees | Network
        if "trees.roots" in arrays:
            predictor = Trees.from_arrays(arrays, "trees")
        else:
            predictor = Network.load(arrays, "network")
        return cls(
            settings["method"],
            tuple(settings["classes"]),
            tuple(settings["columns"]),
            float(settings["station_m"]),
            float(settings["run_m"]),
            Knowledge(**{each.name: arrays[each.name] for each in fields(Knowledge)}),
            Reader(predictor, arrays["inputs"], arrays["outputs"]),
            Trust(**settings["trust"]),
        )
