"""PPO policies, one a class of ground, trained over the plausible machines of that class.

One network steers either axis, so each machine is two environments. Hundreds of them step in one
kernel call, and updates take large batches, which is where the time of ordinary PPO goes.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

from batch.networks import export
from batch.steering.environment import Environment
from batch.steering.tuning import with_method
from tunneling.arrays import Flags, Floats, kernel
from tunneling.model import Model
from tunneling.networks import Network
from tunneling.site import Machine
from tunneling.steering.feedback import PPO_INPUTS, PPO_MOVE, ppo_inputs
from tunneling.steering.guard import guard
from tunneling.steering.kinematics import motion_of, turning
from tunneling.steering.records import STATES, Records
from tunneling.steering.tracking import track

#: The mean length of an episode, and the distance over which rewards fade.
_EPISODE_M, _HORIZON_M = 100.0, 20.0
#: Beyond this the cost of deviation flattens, or the start would drown the fine work on the axis.
_FLAT_MM = 10.0
#: Short rollouts: the policy gains more from many updates than from a long look at each machine.
_MACHINES, _ROLLOUT = 128, 8
_FIRST_RATE, _LAST_RATE = 6e-3, 3e-4


class Batched(VecEnv):
    """What Stable-Baselines3 asks of environments that all live in one object."""

    def __init__(self, count: int, inputs: int, actions: int) -> None:
        self._actions: Floats = np.zeros((count, actions))
        self._infos: list[dict[str, Any]] = [{} for _ in range(count)]
        super().__init__(count, Box(-np.inf, np.inf, (inputs,)), Box(-1.0, 1.0, (actions,)))

    def advance(self, actions: Floats) -> tuple[Floats, Flags]:
        """Rewards, and which episodes ended and have been started again."""
        raise NotImplementedError

    def step_async(self, actions: Floats) -> None:
        self._actions = actions.astype(np.float64)

    def step_wait(self) -> Any:
        rewards, ended = self.advance(self._actions)
        return self.reset(), rewards, ended, self._infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError

    def env_method(self, method_name: str, *arguments: Any, **options: Any) -> list[Any]:
        raise NotImplementedError

    def close(self) -> None:
        pass


class Axes(Batched):
    """The learned environment, seen through the estimator and steered through the guard."""

    def __init__(self, world: Environment, seed: int) -> None:
        self._world, self._random = world, np.random.default_rng(seed)
        self._inputs = np.empty((len(world.rows), 2, PPO_INPUTS))
        super().__init__(2 * len(world.rows), PPO_INPUTS, 1)
        self._observe()

    def reset(self) -> Any:
        """Episodes start themselves, so this only looks."""
        return self._inputs.reshape(-1, PPO_INPUTS).astype(np.float32)

    def advance(self, actions: Floats) -> tuple[Floats, Flags]:
        world, rig = self._world, self._world.pilot.rig
        efforts = actions.reshape(-1, 2).copy()
        _act(rig.plants, rig.limits, world.step_m, world.pilot.axes, world.sights, efforts)
        cost = world.step(efforts) + _FLAT_MM * np.arcsinh(np.abs(world.deviation_mm) / _FLAT_MM)
        ended = self._random.random(len(efforts)) < world.step_m / _EPISODE_M
        if ended.any():
            world.restart(ended)
        self._observe()
        return -cost.ravel() * world.step_m / (_HORIZON_M * _FLAT_MM), ended.repeat(2)

    def _observe(self) -> None:
        world, pilot = self._world, self._world.pilot
        memory = (pilot.machines, pilot.axes, world.sights, world.efforts, world.previews)
        _observe(pilot.rig.plants, pilot.rig.rules, *memory, self._inputs)


@kernel
def _observe(
    plants: Records,
    rules: Records,
    machines: Records,
    axes: Records,
    sights: Records,
    efforts: Floats,
    previews: Floats,
    inputs: Floats,
) -> None:
    room, step_m = np.empty((2, 3, STATES)), rules[0].step_m
    for each in range(len(machines)):
        sight, both = sights[each], plants[int(sights[each].ground)]
        track(both, rules[0], machines[each], axes[each], sight, efforts[each], previews, room)
        for side in range(2):
            axis, preview = axes[each, side], previews[each, side]
            now = motion_of(axis)
            ppo_inputs(both[side], step_m, now, axis.effort, preview, 0, inputs[each, side])


@kernel
def _act(
    plants: Records, limits: Records, step_m: float, axes: Records, sights: Records, actions: Floats
) -> None:
    """Turn actions into guarded efforts, in place."""
    for each in range(len(axes)):
        for side in range(2):
            plant, axis = plants[int(sights[each].ground), side], axes[each, side]
            now = motion_of(axis)
            wanted = axis.effort + actions[each, side] * PPO_MOVE / turning(plant, now, step_m)[1]
            actions[each, side] = guard(
                plant, limits[side], now, axis.effort, wanted, axis.preview[0], step_m
            )


def environments(machine: Machine, model: Model, seed: int, row: int | None = None) -> Axes:
    return Axes(Environment(machine, model, _MACHINES, seed, row), seed)


def discount(model: Model) -> float:
    return float(np.exp(-model.settings["step_m"] / _HORIZON_M))


def learner(machine: Machine, model: Model, seed: int) -> PPO:
    return PPO(
        "MlpPolicy",
        environments(machine, model, seed),
        n_steps=_ROLLOUT,
        batch_size=1024,
        n_epochs=4,
        learning_rate=_FIRST_RATE,
        gamma=discount(model),
        gae_lambda=0.9,
        policy_kwargs={"net_arch": [32, 32], "activation_fn": torch.nn.ReLU, "log_std_init": -0.4},
        seed=seed,
        device="cpu",
    )


def actor(ppo: PPO) -> list[torch.nn.Module]:
    return [*ppo.policy.mlp_extractor.policy_net, ppo.policy.action_net]


def with_networks(model: Model, method: str, networks: list[Network]) -> Model:
    """The model with a network for each of its rows of plants."""
    weights = np.array([each.weights for each in networks])
    arrays = {**model.arrays, "weights": weights, "layers": networks[0].layers}
    return replace(with_method(model, method), arrays=arrays)


def train_ppo(machine: Machine, model: Model, steps: int, seed: int) -> Model:
    """One policy for all ground, which each class then refines with an eighth as many steps."""
    ppo = learner(machine, model, seed)
    ppo.lr_schedule = lambda left: _LAST_RATE + (_FIRST_RATE - _LAST_RATE) * left
    ppo.learn(steps)
    networks = [export(actor(ppo))]
    pooled = {name: value.clone() for name, value in ppo.policy.state_dict().items()}
    ppo.lr_schedule = lambda left: _LAST_RATE
    for row in range(1, len(model.arrays["plants"])):
        ppo.policy.load_state_dict(pooled)
        ppo.set_env(environments(machine, model, seed + row, row))
        networks.append(export(actor(ppo.learn(steps // 8))))
    return with_networks(model, "ppo", networks)
