"""The served attitude model: kinematics for each class of ground, and a residual."""

import numpy as np

from batch.steering.identification import identify
from batch.steering.residual import fit_residual
from batch.steering.trail import trail_of
from storage.drives import Drive
from tunneling.arrays import Floats, Ints
from tunneling.channels import ATTITUDE
from tunneling.errors import NotEnoughDataError
from tunneling.model import Model
from tunneling.steering.estimator import READING_M
from tunneling.steering.message import PATH_M
from tunneling.steering.needs import controls, lacking
from tunneling.steering.records import HEAD, Records
from tunneling.steering.rig import class_rows
from tunneling.steering.sights import controls_of

#: Advice on a log is planned anew after this much advance, about a quarter of an hour's boring.
LOG_STEP_M = 0.5
#: Assumed where the site file does not say. It scales the heading, which the fit makes up for.
_HEAD_TO_TAIL_M = 8.0
_LEAST_M, _LEAST_READINGS = 40.0, 30
#: A class with less than this is pooled with all ground.
_LEAST_CLASS_M = 5.0


def fit_attitude(drive: Drive, quick: bool) -> Model:
    """A model that forecasts. It has no tuned method yet."""
    machine, ticks = drive.machine, drive.ticks
    if problem := lacking(machine):
        raise NotEnoughDataError(problem)
    places = _learned_from(drive, 6_000 if quick else 30_000)
    is_table = machine.row_is != "sample"
    lengths_m = np.minimum(np.diff(ticks.distance_m[places], prepend=np.inf).clip(0), 3.0)
    heads = np.array([ticks.now(name)[places] for name in ATTITUDE[:2]])
    readings = np.count_nonzero(np.diff(heads).any(axis=0))
    if lengths_m.sum() < _LEAST_M or readings < _LEAST_READINGS:
        raise NotEnoughDataError(
            f"Steering needs {_LEAST_M:.0f} m of boring with {_LEAST_READINGS} guidance readings "
            f"and the steering controls. There are {lengths_m.sum():.0f} m with {readings}."
        )
    step_m = max(float(np.median(lengths_m)), LOG_STEP_M) if is_table else LOG_STEP_M
    learned = ticks.take(places)
    codes = drive.mapping.classes(learned, machine.direction)
    classes = [
        int(code) for code in np.flatnonzero(np.bincount(codes, lengths_m) >= _LEAST_CLASS_M)
    ]
    classes = [code for code in classes if code]

    trail = trail_of(drive, places, class_rows(classes), step_m)
    length_m = machine.steering.head_to_tail_m or _HEAD_TO_TAIL_M
    fitted = identify(trail, len(classes), length_m, rounds=12 if quick else 24)
    settings = {
        "controls": list(controls(machine)),
        "group_angles_deg": list(machine.group_angles_deg),
        "is_table": is_table,
        "step_m": step_m,
        "classes": classes,
        "effects": fitted.effects,
        "effect": fitted.effect.tolist(),
        "effect_error": fitted.effect_error.tolist(),
        "readings_per_step": readings / lengths_m.sum() * step_m,
        "largest_mm": float(np.nanquantile(np.abs(trail.sights["readings"][..., HEAD]), 0.98)),
        "highest_control": float(np.nanquantile(controls_of(machine, learned).max(axis=1), 0.999)),
        "method": "pid",
        "tuning": [0.0] * 4,
    }
    arrays = {
        "plants": plain(fitted.plants),
        "residual": fit_residual(fitted.plants, trail),
        "efforts_used": np.nanquantile(trail.efforts, [0.002, 0.998], axis=0),
        "followed_band": np.zeros(len(PATH_M)),
        "weights": np.zeros((len(fitted.plants), 1)),
        "layers": np.ones((1, 3), np.int64),
    }
    return Model(settings, arrays, float(ticks.progress[-1]))


def plain(plants: Records) -> Floats:
    """Records as the floats that a model holds."""
    return plants[..., None].view(np.float64)


def _learned_from(drive: Drive, most: int) -> Ints:
    """The latest ticks at which the estimator looks at guidance and all is logged."""
    machine, ticks = drive.machine, drive.ticks
    usable = ticks.boring & (ticks.guidance_age_s <= machine.steering.stale_guidance_s)
    for name in (*ATTITUDE[:2], *controls(machine)):
        usable &= np.isfinite(ticks.now(name))
    places = np.flatnonzero(usable)
    if machine.row_is == "sample":
        places = places[
            np.diff(np.floor(ticks.distance_m[places] / READING_M), prepend=-np.inf) > 0
        ]
    return places[-most:]
