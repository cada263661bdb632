"""Tuning PID and MPC by search in the learned environment."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from batch.steering.environment import Outcome
from tunneling.model import Model

Trial = Callable[[Model], Outcome]

#: Where the searches start; see ``tunneling.steering.feedback.pid`` and ``mpc``.
STARTS = {"pid": (0.1, 0.55, 0.0005, 0.3), "mpc": (2.0, 4.0, 0.15, 0.5)}


def with_method(model: Model, method: str, tuning: Sequence[float] = (0.0,) * 4) -> Model:
    settings = {**model.settings, "method": method, "tuning": [float(each) for each in tuning]}
    return replace(model, settings=settings)


def tune(model: Model, method: str, cost: Callable[[Model], float], tries: int) -> Model:
    """Nelder-Mead on the logs of the method's four numbers."""
    start = np.log(STARTS[method])
    found = minimize(
        lambda logs: cost(with_method(model, method, np.exp(logs))),
        start,
        method="Nelder-Mead",
        options={
            "maxfev": tries,
            "initial_simplex": [start, *(start + 0.7 * np.eye(4))],
            "fatol": 0.003,
            "xatol": 0.1,
        },
    )
    return with_method(model, method, np.exp(found.x))
