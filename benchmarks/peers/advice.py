"""Ground class, load bands and steering from stock scikit-learn, torch and SB3 models."""

from pathlib import Path
from typing import Any

import joblib
import numpy as np
import sklearn
import torch
from scipy.signal import lfilter
from stable_baselines3 import PPO
from threadpoolctl import threadpool_limits

from benchmarks.peers.cutting import Array, Ticks
from benchmarks.peers.tags import CHAINAGE, CONTROL, HEAD, HEADING, RESPONSE, THRUST, TORQUE

LOADS = {"torque": TORQUE, "thrust": THRUST}
POLICY_INPUTS = 8
#: Loads are known a minute late, and smoothed over these many ticks.
_DELAY_TICKS, _MEMORIES = 6, (2, 6, 30)
Columns = dict[str, Any]


class History:
    """One machine's features, carried from one block of ticks to the next."""

    def __init__(self) -> None:
        self._filters: list[Array] = []
        self._loads = np.zeros((_DELAY_TICKS, 2))

    def features(self, ticks: Ticks) -> tuple[Array, Array]:
        """For the ground and for the loads, from boring ticks."""
        loads = np.concatenate([self._loads, ticks.latest[:, [THRUST, TORQUE]]])
        self._loads = loads[-_DELAY_TICKS:]
        panel = np.hstack(
            [loads[:-_DELAY_TICKS], ticks.latest[:, 2:5], ticks.latest[:, CONTROL:][:, :2]]
        )
        self._filters = self._filters or [panel[:1] * (1 - 1 / each) for each in _MEMORIES]
        smoothed = []
        for place, memory in enumerate(_MEMORIES):
            means, self._filters[place] = lfilter(
                [1 / memory], [1, 1 / memory - 1], panel, axis=0, zi=self._filters[place]
            )
            smoothed.append(means)
        return ticks.means[:, RESPONSE], np.hstack([panel, *smoothed])


class Models:
    def __init__(self, folder: Path, row_by_row: bool = False) -> None:
        sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
        if row_by_row:  # Waking a pool of threads costs more than one row does.
            threadpool_limits(1)
            torch.set_num_threads(1)
        # Pickles that this run of the benchmarks has written itself.
        self._ground, self._loads = joblib.load(folder / "models.joblib")
        self._policy = PPO.load(folder / "policy.zip", device="cpu")

    def advise(self, history: History, ticks: Ticks) -> dict[str, Columns]:
        """Each topic's columns, a row a tick."""
        advice = {"policy": self._steer(ticks)} if len(ticks.time_ms) else {}
        if ticks.boring.any():
            boring = Ticks(*(part[ticks.boring] for part in ticks))
            ground, loads = history.features(boring)
            advice["gec"] = _place(boring) | self._classify(ground)
            advice["intervals"] = _place(boring) | self._bands(boring, loads)
        return advice

    def _classify(self, features: Array) -> Columns:
        if isinstance(self._ground, torch.nn.Module):
            with torch.inference_mode():
                chances = self._ground(torch.from_numpy(features).float()).softmax(1).numpy()
        else:
            chances = self._ground.predict_proba(features)
        columns = {f"probability_{place + 2}": each for place, each in enumerate(chances.T)}
        return columns | {"gec": chances.argmax(axis=1) + 2, "confidence": chances.max(axis=1)}

    def _bands(self, ticks: Ticks, features: Array) -> Columns:
        columns: Columns = {}
        for load, (center, spread) in self._loads.items():
            expected, half = center.predict(features), 2.06 * spread.predict(features)
            columns |= {load: ticks.latest[:, LOADS[load]], f"{load}_expected": expected}
            columns |= {f"{load}_low": expected - half, f"{load}_high": expected + half}
        return columns

    def _steer(self, ticks: Ticks) -> Columns:
        """Both axes in one call."""
        seen = np.zeros((len(ticks.time_ms), 2, POLICY_INPUTS), np.float32)
        for place, (first, scale) in enumerate(((HEAD, 50), (HEADING, 5), (CONTROL, 100))):
            seen[:, :, place] = ticks.means[:, first : first + 2] / scale
        actions = self._policy.predict(seen.reshape(-1, POLICY_INPUTS), deterministic=True)[0]
        changes, columns = 10 * actions.reshape(-1, 2), _place(ticks) | {"boring": ticks.boring}
        for place, side in enumerate(("horizontal", "vertical")):
            columns[f"{side}_mm"] = ticks.means[:, HEAD + place]
            columns[f"{side}_change"] = changes[:, place]
            columns[f"{side}_setpoint"] = ticks.latest[:, CONTROL + place] + changes[:, place]
        return columns


def _place(ticks: Ticks) -> Columns:
    return {"time": ticks.time_ms, "chainage_m": ticks.latest[:, CHAINAGE]}
