"""Which channels the load intervals need."""

from tunneling.site import Machine

#: The loads that get a band, by the name that messages and scores use.
LOADS = {"torque": "torque_knm", "thrust": "thrust_kn"}
#: The fewest boring ticks to learn from.
LEAST_TICKS = 75


def loads_of(machine: Machine) -> list[str]:
    return [load for load, channel in LOADS.items() if channel in machine.channels]


def panel_channels(machine: Machine) -> tuple[str, ...]:
    """The operator's settings that the machine logs: the paper's seven, on its shield."""
    panel = ("speed_mm_min", "rpm", "screw_rpm", *machine.groups)
    return tuple(name for name in panel if name in machine.channel_names)


def lacking(machine: Machine) -> str | None:
    """Why this machine can have no load intervals, if it cannot. One load is enough."""
    if not loads_of(machine):
        return "Load intervals need a torque_knm or thrust_kn channel in the site file."
    return None
