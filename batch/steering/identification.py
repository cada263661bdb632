"""Fitting the kinematics to a log.

A crew steers in answer to the deviation, so a plain regression of motion on the controls can come
out with any sign. Maximizing the likelihood of the estimator's one-step surprises does not have
that fault, and its curvature tells how well each control's effect is known.
"""

from typing import NamedTuple

import numpy as np

from batch.steering.trail import Trail, surprises
from tunneling.arrays import Floats
from tunneling.steering.records import ANGLE, HEAD, PLANT, TAIL, Records

#: An effect counts as shown beyond this many standard errors.
_SHOWN = 2.5
#: Beyond this many standard deviations a surprise counts for less and less.
_OUTLIER = 2.5
#: An effect is the heading that a held effort brings over this distance.
_EFFECT_M = 4.0
#: How far the true gain may be from the fitted one at the least, since machines and ground change.
_LEAST_GAIN_DOUBT = 0.15
_LAG_DOUBT_M = 0.5
_GATES_MM = (25.0, 40.0, 60.0, 90.0)


class _Prior(NamedTuple):
    value: float
    #: A standard deviation: of the logarithm, for what is always positive.
    spread: float
    positive: bool = True


_PRIORS = {
    # These two are for each standard deviation of effort, and favor neither sign.
    "bend": _Prior(0.0, 1.5, False),
    "kick": _Prior(0.0, 5.0, False),
    "regrip_loss": _Prior(0.0, 0.3, False),
    "lag_m": _Prior(0.7, 0.8),
    "turn": _Prior(0.0, 0.5, False),
    "side": _Prior(0.0, 2.0, False),
    "follow": _Prior(1.0, 0.3),
    "straighten": _Prior(0.004, 1.5),
    "pivot_m": _Prior(0.0, 3.0, False),
    "sag": _Prior(0.0, 0.7, False),
    "position_walk": _Prior(0.7, 1.0),
    "heading_walk": _Prior(0.1, 1.0),
    "turn_drift": _Prior(0.08, 1.0),
    "side_drift": _Prior(0.7, 1.0),
    "drift_m": _Prior(20.0, 0.7),
    "wander": _Prior(1.0, 1.0),
    "sway": _Prior(0.1, 1.0),
    "wander_m": _Prior(0.5, 1.0),
    "head_noise": _Prior(4.0, 1.5),
    "tail_noise": _Prior(4.0, 1.5),
    "shared_noise": _Prior(0.3, 0.5, False),
    "angle_noise": _Prior(0.7, 1.5),
}
#: How far a class may be from all ground pooled, in the log of its gain, its pull, its side drift
#: and the log of its unrest. A rare class thus stays near the pool.
_CLASS_SPREADS = (0.3, 0.15, 0.7, 0.4)
_UNREST = ("position_walk", "heading_walk", "turn_drift", "side_drift")
_BEND, _KICK = 0, 1


class Kinematics(NamedTuple):
    #: A row for all ground, then one a class; a column an axis.
    plants: Records
    #: By axis: ``identified``, ``unclear`` or ``reversed``.
    effects: list[str]
    #: By axis: the heading in mm/m that one unit of effort brings in 4 m, and its standard error.
    effect: Floats
    effect_error: Floats


def _gate_mm(trail: Trail) -> float:
    """On some drives a ring's large jump is mostly a spike, and on others it mostly lasts."""
    if not trail.rules["is_table"][0]:
        return _GATES_MM[0]
    changes = np.diff(trail.sights["readings"][..., :2], axis=0)
    jump = np.nan_to_num(np.abs(changes[:-1])).max(axis=2)
    # What doubting a reading would have saved in forecasting the next.
    saved = np.nansum(np.abs(changes[1:]) - np.abs(changes[1:] + changes[:-1]), axis=2)
    return max(_GATES_MM, key=lambda gate: saved[jump > gate].sum())


