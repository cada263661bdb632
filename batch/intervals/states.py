"""Encoding a channel as the states of a Gaussian hidden Markov model (the paper's section 3.3)."""

import logging
from typing import Any

import numpy as np
from hmmlearn.hmm import GaussianHMM

from tunneling.arrays import Floats, Ints
from tunneling.intervals.states import States

STATES = 4
# Baum-Welch sees at most this many runs of this many values, spread over the drive.
_RUNS, _RUN_LENGTH = 40, 500

# It warns of falls in likelihood that are only rounding.
logging.getLogger("hmmlearn").setLevel(logging.ERROR)


class Encoder:
    """Fitted by Baum-Welch to values in drive order, none missing. States count up from 0."""

    def __init__(self, values: Floats, count: int = STATES) -> None:
        self._center, self._scale = float(values.mean()), float(values.std()) or 1.0
        runs = np.array_split(self._standard(values), max(len(values) // _RUN_LENGTH, 1))
        runs = [runs[at] for at in np.unique(np.linspace(0, len(runs) - 1, _RUNS).astype(int))]
        sample = np.concatenate(runs)
        # The priors keep a state alive that few values, or equal ones, fall in.
        self._hmm: Any = GaussianHMM(
            count,
            init_params="",
            params="tmc",
            n_iter=30,
            tol=1e-4 * len(sample),
            transmat_prior=1.01,
            means_weight=1e-3,
        )
        # Starting from quantiles, not from random centers, makes the fit repeat.
        self._hmm.startprob_ = np.full(count, 1 / count)
        self._hmm.transmat_ = 0.9 * np.eye(count) + 0.1 / count
        self._hmm.means_ = np.quantile(sample, (np.arange(count) + 0.5) / count)[:, None]
        self._hmm.covars_ = np.full((count, 1), 1 / count)
        self._hmm.fit(sample, [len(run) for run in runs])
        self._order = np.argsort(self._hmm.means_[:, 0])

    def encode(self, values: Floats) -> Ints:
        """The Viterbi path."""
        path: Ints = np.argsort(self._order)[self._hmm.predict(self._standard(values))]
        return path

    def log_likelihood(self, values: Floats) -> float:
        """The mean for one value, in standard units."""
        return float(self._hmm.score(self._standard(values))) / len(values)

    def states(self, values: Floats) -> States:
        """The model as arrays, with the range that these values have in each state."""
        order, path = self._order, self.encode(values)
        means = self._center + self._scale * self._hmm.means_[order, 0]
        lows, highs = np.transpose(
            [
                np.quantile(values[path == state] if state in path else mean, [0.05, 0.95])
                for state, mean in enumerate(means)
            ]
        ).copy()
        deviations = self._scale * np.sqrt(self._hmm.covars_[order, 0, 0])
        return States(self._hmm.transmat_[np.ix_(order, order)], means, deviations, lows, highs)

    def _standard(self, values: Floats) -> Floats:
        return ((values - self._center) / self._scale)[:, None]
