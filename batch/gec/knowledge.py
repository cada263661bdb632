"""The statistics of a lesson that every rival shares."""

import numpy as np

from batch.gec.lesson import Lesson
from tunneling.arrays import Floats
from tunneling.gec.learned import FLOOR, Knowledge
from tunneling.gec.response import NOW, SHORT
from tunneling.gec.trail import BEHIND_M, GAP_M, MAPPED, Trail

#: Priors are counted in rows of a table, which lie about this far apart.
_ROW_M = 1.5
#: Rock types change along a drive, and with them the response to a class.
_FADE_M = 1_000.0


def mean_run_m(lesson: Lesson) -> float:
    gec, along_m = lesson.gec[lesson.mapped], lesson.along_m[lesson.mapped]
    meters = np.minimum(np.abs(np.diff(along_m)), GAP_M).sum()
    return max(float(meters / (np.count_nonzero(np.diff(gec)) + 1)), 1.0)


def knowledge_of(lesson: Lesson) -> Knowledge:
    places = np.arange(len(lesson.drive.machine.ground.classes))
    features, gec = lesson.features[lesson.mapped], lesson.gec[lesson.mapped] - 1
    members = (gec == places[:, None]).astype(np.float64)
    counts = members.sum(axis=1)
    shares = counts / len(gec)
    weights = _weakness_weights(features, gec.astype(np.float64))

    # A rare or unseen class leans on the order of the classes.
    beyond = np.clip(places - gec.mean(), -1.5, 1.5)[:, None]
    slopes = (gec - gec.mean()) @ features[:, NOW] / (gec.var() * len(gec))
    typical = (members @ features[:, NOW] + 5 * beyond * slopes) / (counts[:, None] + 5)

    rows = lesson.station_m / _ROW_M or 1.0
    along_m = lesson.along_m[lesson.mapped]
    recent = members * rows * np.exp(-np.abs(along_m[-1] - along_m) / _FADE_M)
    weakness = features[:, SHORT] @ weights[:-1] + weights[-1]
    in_order = np.average(weakness, weights=recent.sum(axis=0)) + 0.7 * beyond[:, 0]
    means = (recent @ weakness + 30 * in_order) / (recent.sum(axis=1) + 30)
    squares = (recent * (weakness - means[:, None]) ** 2).sum(axis=1)
    variances = (squares + 30 * 0.5) / (recent.sum(axis=1) + 30)

    low, high = lesson.quantiles_at(np.array([0.001, 0.999])).T
    return Knowledge(
        quantiles=lesson.quantiles,
        familiar=np.column_stack([low - 0.1 * (high - low), high + 0.1 * (high - low)]),
        weakness_weights=weights,
        weakness=np.column_stack([means, variances]),
        typical=typical,
        shares=shares,
        transitions=_transitions(lesson, shares, rows),
    )


def _weakness_weights(features: Floats, gec: Floats) -> Floats:
    """A ridge regression of the class, scaled to unit variance.

    A drive has thousands of stations but only dozens of runs, so the penalty is heavy.
    """
    smoothed = features[:, SHORT] - features[:, SHORT].mean(axis=0)
    width = smoothed.shape[1]
    covariance = smoothed.T @ smoothed / len(gec) + 0.2 * width * np.eye(width)
    weights = np.linalg.solve(covariance, smoothed.T @ gec / len(gec))
    index = features[:, NOW] @ weights
    scaled: Floats = np.append(weights, -index.mean()) / (float(index.std()) or 1.0)
    return scaled


def _transitions(lesson: Lesson, shares: Floats, rows: float) -> Floats:
    machine, ticks, mapping = lesson.drive.machine, lesson.drive.ticks, lesson.drive.mapping
    looks = Trail(machine).follow(ticks, lesson.along_m, mapping)
    fresh = lesson.mapped & (looks[:, BEHIND_M] < machine.ground.mapping_lag_m + 5)
    counts = np.zeros((len(shares), len(shares)))
    np.add.at(counts, (looks[fresh, MAPPED].astype(np.int64) - 1, lesson.gec[fresh] - 1), rows)

    # Until the drive shows otherwise, a class stays, or gives way to a common neighbor.
    apart = np.abs(np.subtract.outer(*[np.arange(len(shares))] * 2))
    leaving = np.sqrt(shares + FLOOR) * np.select([apart == 1, apart > 1], [1.0, 0.3])
    staying = np.clip(np.exp(-machine.ground.mapping_lag_m / mean_run_m(lesson)), 0.4, 0.98)
    leaving *= (1 - staying) / leaving.sum(axis=1, keepdims=True)
    counts += 300 * (staying * np.eye(len(shares)) + leaving)
    transitions: Floats = counts / counts.sum(axis=1, keepdims=True)
    return transitions
