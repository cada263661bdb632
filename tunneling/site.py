"""A site and its machines, as the site file describes them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tunneling.alignment.axis import Axis
from tunneling.channels import GROUPS
from tunneling.cycles.settings import CycleSettings, Positive
from tunneling.errors import BorewiseError
from tunneling.gec.settings import GroundSettings
from tunneling.intervals.settings import LoadSettings
from tunneling.steering.settings import SteeringSettings


class Source(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where a channel comes from."""

    column: str
    #: The column's unit, where it is not the channel's own.
    unit: str | None = None
    sign: Literal[1, -1] = 1


class TimeSource(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    column: str
    #: Where the date stands in a column of its own.
    date_column: str | None = None


class Machine(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    kind: Literal["gripper", "shield"]
    #: What one row of its logs is: a sample in time, or the summary of a cycle or ring.
    row_is: Literal["sample", "cycle", "ring"] = "sample"
    time: TimeSource | None = None
    time_zone: str = "UTC"
    #: Keyed by the names in ``tunneling.channels.CHANNELS``.
    channels: dict[str, Source] = {}
    #: Where each thrust group sits, clockwise from the crown, looking in the drive's direction.
    group_angles_deg: tuple[float, ...] = ()
    diameter_m: Positive | None = None
    cutters: Annotated[int, Meta(gt=0)] | None = None
    #: 1 where chainage grows as the machine advances, -1 where it falls.
    direction: Literal[1, -1] = 1
    #: Without a chainage channel: the chainage at the start of ``first_ring``, or of the log.
    start_chainage_m: float = 0.0
    first_ring: int = 1
    ring_width_m: Positive | None = None
    #: Surveyed (ring, chainage at its start), in ring order.
    ring_chainages: tuple[tuple[int, float], ...] = ()
    axis: Axis = Axis()
    #: Machine time between two recommendations while boring.
    cadence_s: Positive = 10.0
    #: Serve another machine's models, such as those of the twin tunnel's.
    models_from: str | None = None
    cycles: CycleSettings = CycleSettings()
    ground: GroundSettings = GroundSettings()
    loads: LoadSettings = LoadSettings()
    steering: SteeringSettings = SteeringSettings()

    @property
    def groups(self) -> tuple[str, ...]:
        """The thrust-group channels, in the order of ``group_angles_deg``."""
        return GROUPS[: len(self.group_angles_deg)]


class Shift(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    #: Local time, as HH:MM. A shift lasts until the next one starts.
    start: str


class Site(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    machines: dict[str, Machine]
    time_zone: str = "UTC"
    topic_prefix: str = "borewise"
    shifts: tuple[Shift, ...] = (
        Shift(name="Day", start="07:00"),
        Shift(name="Night", start="19:00"),
    )
    #: Marks every page and report of a site whose data comes from the simulator.
    simulated: bool = False

    def machine(self, name: str | None = None) -> Machine:
        """The machine of that name, or the only one."""
        if name is None and len(self.machines) == 1:
            return next(iter(self.machines.values()))
        if name in self.machines:
            return self.machines[name]
        problem = "several machines" if name is None else f"no machine {name!r}"
        raise BorewiseError(
            f"The site has {problem}. Choose with --machine: {', '.join(self.machines)}."
        )
