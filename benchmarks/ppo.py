"""Time to the same closed-loop score: Borewise's PPO against stock Stable-Baselines3.

Both learn in the same learned environment, with the same inputs and reward. The stock learner has
8 ordinary Gymnasium environments and the library's defaults, apart from the discount and updates
every 2,048 steps in all, which makes it learn sooner. Scoring is off the clock.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from batch.networks import export
from batch.steering import ppo
from batch.steering.attitude import fit_attitude
from batch.steering.environment import Environment, close_loop
from batch.steering.tuning import tune
from storage.simulated_logs import simulated_drive
from tunneling.model import Model
from tunneling.simulator.scenario import Scenario
from tunneling.site import Machine

#: The score to reach is this many times the tuned PID's cost.
_GOAL = 1.25
_MOST_SECONDS = 25.0
#: Scoring takes longer than one of our updates, so ours is scored less often, to its own cost.
_OUR_STEPS, _STOCK_STEPS = 8_192, 2_048


class OneAxis(gymnasium.Env[Any, Any]):
    """One axis of one machine; the other axis's controls are held."""

    def __init__(self, machine: Machine, model: Model, seed: int) -> None:
        row = seed % len(model.arrays["plants"])
        self._both = ppo.Axes(Environment(machine, model, 1, seed, row), seed)
        self._side = seed % 2
        self.observation_space = self._both.observation_space
        self.action_space = self._both.action_space

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        return self._both.reset()[self._side], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = np.zeros((2, 1))
        actions[self._side] = action
        rewards, ended = self._both.advance(actions)
        return self.reset()[0], rewards[self._side], bool(ended[0]), False, {}


def _stock(machine: Machine, model: Model, seed: int) -> PPO:
    environments = DummyVecEnv([partial(OneAxis, machine, model, 8 * seed + n) for n in range(8)])
    gamma = ppo.discount(model)
    return PPO("MlpPolicy", environments, n_steps=256, gamma=gamma, seed=seed, device="cpu")


def _seconds(learner: PPO, steps: int, reached: Callable[[PPO], bool], most: float) -> float:
    """CPU seconds of learning until the goal is reached, or until time is up."""
    spent = 0.0
    while spent < most and not (spent and reached(learner)):
        began = time.process_time()
        learner.learn(steps, reset_num_timesteps=False)
        spent += time.process_time() - began
    return spent


def measure(small: bool = False) -> dict[str, float]:
    """Medians over three seeds. A stock learner that runs out of time counts as done then."""
    drive = simulated_drive(Scenario("gripper", period_s=10, boring_share=0.8), 300)
    machine, model = drive.machine, fit_attitude(drive, quick=True)
    loop = partial(close_loop, machine, count=30, meters=200.0, seed=1)
    goal = _GOAL * loop(tune(model, "pid", lambda each: loop(each).cost, 10 if small else 100)).cost

    def reached(learner: PPO) -> bool:
        networks = [export(ppo.actor(learner))] * len(model.arrays["plants"])
        return loop(ppo.with_networks(model, "ppo", networks)).cost <= goal

    ppo.learner(machine, model, 0).learn(1)  # Compiles the kernels and warms up torch.
    seeds, most = ((1,), 1.0) if small else ((1, 2, 3), _MOST_SECONDS)
    ours = [
        _seconds(ppo.learner(machine, model, seed), _OUR_STEPS, reached, most) for seed in seeds
    ]
    stock = [_seconds(_stock(machine, model, seed), _STOCK_STEPS, reached, most) for seed in seeds]
    return {
        "ppo_vs_stock": statistics.median(stock) / statistics.median(ours),
        "ppo_seconds": statistics.median(ours),
        "ppo_stock_seconds": statistics.median(stock),
        "ppo_goal_cost": goal,
        "ppo_runs_out_of_time": sum(each >= most for each in ours),
        "ppo_stock_runs_out_of_time": sum(each >= most for each in stock),
    }
