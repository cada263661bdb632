import dataclasses

import pytest

from batch.intervals.training import fit
from storage.drives import drive_of_rows
from storage.simulated_logs import simulated_rows
from tunneling.simulator.scenario import Scenario

SHIELD = Scenario(kind="shield", period_s=10, boring_share=0.8, run_m=8)


@pytest.fixture(scope="session")
def shield_rows():
    return simulated_rows(SHIELD, 6000)


@pytest.fixture(scope="session")
def shield(shield_rows):
    """A simulated shield's boring ticks."""
    drive = drive_of_rows(SHIELD.machine(), [shield_rows])
    return dataclasses.replace(drive, ticks=drive.ticks.take(drive.ticks.boring))


@pytest.fixture(scope="session")
def load_model(shield):
    return fit(dataclasses.replace(shield, ticks=shield.ticks.take(slice(2500))), 0, False)
