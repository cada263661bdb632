"""How far the machine has bored, and where that puts it on the chainage."""

from typing import Any

import numpy as np

from tunneling.arrays import Floats, kernel
from tunneling.channels import CHANNELS
from tunneling.site import Machine

#: Stands in for an unstated ring width, to order rings. The most common width in metro tunnels.
USUAL_RING_WIDTH_M = 1.5
_FASTEST_MM_S = CHANNELS["speed_mm_min"].high / 60
#: A stroke that falls by more than this was reset; less is spring-back or noise.
_RESET_MM = 50.0
#: A stroke that has not changed while the speed adds up to this much is frozen.
_FROZEN_MM = 100.0
#: A survey further than this from the reckoned chainage has to repeat before it is believed.
_SURVEY_JUMP_M = 0.5
_SURVEYS_TO_BELIEVE = 3

ODOMETER = np.dtype(
    [
        ("distance_m", "f8"),
        ("stroke_mm", "f8"),  # The last reading.
        ("credited_mm", "f8"),  # The stroke up to which advance has been counted.
        ("owed_mm", "f8"),  # Speed over time since then.
        ("frozen", "i8"),
        ("survey_m", "f8"),  # The last reading.
        ("offset_m", "f8"),  # Chainage along the drive, less distance.
        ("doubted_offset_m", "f8"),
        ("doubted_surveys", "i8"),
        ("along_m", "f8"),  # Chainage times the direction.
    ]
)


def new_odometer() -> Any:
    odometer = np.zeros(1, ODOMETER)
    for name in ("stroke_mm", "credited_mm", "survey_m", "offset_m", "along_m"):
        odometer[name] = np.nan
    return odometer


@kernel
def stand_still(odometer: Any, stroke_mm: float) -> None:
    """Cylinders move between pushes without boring."""
    odometer.stroke_mm = odometer.credited_mm = stroke_mm
    odometer.owed_mm = 0.0


@kernel
def advance(odometer: Any, stroke_mm: float, speed_mm_min: float, elapsed_s: float) -> float:
    """Millimeters bored since the row before: by stroke where that is sound, else by speed."""
    if np.isnan(speed_mm_min):
        most_mm = _FASTEST_MM_S * elapsed_s + _RESET_MM
    else:
        odometer.owed_mm += speed_mm_min * elapsed_s / 60
        most_mm = 3 * odometer.owed_mm + _RESET_MM / 2
    moved_mm = stroke_mm - odometer.credited_mm
    unchanged = stroke_mm == odometer.stroke_mm
    odometer.frozen = unchanged and (odometer.frozen or odometer.owed_mm > _FROZEN_MM)
    odometer.stroke_mm = stroke_mm
    if odometer.frozen or not -_RESET_MM <= moved_mm <= most_mm:
        moved_mm = odometer.owed_mm
    elif moved_mm <= 0:
        return 0.0
    stand_still(odometer, stroke_mm)
    odometer.distance_m += moved_mm / 1000
    return float(moved_mm)


@kernel
def take_survey(odometer: Any, along_m: float, after_gap: bool) -> None:
    """Reconcile with a surveyed chainage. A held reading says nothing new, and 0 means none."""
    if np.isnan(along_m) or along_m == 0 or along_m == odometer.survey_m:
        return
    odometer.survey_m = along_m
    offset_m = along_m - odometer.distance_m
    if abs(offset_m - odometer.offset_m) > _SURVEY_JUMP_M and not after_gap:
        agrees = abs(offset_m - odometer.doubted_offset_m) <= _SURVEY_JUMP_M
        odometer.doubted_surveys = odometer.doubted_surveys + 1 if agrees else 1
        odometer.doubted_offset_m = offset_m
        if odometer.doubted_surveys < _SURVEYS_TO_BELIEVE:
            return
    odometer.offset_m, odometer.doubted_surveys = offset_m, 0


@kernel
def reckon(odometer: Any) -> float:
    """The chainage along the drive. After a small correction backward it waits, and never falls."""
    along_m = odometer.distance_m + odometer.offset_m
    if not 0 < odometer.along_m - along_m <= _SURVEY_JUMP_M:
        odometer.along_m = along_m
    return float(odometer.along_m)


def chainage_source(machine: Machine) -> str:
    if "chainage_m" in machine.channels:
        return "surveyed"
    return "ring table" if machine.ring_chainages and "ring" in machine.channels else "derived"


def chainage(
    machine: Machine, along_m: Floats, distance_m: Floats, ring: Floats, in_ring_m: Floats
) -> Floats:
    """From the survey, else from the ring number, else from the distance bored."""
    if "chainage_m" in machine.channels:
        return machine.direction * along_m
    if "ring" not in machine.channels or not (machine.ring_chainages or machine.ring_width_m):
        return machine.start_chainage_m + machine.direction * distance_m
    start_m = _ring_start(machine, ring)
    width_m = np.abs(_ring_start(machine, ring + 1) - start_m)
    placed_m: Floats = start_m + machine.direction * np.minimum(in_ring_m, width_m)
    return placed_m


def _ring_start(machine: Machine, ring: Floats) -> Floats:
    known = machine.ring_chainages or ((machine.first_ring, machine.start_chainage_m),)
    rings, chainages_m = np.array(known, dtype=float).T
    beyond = ring - np.clip(ring, rings[0], rings[-1])
    width_m = machine.direction * (machine.ring_width_m or USUAL_RING_WIDTH_M)
    start_m: Floats = np.interp(ring, rings, chainages_m) + beyond * width_m
    return start_m
