"""Extra trees on each station's response and its recent history."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from batch.gec.lesson import Lesson
from batch.trees import export_forest
from tunneling.gec.learned import Reader

#: Neighboring stations say much the same, so a long drive is thinned to this many.
_MOST_STATIONS = 20_000


def fit(lesson: Lesson, seed: int, quick: bool) -> Reader:
    places = np.flatnonzero(lesson.mapped)
    places = places[:: len(places) // _MOST_STATIONS + 1]
    forest = ExtraTreesClassifier(
        20 if quick else 50,
        min_samples_leaf=int(np.clip(len(places) // 50, 2, 10)),
        max_leaf_nodes=256,
        random_state=seed,
    )
    forest.fit(lesson.features[places].reshape(len(places), -1), lesson.gec[places])
    return Reader(export_forest(forest), np.empty(0, np.int64))
