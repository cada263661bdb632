"""Tables whose rows already sum up a cycle or a ring."""

import numpy as np

from tunneling.advice import Columns
from tunneling.arrays import Floats, Ints, State
from tunneling.channels import ATTITUDE
from tunneling.cycles.distance import USUAL_RING_WIDTH_M, chainage, chainage_source
from tunneling.cycles.message import DEVIATION_OF, indices
from tunneling.rows import NO_TIME, Rows
from tunneling.site import Machine
from tunneling.ticks import Phase, Ticks


def drive_order(machine: Machine, rows: Rows) -> Ints:
    """By place on the drive, which is more often right than a report's time."""
    return np.lexsort((rows.id, rows.time_ms, _placed_m(machine, rows)))


def _placed_m(machine: Machine, rows: Rows) -> Floats:
    if "chainage_m" in machine.channels:
        return machine.direction * rows.column("chainage_m")
    return rows.column("ring") * (machine.ring_width_m or USUAL_RING_WIDTH_M)


def read_summaries(
    machine: Machine, rows: Rows, names: tuple[str, ...], lines: Ints, last: State
) -> tuple[Ticks, Columns | None]:
    """Every row is a cycle, and a tick if it does not go back on the drive. Updates ``last``."""
    advance_mm = rows.column("advance_mm")
    if machine.row_is == "ring" and machine.ring_width_m:
        advance_mm = np.where(np.isnan(advance_mm), machine.ring_width_m * 1000, advance_mm)
    if {"chainage_m", "ring"} & machine.channels.keys():
        distance_m = _placed_m(machine, rows)
    else:
        steps_m = np.nan_to_num(advance_mm / 1000, nan=USUAL_RING_WIDTH_M)
        distance_m = np.cumsum(np.concatenate([[last.get("distance_m", 0.0)], steps_m]))[1:]
    ring = rows.column("ring")
    chainage_m = chainage(machine, distance_m, distance_m, ring, np.zeros(len(rows)))

    places, times_ms = [], []
    for place, (row_id, time_ms) in enumerate(np.column_stack([rows.id, rows.time_ms]).tolist()):
        if distance_m[place] >= last.get("distance_m", -np.inf) and row_id != last.get("id"):
            if time_ms != NO_TIME or "time_ms" in last:
                time_ms = last["time_ms"] = max(time_ms, last.get("time_ms", NO_TIME) + 1)
            last.update(distance_m=float(distance_m[place]), id=row_id)
            places.append(place)
            times_ms.append(time_ms)

    values = np.where(lines[:, None] >= 0, rows.values[lines], np.nan)[:, places]
    values = np.ascontiguousarray(values)
    ticks = Ticks(
        key=rows.id[places],
        time_ms=np.array(times_ms, np.int64),
        distance_m=distance_m[places],
        chainage_m=chainage_m[places],
        ring=ring[places],
        phase=np.full(len(places), Phase.STEADY, np.int64),
        push=rows.id[places],
        guidance_age_s=np.where(np.isnan(values[: len(ATTITUDE)]).all(axis=0), np.inf, 0.0),
        names=names,
        latest=values,
        means=values,
    )
    means = {name: rows.column(name) for name in DEVIATION_OF}
    cycles: Columns = {
        "key": rows.id,
        "time": rows.time_ms,
        "start_time": rows.time_ms,
        "provisional": np.zeros(len(rows), bool),
        "ring": ring,
        "chainage_m": chainage_m,
        "end_chainage_m": chainage_m + machine.direction * advance_mm / 1000,
        "chainage_source": chainage_source(machine),
        "advance_mm": advance_mm,
        **means,
        **indices(machine, means["thrust_kn"], means["torque_knm"], means["penetration_mm_rev"]),
    }
    return ticks, cycles if len(rows) else None
