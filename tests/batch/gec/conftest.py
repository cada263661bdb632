from dataclasses import replace

import msgspec
import numpy as np
import pytest

from batch.gec.lesson import lesson_of
from batch.gec.rivals import RIVALS
from batch.gec.training import fit_rivals
from storage.drives import Drive
from tunneling.gec.settings import GroundSettings
from tunneling.mapping import Basis, Entry, Mapping
from tunneling.site import Machine, Source
from tunneling.ticks import Phase, Ticks

MACHINE = Machine(
    name="east",
    kind="gripper",
    channels={name: Source(column=name) for name in ("thrust_kn", "torque_knm")},
    ground=GroundSettings(mapping_lag_m=6),
)
STEP_M, RUN_M = 0.1, 12
RUNS = (2, 3, 4, 3, 2, 4, 3, 2, 3, 4, 2, 3)


def make_drive(runs=RUNS, basis=Basis.CHAINAGE, direction=1, noise=0.04):
    """Runs of 12 m in which thrust and torque fall with the class. A ring is 1.5 m."""
    random = np.random.default_rng(0)
    count = round(len(runs) * RUN_M / STEP_M)
    tick = np.arange(count)
    gec = np.repeat(runs, count // len(runs))
    loads = np.outer([3_000.0, 400.0], 7 - gec) * (1 + noise * random.normal(size=(2, count)))
    means = np.vstack([loads, random.normal([[50.0], [6.0], [9.0]], 0.3, (3, count))])
    distance_m = (tick + 0.5) * STEP_M
    ticks = Ticks(
        key=tick,
        time_ms=(tick + 1) * 60_000,
        distance_m=distance_m,
        chainage_m=1_000 + direction * distance_m,
        ring=tick // 15 + 1.0,
        phase=np.where(tick % 15 == 0, Phase.START_UP, Phase.STEADY).astype(np.int64),
        push=tick // 15,
        guidance_age_s=np.full(count, np.inf),
        names=("thrust_kn", "torque_knm", "speed_mm_min", "rpm", "Oil temperature"),
        latest=means,
        means=means,
    )
    edges = {
        Basis.CHAINAGE: 1_000 + direction * RUN_M * np.arange(len(runs) + 1),
        Basis.RING: 8 * np.arange(len(runs) + 1),
        Basis.TIME: 120 * 60_000 * np.arange(len(runs) + 1),
    }[basis]
    entries = [Entry(basis, *sorted(edges[at : at + 2]), gec) for at, gec in enumerate(runs)]
    return Drive(msgspec.structs.replace(MACHINE, direction=direction), ticks, Mapping.of(entries))


@pytest.fixture(scope="session")
def drive_of():
    return make_drive


@pytest.fixture(scope="session")
def scaled():
    def scaled(drive, factor, ticks=slice(None), lines=slice(2)):
        means = drive.ticks.means.copy()
        means[lines, ticks] *= factor
        return replace(drive, ticks=replace(drive.ticks, means=means, latest=means))

    return scaled


@pytest.fixture(scope="session")
def models():
    """Each rival, trained on classes II to IV."""
    fitted = fit_rivals(lesson_of(make_drive()), RIVALS, seed=0, quick=True)
    return {name: model.to_model(0.0) for name, model in fitted.items()}
