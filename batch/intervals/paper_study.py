"""The paper's own measures of one load: its tables, rebuilt on a site's data."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn import metrics

from batch.intervals.paper import ENSEMBLES, classify
from batch.intervals.states import STATES, Encoder
from tunneling.arrays import Floats, Ints
from tunneling.intervals.rival import interval_score

# The comparisons fit some twenty ensembles a load, so each is smaller than that of ``paper``.
_SMALL = {"trees": 30, "most_rows": 8_000}


@dataclass(frozen=True)
class Study:
    """Cleaned training rows, and the later rows to test on. Nothing is missing."""

    inputs: Floats
    loads: Floats
    test_inputs: Floats
    test_loads: Floats

    def ensembles_by_form(
        self, forms: dict[str, tuple[Floats, Floats]], encoder: Encoder
    ) -> pl.DataFrame:
        states, actual = encoder.encode(self.loads), encoder.encode(self.test_loads)
        return pl.DataFrame(
            {"ensemble": ensemble, "inputs": form}
            | state_measures(actual, classify(known, states, new, ensemble, **_SMALL))
            for ensemble in ENSEMBLES
            for form, (known, new) in forms.items()
        )

    def state_counts(self) -> pl.DataFrame:
        return pl.DataFrame({"states": count} | self._trial(count) for count in range(2, 7))

    def shuffled_accuracy(self, encoder: Encoder) -> float:
        """On a random fifth of the training rows, whose neighbors the ensemble has seen."""
        states = encoder.encode(self.loads)
        held_out = np.random.default_rng(0).permutation(len(states)) % 5 == 0
        found = classify(self.inputs[~held_out], states[~held_out], self.inputs[held_out], trees=30)
        return float(np.mean(found == states[held_out]))

    def geologies(self) -> pl.DataFrame:
        """The method in each of two grounds, and carried from the first into the second.

        The grounds are the two parts of the training rows whose mean loads differ most surely.
        """
        count = len(self.loads)
        cuts = np.arange(count // 4, count - count // 4)
        drift = np.cumsum(self.loads - self.loads.mean())[cuts - 1]
        cut = int(cuts[np.argmax(drift**2 / (cuts * (count - cuts)))])
        first_test, second_test = cut * 4 // 5, cut + (count - cut) * 4 // 5
        splits = {
            "first ground": (slice(first_test), slice(first_test, cut)),
            "second ground": (slice(cut, second_test), slice(second_test, None)),
            "trained in the first, tested in the second": (slice(cut), slice(cut, None)),
        }
        return pl.DataFrame(
            {"geology": name, "mean_test_load": self.loads[new].mean()}
            | Study(self.inputs[old], self.loads[old], self.inputs[new], self.loads[new])._trial(
                STATES
            )
            for name, (old, new) in splits.items()
        )

    def _trial(self, count: int) -> dict[str, float]:
        encoder = Encoder(self.loads, count)
        ranges, actual = encoder.states(self.loads), self.test_loads
        found = classify(
            self.inputs, encoder.encode(self.loads), self.test_inputs, "extra trees", **_SMALL
        )
        low, high = ranges.lows[found], ranges.highs[found]
        return state_measures(encoder.encode(actual), found) | {
            "coverage": float(np.mean((low <= actual) & (actual <= high))),
            "score": float(interval_score(actual, low, high).mean()),
            "log_likelihood": encoder.log_likelihood(actual),
        }


def state_measures(actual: Ints, found: Ints) -> dict[str, float]:
    """Precision, recall and F1 are means over the states."""
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        actual, found, average="macro", zero_division=0
    )
    accuracy = float(np.mean(actual == found))
    return {"accuracy": accuracy, "precision": precision, "recall": recall, "f1": f1}


def confusion(actual: Ints, found: Ints) -> pl.DataFrame:
    """A row for each actual state."""
    labels = np.arange(STATES)
    counts = metrics.confusion_matrix(actual, found, labels=labels)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        actual, found, labels=labels, zero_division=0
    )
    return pl.DataFrame(
        {"actual": labels + 1}
        | {f"called {state + 1}": counts[:, state] for state in labels}
        | {"precision": precision, "recall": recall, "f1": f1}
    )
