"""Measures of ground calls. A tick without a call counts as wrong."""

import numpy as np

from batch.gec.calls import Calls
from batch.scoring import with_range
from tunneling.arrays import Floats, Ints


def confusion(called: Ints, actual: Ints, classes: int) -> Ints:
    """Counts, a row for each actual code and a column for each called one, both from 0."""
    cells = np.bincount(actual * (classes + 1) + called, minlength=(classes + 1) ** 2)
    return cells.reshape(classes + 1, -1)


def macro_f1(called: Ints, actual: Ints) -> float:
    """Over the classes that occur or are called."""
    counts = confusion(called, actual, max(called.max(), actual.max()))
    both = (counts.sum(axis=0) + counts.sum(axis=1))[1:]
    return float(np.mean(2 * counts.diagonal()[1:][both > 0] / both[both > 0]))


def reliability(calls: Calls, actual: Ints) -> Floats:
    """For each tenth of confidence that occurs: its ticks, mean confidence and accuracy."""
    confidence = calls.chances[np.arange(len(actual)), calls.gec - 1]
    tenth = np.minimum(confidence * 10, 9).astype(np.int64)
    counts = np.bincount(tenth)
    means = [np.bincount(tenth, each)[counts > 0] for each in (confidence, calls.gec == actual)]
    return np.array([counts[counts > 0], *(means / counts[counts > 0])])


def measures(calls: Calls, actual: Ints, classes: tuple[str, ...]) -> dict[str, float]:
    called, count = calls.gec, len(actual)
    ticks, confidence, accuracy = reliability(calls, actual)
    taken = with_range("accuracy", lambda rows: (called[rows] == actual[rows]).mean(), count)
    taken |= with_range("macro_f1", lambda rows: macro_f1(called[rows], actual[rows]), count)
    taken |= {
        "brier": calls.brier(actual).mean(),
        "calibration_error": np.average(np.abs(confidence - accuracy), weights=ticks),
        "changes": int(np.count_nonzero(np.diff(called))),
        "actual_changes": int(np.count_nonzero(np.diff(actual))),
        "ticks": count,
    }
    counts = confusion(called, actual, len(classes))
    for code, name in enumerate(classes, 1):
        right, occurs, said = counts[code, code], counts[code].sum(), counts[:, code].sum()
        if occurs:
            taken[f"precision_{name}"] = right / max(said, 1)
            taken[f"recall_{name}"] = right / occurs
            taken[f"f1_{name}"] = 2 * right / (occurs + said)
    return {name: float(value) for name, value in taken.items()}


def gains(calls: Calls, rival: Calls, actual: Ints) -> dict[str, float]:
    """The paired differences from a rival, with their ranges."""
    better = (calls.gec == actual) * 1.0 - (rival.gec == actual)

    def f1_gain(rows: Ints) -> float:
        return macro_f1(calls.gec[rows], actual[rows]) - macro_f1(rival.gec[rows], actual[rows])

    accuracy_gain = with_range("accuracy_gain", lambda rows: better[rows].mean(), len(actual))
    return accuracy_gain | with_range("macro_f1_gain", f1_gain, len(actual))
