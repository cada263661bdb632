"""The paper's method as written: HMM states of a load, told from the panel by an ensemble."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from batch.intervals.states import STATES, Encoder
from tunneling.arrays import Floats, Ints
from tunneling.ticks import Ticks

#: Given the number of trees.
ENSEMBLES: dict[str, Callable[[int], Any]] = {
    "AdaBoost": lambda trees: AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=3), n_estimators=trees, random_state=0
    ),
    "random forest": lambda trees: RandomForestClassifier(trees, random_state=0),
    "extra trees": lambda trees: ExtraTreesClassifier(trees, random_state=0),
}


def panel_inputs(ticks: Ticks, channels: Sequence[str], fill: Floats | None = None) -> Floats:
    """One line a tick. ``fill`` stands in for missing values."""
    inputs = np.column_stack([ticks.now(name) for name in channels])
    return inputs if fill is None else np.where(np.isnan(inputs), fill, inputs)


def input_forms(training: Floats, test: Floats) -> dict[str, tuple[Floats, Floats]]:
    """The training and test inputs in each of the three forms of the paper's section 3.2."""
    encoders = [Encoder(values) for values in training.T]
    known, new = (
        np.column_stack(
            [each.encode(values) for each, values in zip(encoders, part.T, strict=True)]
        )
        for part in (training, test)
    )
    hot, new_hot = (np.eye(STATES)[part].reshape(len(part), -1) for part in (known, new))
    states = known.astype(np.float64), new.astype(np.float64)
    return {"raw": (training, test), "HMM": states, "one-hot": (hot, new_hot)}


def classify(
    inputs: Floats,
    states: Ints,
    new_inputs: Floats,
    ensemble: str = "extra trees",
    trees: int = 100,
    most_rows: int = 100_000,
) -> Ints:
    """The states of the new inputs. The default ensemble is the one that the paper chose."""
    rows = slice(None, None, -(-len(inputs) // most_rows))
    fitted = ENSEMBLES[ensemble](trees).fit(inputs[rows], states[rows])
    found: Ints = fitted.predict(new_inputs)
    return found
