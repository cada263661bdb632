"""A steering model and a site's settings, as the arrays that the kernels read."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tunneling.arrays import Floats, Ints
from tunneling.model import Model
from tunneling.site import Machine
from tunneling.steering.needs import controls
from tunneling.steering.records import CONTROL, LIMITS, MOST_STEPS, PLANT, RULES, Method, Records

#: Advice may go this many times as far from the middle as the crew's efforts have gone: where the
#: site file gives the actuators' range, and where it does not.
_REACH_IN_RANGE, _REACH = 4.0, 1.25
NO_PREVIEWS = np.empty((0, 2, MOST_STEPS))


class Rig(NamedTuple):
    #: A row for all ground pooled, then one a class; a column an axis.
    plants: Records
    limits: Records
    controls: Records
    #: One record.
    rules: Records
    residual: Floats
    followed_band: Floats
    #: A network for each row of ``plants``, all of one shape.
    weights: Floats
    layers: Ints


@lru_cache(maxsize=64)
def mixing(kind: str, angles_deg: tuple[float, ...]) -> tuple[Floats, Floats]:
    """From controls to the efforts right and up, and from a change of those to the controls.

    A shield turns away from its higher pressures. A change of effort leaves their sum as it is.
    """
    if kind == "gripper":
        return np.eye(2), np.eye(2)
    angles = np.radians(angles_deg)
    arms = -np.column_stack([np.sin(angles), np.cos(angles)])
    arms -= arms.mean(axis=0)
    return np.linalg.pinv(arms).T.round(12), arms.round(12)


def plants_of(model: Model) -> Records:
    return model.arrays["plants"].view(PLANT)[..., 0]


def rig_of(machine: Machine, model: Model) -> Rig:
    site, settings, arrays = machine.steering, model.settings, model.arrays
    plants = plants_of(model)
    step_m = settings["step_m"]
    is_gripper = machine.kind == "gripper"
    move = step_m * (site.cylinder_rate_mm_m if is_gripper else site.group_rate_bar_m)
    ranges = [site.group_range_bar] * len(machine.groups)
    if is_gripper:
        ranges = [site.gripper_difference_range_mm, site.torque_cylinder_range_mm]

    each = np.zeros(len(controls(machine)), CONTROL)
    unset = (-np.inf, np.inf) if is_gripper else (0.0, _REACH * settings["highest_control"])
    each["low"], each["high"] = np.transpose([given or unset for given in ranges])
    each["move"] = move
    each["to_effort"], each["from_effort"] = mixing(machine.kind, machine.group_angles_deg)

    limits = np.zeros(2, LIMITS)
    low, high = arrays["efforts_used"]
    reach = np.where([given is None for given in ranges[:2]], _REACH, _REACH_IN_RANGE)
    limits["low"] = (low + high - reach * (high - low)) / 2
    limits["high"] = (low + high + reach * (high - low)) / 2
    if is_gripper:
        for end in ("low", "high"):
            limits[end] = np.clip(limits[end], each["low"], each["high"])
    limits["move"] = move
    limits["near"] = np.clip(0.03 * (high - low), 1.0, max(move / 3, 1.0))
    limits["curvature"] = 1000 / site.min_radius_m
    limits["heading"] = site.max_head_to_tail_offset_mm / plants["length_m"][0]
    limits["tolerance"] = site.tolerance_horizontal_mm, site.tolerance_vertical_mm
    limits["known_mm"] = np.maximum(4 * limits["tolerance"], 1.5 * settings["largest_mm"])
    limits["identified"] = [effect == "identified" for effect in settings["effects"]]

    is_table = machine.row_is != "sample"
    frozen_m = max(site.frozen_guidance_m, 3 * step_m)
    rules = (Method[settings["method"].upper()], step_m, is_table)
    return Rig(
        plants,
        limits,
        each,
        np.array([(*rules, site.stale_guidance_s, frozen_m, settings["tuning"])], RULES),
        arrays["residual"],
        arrays["followed_band"],
        arrays["weights"],
        arrays["layers"],
    )


def class_rows(classes: list[int]) -> Ints:
    """For each class code, its row of the model's tables. Take with ``mode="clip"``."""
    rows = np.zeros(max(classes, default=0) + 2, np.int64)
    rows[classes] = np.arange(1, len(classes) + 1)
    return rows


def previews(machine: Machine, chainage_m: Floats, step_m: float) -> Floats:
    """The design curvature over each step ahead of each chainage: chainages × axes × steps."""
    offsets_m = machine.direction * step_m * (np.arange(MOST_STEPS) + 0.5)
    places = (chainage_m[:, None] + offsets_m).ravel()
    ahead = np.empty((len(chainage_m), 2, MOST_STEPS))
    for side, curvature in enumerate(machine.axis.curvature(places, machine.direction)):
        ahead[:, side] = 1000 * curvature.reshape(-1, MOST_STEPS)
    return ahead
