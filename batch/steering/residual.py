"""The learned residual: what the kinematics miss over a step, from the steps before.

It is a robust linear model. Boosted trees on the same clues did no better on the field drives.
"""

import numpy as np

from batch.steering.trail import NO_RESIDUAL, Trail, forecasts
from tunneling.arrays import Floats
from tunneling.steering.records import Records

_PENALTIES = (30.0, 200.0, 1000.0)
_FOLDS = 6
#: A residual must lower the error on stretches left out by this share, or there is none.
_LEAST_GAIN = 0.003


def robust_linear(inputs: Floats, wanted: Floats, penalty: float) -> Floats:
    """Weights, then a constant, for least absolute error: a row for each column of ``wanted``."""
    center, scale = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 1e-9)
    design = np.column_stack([(inputs - center) / scale, np.ones(len(inputs))])
    fitted = []
    for column in wanted.T:
        weights = np.ones(len(design))
        for _ in range(20):
            weighted = design.T * weights
            ridge = penalty * np.eye(len(weighted))
            found = np.linalg.solve(weighted @ design + ridge, weighted @ column)
            weights = 1 / np.maximum(np.abs(column - design @ found), 1.0)
        fitted.append(np.append(found[:-1] / scale, found[-1] - found[:-1] @ (center / scale)))
    return np.array(fitted)


def apply_linear(weights: Floats, inputs: Floats) -> Floats:
    outputs: Floats = inputs @ weights[:, :-1].T + weights[:, -1]
    return outputs


def fit_residual(plants: Records, trail: Trail) -> Floats:
    """The weights for ``tracking.add_residual``."""
    made = forecasts(plants, NO_RESIDUAL, trail)
    starts = np.flatnonzero(trail.sights["step"] >= 0)
    clues = made.clues[starts[:-1]].reshape(len(starts) - 1, -1)
    missed = (made.seen - made.readings[..., :2])[starts[1:]].reshape(-1, 4)
    known = np.isfinite(clues).all(axis=1) & np.isfinite(missed).all(axis=1)
    clues, missed = clues[known], missed[known]
    if len(clues) < 4 * clues.shape[1]:
        return NO_RESIDUAL

    errors = dict.fromkeys(_PENALTIES, 0.0)
    for fold in np.array_split(np.arange(len(clues)), _FOLDS):
        others = np.delete(clues, fold, axis=0), np.delete(missed, fold, axis=0)
        for penalty in _PENALTIES:
            expected = apply_linear(robust_linear(*others, penalty), clues[fold])
            errors[penalty] += np.abs(missed[fold] - expected).sum()
    penalty = min(errors, key=errors.__getitem__)
    if errors[penalty] > (1 - _LEAST_GAIN) * np.abs(missed).sum():
        return NO_RESIDUAL
    most = np.quantile(np.abs(missed), 0.99, axis=0)
    weights = np.column_stack([robust_linear(clues, missed, penalty), most])
    return np.ascontiguousarray(weights.reshape(NO_RESIDUAL.shape))
