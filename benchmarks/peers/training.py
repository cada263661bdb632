"""Trains the peers' models, to the size of those that Borewise serves."""

import itertools
from pathlib import Path

import gymnasium
import joblib
import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingRegressor
from stable_baselines3 import PPO
from torch import nn

from benchmarks.peers.advice import LOADS, POLICY_INPUTS, History
from benchmarks.peers.cutting import Array, BlockCutter, Ticks
from benchmarks.peers.tags import CHANNELS, TIME


class _Spaces(gymnasium.Env[Array, Array]):
    observation_space = gymnasium.spaces.Box(-10, 10, (POLICY_INPUTS,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))


def train(log: pd.DataFrame, sizes: dict[str, dict[str, list[int]]], out: Path, seed: int) -> None:
    """Trees are fitted, since their cost depends on their shape. A network's does not."""
    time_ms = log[TIME].to_numpy()
    ticks = BlockCutter().feed(time_ms, log[CHANNELS].to_numpy())[0]
    ticks = Ticks(*(part[ticks.boring] for part in ticks))
    response, panel = History().features(ticks)
    if "trees.roots" in sizes["gec"]:
        (count,) = sizes["gec"]["trees.roots"]
        ground = ExtraTreesClassifier(
            count, min_samples_leaf=10, max_leaf_nodes=256, random_state=seed
        )
        # Borewise's forest learns from a row every 0.2 m, which is about every 30th tick.
        ground.fit(response[::30], log["gec"].to_numpy()[time_ms.searchsorted(ticks.time_ms)][::30])
    else:
        widths = [response.shape[1], *sizes["gec"]["network.layers"]]
        layers = [(nn.Linear(*pair), nn.ReLU()) for pair in itertools.pairwise(widths)]
        ground = torch.nn.Sequential(*[each for pair in layers for each in pair][:-1]).eval()

    def boost(name: str, target: Array) -> HistGradientBoostingRegressor:
        (count,) = sizes["intervals"][f"{name}.roots"]
        return HistGradientBoostingRegressor(
            max_iter=count,
            max_depth=5,
            min_samples_leaf=40,
            early_stopping=False,
            random_state=seed,
        ).fit(panel, target)

    loads = {}
    for load, column in LOADS.items():
        center = boost(f"{load}.correction", ticks.latest[:, column])
        errors = np.abs(ticks.latest[:, column] - center.predict(panel))
        loads[load] = center, boost(f"{load}.spread", errors)
    joblib.dump((ground, loads), out / "models.joblib")
    policy = PPO("MlpPolicy", _Spaces(), policy_kwargs={"net_arch": [32, 32]}, seed=seed)
    policy.save(out / "policy.zip")
