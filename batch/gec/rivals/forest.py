"""Extra trees on each station's response."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from batch.gec.lesson import Lesson
from batch.trees import export_forest
from tunneling.gec.learned import Reader
from tunneling.gec.response import LONG, NOW

#: Neighboring stations say much the same, so a long drive is thinned to this many.
_MOST_STATIONS = 20_000


def fit_with_history(lesson: Lesson, seed: int, quick: bool) -> Reader:
    return _fit(lesson, LONG + 1, seed, quick)


def fit(lesson: Lesson, seed: int, quick: bool) -> Reader:
    """Without the means over the ground behind, which lag where classes change often."""
    return _fit(lesson, NOW + 1, seed, quick)


def _fit(lesson: Lesson, lines: int, seed: int, quick: bool) -> Reader:
    places = np.flatnonzero(lesson.mapped)
    places = places[:: len(places) // _MOST_STATIONS + 1]
    forest = ExtraTreesClassifier(
        20 if quick else 50,
        min_samples_leaf=int(np.clip(len(places) // 50, 2, 10)),
        max_leaf_nodes=256,
        random_state=seed,
    )
    forest.fit(lesson.features[places, :lines].reshape(len(places), -1), lesson.gec[places])
    return Reader(export_forest(forest), np.empty(0, np.int64), lesson.nearest_seen)
