"""A straight line from the response to the class.

It needs few runs of each class, and the order of the classes carries it to worse ones never seen.
"""

import numpy as np
from sklearn.linear_model import Ridge

from batch.gec.lesson import Lesson
from tunneling.gec.learned import FLOOR, Reader
from tunneling.networks import Activation, Network

#: In classes. The scatter on new ground is never as small as on the ground learned from.
_LEAST_SCATTER = 0.3


def fit(lesson: Lesson, seed: int, quick: bool) -> Reader:
    inputs, gec = np.flatnonzero(lesson.usable), lesson.gec[lesson.mapped]
    rows, center, spread = lesson.standardized(lesson.mapped, inputs)
    runs = np.count_nonzero(np.diff(gec)) + 1
    ridge = Ridge(alpha=len(rows) * len(inputs) * 0.1 / runs).fit(rows, gec)
    # The penalty draws every estimate toward the mean. This takes it back to the classes' scale.
    slope, offset = np.polyfit(gec, ridge.predict(rows), 1)
    slope = max(slope, 0.01)
    weights = ridge.coef_ / spread / slope
    bias = (ridge.intercept_ - offset) / slope - center @ weights
    variance = max(np.std((ridge.predict(rows) - offset) / slope - gec), _LEAST_SCATTER) ** 2

    # With normal scatter around each class, the log odds are linear in the estimate.
    # Ground better than any seen is left to the mapping to announce.
    every = np.arange(len(lesson.drive.machine.ground.classes)) + 1
    codes = every[every >= gec.min()]
    shares = (gec == codes[:, None]).mean(axis=1)
    biases = (bias * codes - codes**2 / 2) / variance + np.log(shares + FLOOR)
    layer = (np.outer(weights, codes) / variance, biases, Activation.SOFTMAX)
    return Reader(Network.of([layer]), inputs, np.maximum(every - gec.min(), 0))
