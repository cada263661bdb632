"""The channels that Borewise understands, with their units and plausible ranges.

Looking in the direction of the drive, horizontal is positive to the right and vertical is positive
upward. Deviations and headings are measured from the design axis.
"""

from typing import NamedTuple


class Channel(NamedTuple):
    unit: str
    low: float
    high: float


MOST_GROUPS = 16
#: Thrust-group pressures of a shield, in the order of ``Machine.group_angles_deg``.
GROUPS = tuple(f"group_{number}_bar" for number in range(1, MOST_GROUPS + 1))
#: A row with none of these is a guidance reading, not a sensor row.
DRIVE = ("thrust_kn", "torque_knm", "speed_mm_min", "rpm")
ATTITUDE = (
    "head_horizontal_mm",
    "head_vertical_mm",
    "tail_horizontal_mm",
    "tail_vertical_mm",
    "heading_horizontal_mm_m",
    "heading_vertical_mm_m",
)
#: A gripper TBM's steering. A larger value turns the head to the right, and upward.
GRIPPER_CONTROLS = ("gripper_difference_mm", "torque_cylinder_mm")

CHANNELS: dict[str, Channel] = {
    "thrust_kn": Channel("kN", 0, 400_000),
    "torque_knm": Channel("kN·m", 0, 100_000),
    "speed_mm_min": Channel("mm/min", 0, 500),
    "rpm": Channel("rpm", 0, 30),
    "penetration_mm_rev": Channel("mm/rev", 0, 500),
    "screw_rpm": Channel("rpm", 0, 60),
    "stroke_mm": Channel("mm", -100, 5_000),
    "advance_mm": Channel("mm", 0, 10_000),  # Tables only: how far that cycle or ring went.
    "chainage_m": Channel("m", -1e7, 1e7),
    "ring": Channel("", -1_000, 1e6),
    **dict.fromkeys(ATTITUDE[:4], Channel("mm", -2_000, 2_000)),
    **dict.fromkeys(ATTITUDE[4:], Channel("mm/m", -200, 200)),
    **dict.fromkeys(GRIPPER_CONTROLS, Channel("mm", -1_000, 1_000)),
    **dict.fromkeys(GROUPS, Channel("bar", -10, 700)),
}

#: Logs sign these by the direction of rotation.
UNSIGNED = ("torque_knm", "rpm", "screw_rpm")

_SOURCE = " (source)"
_RESERVED = frozenset({*CHANNELS, "id", "machine", "time"})


def source_name(tag: str) -> str:
    """The name under which a source's column is kept beside the channels."""
    return tag + _SOURCE if tag.casefold() in _RESERVED else tag


def source_tag(name: str) -> str:
    """The reverse of ``source_name``."""
    tag = name.removesuffix(_SOURCE)
    return tag if tag.casefold() in _RESERVED else name
