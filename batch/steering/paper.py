"""The first paper's next-attitude networks and PPO policies, as written.

doi:10.3390/app131810026, sections 2.2, 4.2 and 4.3. An attitude is the head's two deviations, then
the two headings. All ground pooled is row 0, and stands in for a class with too few samples.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from stable_baselines3 import PPO
from torch import nn

from batch.networks import dense, export, train
from batch.steering.ppo import Batched, actor, with_networks
from batch.steering.trail import efforts_of
from storage.drives import Drive
from tunneling.arrays import Flags, Floats, Ints
from tunneling.channels import ATTITUDE
from tunneling.cleaning import learnable
from tunneling.errors import NotEnoughDataError
from tunneling.model import Model
from tunneling.networks import Network
from tunneling.site import Machine
from tunneling.steering.needs import controls
from tunneling.steering.rig import class_rows, plants_of
from tunneling.steering.sights import controls_of
from tunneling.ticks import Ticks

#: PPO steps for each class, as written.
PAPER_STEPS = 1_000_000
STEP_MS = 120_000
#: The paper's Table 3: epochs and batch size for each of the four networks.
_SCHEDULES = ((200, 2000), (200, 1000), (140, 2000), (140, 1000))
#: Plain SGD needs its updates, so on less data than the paper's the batches shrink, to give as many
#: an epoch as its mean class had, or as its rarest.
MEAN_BATCHES, _FEWEST_BATCHES = 20, 4
_LEAST_SAMPLES, _MOST_SAMPLES = 100, 6_000
_EPISODE_STEPS, _ARRIVED = 400, 0.01

_Made = TypeVar("_Made")


class Samples(NamedTuple):
    #: Attitude and the two efforts; the attitude a step later; the row of the class.
    inputs: Floats
    outputs: Floats
    rows: Ints

    def of_row(self, row: int) -> "Samples":
        """The latest samples of that row, or of all rows for row 0."""
        places = np.flatnonzero((self.rows == row) | (row == 0))[-_MOST_SAMPLES:]
        return self.take(places)

    def take(self, places: Ints) -> "Samples":
        return Samples(self.inputs[places], self.outputs[places], self.rows[places])


class AttitudeNetworks(NamedTuple):
    networks: list[Network]
    #: Min-max scaling, of the inputs and of the outputs alike.
    middle: Floats
    half_range: Floats

    def predict(self, inputs: Floats) -> Floats:
        scaled = np.hstack([network.predict(inputs) for network in self.networks])
        return self.middle[:4] + self.half_range[:4] * scaled


def attitudes(machine: Machine, ticks: Ticks, length_m: float) -> Floats:
    """A row a tick. Headings come from head and tail, else from angles, else they are zero."""
    head, tail, angle = np.array([ticks.now(name) for name in ATTITUDE]).reshape(3, 2, -1)
    if ATTITUDE[2] in machine.channels:
        angle = (head - tail) / length_m
    elif ATTITUDE[4] not in machine.channels:
        angle = np.zeros_like(head)
    return np.vstack([head, angle]).T


def inputs_of(machine: Machine, ticks: Ticks, now: Ints, later: Ints, length_m: float) -> Floats:
    """The attitude at ``now``, and the efforts that led to the one at ``later``."""
    efforts = efforts_of(machine, controls_of(machine, ticks))
    return np.hstack([attitudes(machine, ticks, length_m)[now], efforts[later]])


def on_straights(machine: Machine, ticks: Ticks) -> Flags:
    straight: Flags = ~np.any(machine.axis.curvature(ticks.chainage_m, machine.direction), axis=0)
    return straight


def samples_of(drive: Drive, rows: Ints, length_m: float) -> Samples:
    """Cleaned pairs on straights: a row and the next, or a tick a minute and 2 minutes later."""
    machine, ticks = drive.machine, drive.ticks
    channels = [name for name in (*ATTITUDE, *controls(machine)) if name in machine.channels]
    clean = learnable(ticks, channels) & on_straights(machine, ticks)
    now = np.arange(len(ticks) - 1)
    later = now + 1
    if machine.row_is == "sample":
        now = np.unique(ticks.time_ms // 60_000, return_index=True)[1]
        later = np.searchsorted(ticks.time_ms, ticks.time_ms[now] + STEP_MS).clip(0, len(ticks) - 1)
        same_push = (ticks.push[now] == ticks.push[later]) & (later > now)
        now, later = now[same_push], later[same_push]
    now, later = (each[clean[now] & clean[later]] for each in (now, later))
    inputs = inputs_of(machine, ticks, now, later, length_m)
    outputs = attitudes(machine, ticks, length_m)[later]
    known = np.isfinite(inputs).all(axis=1) & np.isfinite(outputs).all(axis=1)
    if known.sum() < _LEAST_SAMPLES:
        raise NotEnoughDataError(
            f"The paper's method needs {_LEAST_SAMPLES} steady samples on a straight, "
            f"and there are {known.sum()}."
        )
    ground = rows.take(drive.mapping.classes(ticks, machine.direction)[now], mode="clip")
    return Samples(inputs[known], outputs[known], ground[known])


def fit_networks(samples: Samples, batches: int, seed: int) -> AttitudeNetworks:
    low, high = samples.inputs.min(axis=0), samples.inputs.max(axis=0)
    middle, half_range = (low + high) / 2, np.maximum((high - low) / 2, 1e-6)
    # The paper holds a tenth back to watch the loss.
    kept = len(samples.inputs) * 9 // 10
    inputs = (samples.inputs[-kept:] - middle) / half_range
    outputs = (samples.outputs[-kept:] - middle[:4]) / half_range[:4]
    networks = []
    for which, (epochs, batch_size) in enumerate(_SCHEDULES):
        network = dense((6, 36, 72, 36, 12, 1), seed + which).append(nn.Tanh())
        train(
            network,
            inputs,
            outputs[:, [which]],
            loss=nn.functional.mse_loss,
            optimizer=torch.optim.SGD(network.parameters(), lr=0.004),
            epochs=epochs,
            batch_size=min(batch_size, kept // batches),
            seed=seed,
        )
        networks.append(export(network, middle, half_range))
    return AttitudeNetworks(networks, middle, half_range)


def by_row(samples: Samples, count: int, make: Callable[[Samples], _Made]) -> list[_Made]:
    """One for each row of plants. A rare class shares the pool's."""
    made = [make(samples.of_row(0))]
    for row in range(1, count):
        own = samples.of_row(row)
        made.append(make(own) if len(own.rows) >= _LEAST_SAMPLES else made[0])
    return made


