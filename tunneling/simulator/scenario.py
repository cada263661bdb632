"""What to simulate, and the site that describes it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tunneling.alignment.axis import Axis
from tunneling.arrays import Floats
from tunneling.channels import MOST_GROUPS
from tunneling.errors import BorewiseError
from tunneling.gec.settings import GroundSettings
from tunneling.simulator.gripper import Gripper
from tunneling.simulator.ground import CLASSES
from tunneling.simulator.rig import Rig
from tunneling.simulator.route import FIRST_CHAINAGE_M, LENGTH_M, design_axis
from tunneling.simulator.shield import Shield
from tunneling.site import Machine, Site, Source, TimeSource

TIME_TAG = "time"


@dataclass(frozen=True)
class Scenario:
    kind: Literal["gripper", "shield"] = "gripper"
    #: The machine's name, where it is not its kind.
    name: str = ""
    seed: int = 0
    #: Between two rows. The drive itself is the same at every period.
    period_s: float = 1.0
    #: 2026-01-05 00:00 UTC.
    start_ms: int = 1_767_571_200_000
    boring_share: float = 0.3
    #: One class code for the whole drive.
    ground: int | None = None
    #: The mean length of a run of one class.
    run_m: float = 40.0
    #: How far behind the face the geologist's mapping stops.
    mapping_lag_m: float = 30.0
    curved: bool = True
    direction: Literal[1, -1] = 1
    #: A shield's thrust groups.
    groups: int = 4

    def __post_init__(self) -> None:
        for name, low, high in (
            ("seed", 0, 2**63),
            ("period_s", 1, 60),
            ("boring_share", 0.05, 0.85),
            ("run_m", 1, 10_000),
            ("mapping_lag_m", 0, 10_000),
            ("groups", 4, MOST_GROUPS),
        ):
            if not low <= getattr(self, name) <= high:
                raise BorewiseError(f"The simulator's {name} must be from {low} to {high}.")
        if self.ground not in (None, *CLASSES):
            raise BorewiseError("The simulator's ground is a class from 2 to 5.")

    def rig(self) -> Rig:
        return Gripper() if self.kind == "gripper" else Shield(self.groups)

    def random(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, 1 if self.kind == "gripper" else 2])

    def chainage_m(self, distance_m: Floats) -> Floats:
        start_m = FIRST_CHAINAGE_M + (LENGTH_M if self.direction < 0 else 0)
        return start_m + self.direction * distance_m

    def machine(self) -> Machine:
        rig = self.rig()
        return Machine(
            name=self.name or self.kind,
            kind=self.kind,
            time=TimeSource(column=TIME_TAG),
            channels={channel: Source(column=tag) for channel, tag in rig.tags.items()},
            direction=self.direction,
            axis=design_axis(self.seed) if self.curved else Axis(),
            ground=GroundSettings(mapping_lag_m=self.mapping_lag_m),
            **rig.description,
        )


def site_of(scenarios: Iterable[Scenario]) -> Site:
    machines = [scenario.machine() for scenario in scenarios]
    return Site(
        name="Simulated site", machines={each.name: each for each in machines}, simulated=True
    )