class _Problem:
    """Parameters are in prior standard deviations from the prior: a row each, a column an axis."""

    def __init__(self, trail: Trail, classes: int, length_m: float) -> None:
        self.trail, self.classes = trail, classes
        self.count = len(_PRIORS) + len(_CLASS_SPREADS) * classes
        readings = trail.sights["readings"]
        self.effort_spread = np.maximum(np.nanstd(trail.efforts, axis=0), 1e-3)
        self._fixed = fixed = np.zeros((classes + 1, 2), PLANT)
        fixed["length_m"], fixed["neutral"] = length_m, np.nanmean(trail.efforts, axis=0)
        fixed["gate_mm"] = _gate_mm(trail)
        for side in range(2):
            chord = (readings[:, side, HEAD] - readings[:, side, TAIL]) / length_m
            has_tail = np.isfinite(chord).any()
            heading = chord if has_tail else readings[:, side, ANGLE]
            if np.isfinite(heading).any():
                fixed["usual_heading"][:, side] = np.nanmedian(heading)
            fixed["angle_offset"][:, side] = 5.0 if has_tail else 0.0

    def plants(self, parameters: Floats) -> Records:
        plants = self._fixed.copy()
        for (name, prior), line in zip(_PRIORS.items(), parameters, strict=False):
            shift = prior.spread * line
            plants[name] = prior.value * np.exp(shift) if prior.positive else prior.value + shift
        # Readings are rounded, and a filter that takes them as exact breaks down.
        for name, least in (("head_noise", 0.3), ("tail_noise", 0.3), ("angle_noise", 0.02)):
            plants[name] = np.hypot(plants[name], least)
        # Beyond these, a slow swing of the crew's own can pass for the machine's response.
        for name, most in (("lag_m", 4.0), ("straighten", 0.15)):
            plants[name] = most * np.tanh(plants[name] / most)
        by_class = parameters[len(_PRIORS) :].reshape(len(_CLASS_SPREADS), self.classes, 2)
        gain, turn, side, unrest = by_class * np.reshape(_CLASS_SPREADS, (-1, 1, 1))
        for name in ("bend", "kick"):
            plants[name] /= self.effort_spread
            plants[name][1:] *= np.exp(gain)
        plants["turn"][1:] += turn
        plants["side"][1:] += side
        for name in _UNREST:
            plants[name][1:] *= np.exp(unrest)
        return plants

    def residuals(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Each surprise and the log of its variance, a row an axis; zeros where there is none."""
        found = surprises(self.plants(parameters), self.trail).transpose(2, 1, 0, 3)
        surprise, variance = found.reshape(2, 2, -1)
        used = variance > 0
        return np.where(used, surprise, 0.0), np.log(np.where(used, variance, 1.0))

    @staticmethod
    def cost(parameters: Floats, surprise: Floats, log_variance: Floats) -> Floats:
        size = surprise**2 * np.exp(-log_variance) / _OUTLIER**2
        misfit = _OUTLIER**2 * (np.minimum(size, 1) + np.log(np.maximum(size, 1))) + log_variance
        cost: Floats = 0.5 * (misfit.sum(axis=1) + (parameters**2).sum(axis=0))
        return cost

    def solve(self, parameters: Floats, free: Floats, rounds: int) -> tuple[Floats, Floats]:
        """Fisher scoring, of both axes in the same runs. Gives the parameters and covariances."""
        covariance = np.zeros((2, self.count, self.count))
        for _ in range(rounds):
            surprise, log_variance = self.residuals(parameters)
            cost = self.cost(parameters, surprise, log_variance)
            slopes = np.empty((2, 2, self.count, surprise.shape[1]), np.float32)
            for place, nudge in enumerate(1e-5 * np.eye(self.count)):
                nudged = self.residuals(parameters + nudge[:, None])
                change = np.subtract(nudged, (surprise, log_variance)) / 1e-5
                # A reading that the nudge tips over the gate gives a jump, not a slope.
                slopes[:, :, place] = np.where(np.abs(change) < 1e4, change, 0.0)
            step = np.zeros_like(parameters)
            for side in range(2):
                scale = np.exp(-0.5 * log_variance[side])
                score = surprise[side] * scale
                weight = _OUTLIER / np.maximum(np.abs(score), _OUTLIER)
                score *= weight
                mean, spread = slopes[0, side] * (scale * weight), slopes[1, side].astype(float)
                gradient = mean @ score + 0.5 * spread @ (1 - score**2) + parameters[:, side]
                information = (mean @ mean.T + 0.5 * spread @ spread.T) * np.outer(
                    free[:, side], free[:, side]
                )
                covariance[side] = np.linalg.inv(information + np.eye(self.count))
                step[:, side] = -covariance[side] @ (gradient * free[:, side])
            step /= np.maximum(np.abs(step).max(axis=0), 1.0)
            best, start = cost, parameters
            for share in (1.6, 1.0, 0.5, 0.2, 0.05):
                tried = start + share * step
                tried_cost = self.cost(tried, *self.residuals(tried))
                parameters = np.where(tried_cost < best, tried, parameters)
                best = np.fmin(best, tried_cost)
            if (cost - best).max() < 0.3:
                break
        return parameters, covariance


def identify(trail: Trail, classes: int, length_m: float, rounds: int) -> Kinematics:
    problem = _Problem(trail, classes, length_m)
    free = np.ones((problem.count, 2))
    parameters, covariance = problem.solve(np.zeros_like(free), free, rounds)

    into_effect = np.array([_EFFECT_M * _PRIORS["bend"].spread, _PRIORS["kick"].spread])
    effect = into_effect @ parameters[:2]
    error = np.sqrt(covariance[:, :2, :2] @ into_effect @ into_effect)
    effects = [
        "identified" if score > _SHOWN else "reversed" if score < -_SHOWN else "unclear"
        for score in effect / error
    ]
    # Advice must not rest on a part of the effect that has the wrong sign or may be chance.
    identified = np.equal(effects, "identified")
    free[_BEND] = ~(identified & (parameters[_BEND] < 0))
    kick_score = parameters[_KICK] / np.sqrt(covariance[:, _KICK, _KICK])
    free[_KICK] = ~(identified & (kick_score < 2) & (free[_BEND] > 0))
    if not free.all():
        parameters = problem.solve(parameters * free, free, max(rounds // 4, 2))[0]
    parameters[:2] = np.where(identified, np.maximum(parameters[:2], 0), parameters[:2])

    plants = problem.plants(parameters)
    doubt = np.hypot(_LEAST_GAIN_DOUBT, error / np.maximum(np.abs(effect), error))
    plants["lag_doubt_m"] = _LAG_DOUBT_M
    plants["gain_doubt"] = np.minimum(doubt, 0.5)
    plants["gain_doubt"][0] = np.hypot(plants["gain_doubt"][0], _CLASS_SPREADS[0] / 2)
    return Kinematics(
        plants, effects, effect / problem.effort_spread, error / problem.effort_spread
    )