def shuffled_r2(samples: Samples, seed: int) -> dict[int, dict[str, Floats]]:
    """The paper's Table 4: for each row, the R² of the four outputs after a shuffled 4:1 split.

    Neighbors in time fall on both sides of the split, so it says nothing of ground not yet bored.
    """
    random, table = np.random.default_rng(seed), {}
    for row in np.flatnonzero(np.bincount(samples.rows) >= _LEAST_SAMPLES):
        places = random.permutation(np.flatnonzero(samples.rows == row))
        test, learned = (samples.take(each) for each in np.split(places, [len(places) // 5]))
        made = {
            "paper": fit_networks(learned, MEAN_BATCHES, seed).predict(test.inputs),
            "no_change": test.inputs[:, :4],
        }
        table[int(row)] = {
            name: 1 - ((each - test.outputs) ** 2).mean(axis=0) / test.outputs.var(axis=0)
            for name, each in made.items()
        }
    return table


class PaperEnvironment(Batched):
    """The networks as the machine. The reward is minus the head's distance from the axis."""

    def __init__(self, networks: AttitudeNetworks, starts: Floats, count: int, seed: int) -> None:
        self._networks, self._starts, self._random = networks, starts, np.random.default_rng(seed)
        self.attitude = self._random.choice(starts, count)
        self._steps = np.zeros(count, np.int64)
        super().__init__(count, 4, 2)

    def reset(self) -> Floats:
        networks = self._networks
        scaled: Floats = (self.attitude - networks.middle[:4]) / networks.half_range[:4]
        return scaled

    def advance(self, actions: Floats) -> tuple[Floats, Flags]:
        networks = self._networks
        efforts = networks.middle[4:] + networks.half_range[4:] * actions
        self.attitude = networks.predict(np.hstack([self.attitude, efforts]))
        rewards = -np.hypot(*self.attitude[:, :2].T) / networks.half_range[:2].mean()
        self._steps += 1
        arrived = (np.abs(self.attitude) < _ARRIVED * networks.half_range[:4]).all(axis=1)
        ended: Flags = arrived | (self._steps == _EPISODE_STEPS)
        self.attitude[ended] = self._random.choice(self._starts, ended.sum())
        self._steps[ended] = 0
        return rewards, ended


class PaperPolicy(NamedTuple):
    #: From an attitude to the two efforts.
    network: Network
    #: The paper's own score: the mean deviation inside its networks, and the crew's in the log.
    own_deviation_mm: float
    manual_deviation_mm: float


def fit_policy(samples: Samples, steps: int, seed: int) -> PaperPolicy:
    """The paper's Table 5. Short of its million steps, the 2,000 steps of an update are taken in
    40 environments instead of 8, which is twice as fast."""
    count, batches = (8, MEAN_BATCHES) if steps >= PAPER_STEPS else (40, _FEWEST_BATCHES)
    networks, starts = fit_networks(samples, batches, seed), samples.inputs[:, :4]
    # The paper's batch of 1,600 leaves one of 400, which Stable-Baselines3 warns of.
    warnings.filterwarnings("ignore", "You have specified a mini-batch size")
    ppo = PPO(
        "MlpPolicy",
        PaperEnvironment(networks, starts, count, seed),
        learning_rate=3e-4,
        n_steps=2000 // count,
        batch_size=1600,
        n_epochs=8,
        gamma=0.95,
        gae_lambda=0.95,
        clip_range=0.2,
        vf_coef=0.5,
        max_grad_norm=0.5,
        policy_kwargs={"net_arch": [64, 64, 64], "activation_fn": nn.ReLU},
        seed=seed,
        device="cpu",
    ).learn(steps)
    middle, half_range = networks.middle, networks.half_range
    network = export(
        [*actor(ppo), *_to_efforts(middle[4:], half_range[4:])], middle[:4], half_range[:4]
    )

    attitude, total = np.random.default_rng(seed).choice(starts, 200), 0.0
    for _ in range(_EPISODE_STEPS):
        attitude = networks.predict(np.hstack([attitude, network.predict(attitude)]))
        total += np.hypot(*attitude[:, :2].T).mean()
    return PaperPolicy(network, total / _EPISODE_STEPS, np.hypot(*starts[:, :2].T).mean())


def train_paper(drive: Drive, model: Model, steps: int, seed: int) -> Model:
    """The paper's policies, to steer through this model's estimator and guard."""
    plants = plants_of(model)
    samples = samples_of(drive, class_rows(model.settings["classes"]), plants["length_m"][0, 0])
    policies = by_row(samples, len(plants), lambda own: fit_policy(own, steps, seed))
    model = with_networks(model, "paper", [policy.network for policy in policies])
    own, manual = np.mean([policy[1:] for policy in policies[1:] or policies], axis=0)
    scores = {"deviation_mm": float(own), "manual_deviation_mm": float(manual)}
    return replace(model, settings={**model.settings, "own_setting": scores})


def _to_efforts(middle: Floats, half_range: Floats) -> list[nn.Module]:
    """Clipping to ±1, which is ``relu(x + 1) - relu(x - 1) - 1``, and undoing the scaling."""
    shift, scale = nn.Linear(2, 4), nn.Linear(4, 2)
    for layer, weight, bias in (
        (shift, np.vstack([np.eye(2)] * 2), [1, 1, -1, -1]),
        (scale, np.hstack([np.diag(half_range), -np.diag(half_range)]), middle - half_range),
    ):
        layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return [shift, nn.ReLU(), scale]
