from functools import cache

import pytest

from batch.steering.training import fit
from storage.simulated_logs import simulated_drive
from tunneling.simulator.scenario import Scenario


@cache
def _learned(kind):
    drive = simulated_drive(Scenario(kind, seed=40, period_s=10, boring_share=0.8, run_m=15), 400)
    return drive, fit(drive, seed=0, quick=True)


@pytest.fixture(params=["gripper", "shield"])
def learned(request):
    """A simulated manual drive, and the model learned from it."""
    return _learned(request.param)


@pytest.fixture
def gripper():
    return _learned("gripper")


@pytest.fixture
def shield():
    return _learned("shield")
