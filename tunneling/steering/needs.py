"""The channels that steering advice needs."""

from tunneling.channels import ATTITUDE, GRIPPER_CONTROLS
from tunneling.site import Machine


def controls(machine: Machine) -> tuple[str, ...]:
    """The channels that steer this machine, in the order of a message's ``setpoints``."""
    return GRIPPER_CONTROLS if machine.kind == "gripper" else machine.groups


def lacking(machine: Machine) -> str | None:
    """Why steering advice is off for this machine, or None."""
    needed = (*ATTITUDE[:2], *controls(machine))
    missing = [name for name in needed if name not in machine.channels]
    if machine.kind == "shield" and len(machine.groups) < 4:
        missing.append("4 or more thrust groups with group_angles_deg")
    if missing:
        return f"Steering advice is off: the site file lacks {', '.join(missing)}."
    return None
