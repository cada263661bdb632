"""A site and its machines, as the site file describes them."""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct

from tunneling.alignment.axis import Axis
from tunneling.channels import CHANNELS, GROUPS, source_name
from tunneling.cycles.settings import CycleSettings, Positive
from tunneling.errors import BorewiseError
from tunneling.gec.settings import GroundSettings
from tunneling.intervals.settings import LoadSettings
from tunneling.steering.settings import SteeringSettings

DateOrder = Literal["dmy", "mdy", "ymd"]


class Source(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where a channel comes from."""

    #: One column, or several whose mean is taken.
    column: str | Annotated[tuple[str, ...], Meta(min_length=1)]
    #: A column to subtract.
    minus: str | None = None
    #: The column's unit, where it is not the channel's own.
    unit: str | None = None
    sign: Literal[1, -1] = 1

    @property
    def weights(self) -> dict[str, float]:
        """The channel is the sum of these columns, each times its weight and the unit's factor."""
        columns = (self.column,) if isinstance(self.column, str) else self.column
        weights = dict.fromkeys(columns, self.sign / len(set(columns)))
        return weights if self.minus is None else {**weights, self.minus: -self.sign}


class TimeSource(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    column: str
    #: Where the date stands in a column of its own.
    date_column: str | None = None
    #: For dates such as 01/02/2024, where the log itself does not settle it.
    date_order: DateOrder | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,) if self.date_column is None else (self.column, self.date_column)


class FileSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """For text files that can be read in more than one way."""

    encoding: str | None = None
    decimal: Literal[".", ","] | None = None


class Machine(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    kind: Literal["gripper", "shield"]
    #: What one row of its logs is: a sample in time, or the summary of a cycle or ring.
    row_is: Literal["sample", "cycle", "ring"] = "sample"
    time: TimeSource | None = None
    time_zone: str = "UTC"
    files: FileSettings = FileSettings()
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

    @property
    def columns(self) -> tuple[str, ...]:
        """The source's columns that its channels are made of."""
        return tuple(dict.fromkeys(c for source in self.channels.values() for c in source.weights))

    @property
    def channel_names(self) -> tuple[str, ...]:
        """The mapped channels, and the one of speed and penetration that follows from the other."""
        pair = [
            name for name in ("speed_mm_min", "penetration_mm_rev") if name not in self.channels
        ]
        return (*self.channels, *(pair if len(pair) == 1 and "rpm" in self.channels else ()))


def unmapped(machine: Machine, names: Iterable[str]) -> tuple[str, ...]:
    """Those of ``Rows.names`` that are neither channels nor the sources of one."""
    used = {*CHANNELS, *map(source_name, machine.columns)}
    return tuple(name for name in names if name not in used)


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
