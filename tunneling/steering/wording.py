"""Steering advice in an operator's words."""

from functools import lru_cache

from tunneling.steering.records import WARNING_M, Alarm, Reason

NO_MODEL = (
    "No steering model yet. It needs about 60 m of boring with guidance and the steering controls "
    "logged; then run `borewise train`."
)
OTHER_MACHINE = (
    "The steering model was trained for other controls or another kind of row than the site file "
    "now names. Run `borewise train`."
)
REASONS = {
    Reason.STOPPED: "The machine is stopped or regripping.",
    Reason.STALE: "Guidance is stale: no recent reading of the head's deviation.",
    Reason.FROZEN: "Guidance is stale: its readings have not changed while the machine advanced.",
    Reason.JUMPED: "Guidance has jumped. Waiting to see whether it is a spike or a correction.",
    Reason.FAR_OFF: "The deviation is beyond what the model knows. Ask the surveyor for a course.",
    Reason.NO_CONTROLS: "A steering control has no reading.",
    Reason.ODD_CONTROLS: "The steering controls are outside their range or what the model knows.",
}
AXES = ("horizontal", "vertical")
_WAYS = (("left", "right"), ("down", "up"))
_SIDES = (("left", "right"), ("lower", "upper"))
_CYLINDERS = ("gripper difference", "torque cylinders")
_GROUPS = (("left", "right"), ("bottom", "top"))
_DOUBTS = {
    "unclear": "the log does not show clearly how the {} control turns the machine",
    "reversed": "in the log the {} control turns the machine the wrong way, so check its sign",
}


def direction_only(effects: list[str]) -> str | None:
    """Why there are no setpoints, or None where there are."""
    doubts = [
        _DOUBTS[effect].format(axis)
        for axis, effect in zip(AXES, effects, strict=True)
        if effect in _DOUBTS
    ]
    return f"Direction only: {'; '.join(doubts)}." if doubts else None


@lru_cache(maxsize=8192)
def instruction(kind: str | None, right: float, up: float) -> str:
    """For a change of efforts on that kind of machine. Without a kind, the direction alone."""
    parts = []
    for side, change in enumerate((right, up)):
        if not change:
            continue
        way = f"Steer {_WAYS[side][change > 0]}"
        if kind == "gripper":
            way += f": {_CYLINDERS[side]} {change:+.0f} mm"
        elif kind == "shield":
            first, second = _GROUPS[side]
            way += f": {first} groups {change:+.0f} bar, {second} groups {-change:+.0f} bar"
        parts.append(f"{way}.")
    return " ".join(parts) or "Hold the steering as it is."


def alarm_text(level: int, side: int, positive: bool, position: float, tolerance: float) -> str:
    limit = f"the {_SIDES[side][positive]} tolerance of {tolerance:g} mm"
    now = f"The {AXES[side]} deviation is {position:+.0f} mm"
    if level == Alarm.CROSSED:
        return f"{now}, beyond {limit}."
    soon = f"within {WARNING_M:g} m"
    return f"{now}. With the steering as it is, the head will cross {limit} {soon}."
