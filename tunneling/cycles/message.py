"""The columns of a cycle, and its indices."""

import numpy as np
import polars as pl

from tunneling.arrays import Floats
from tunneling.site import Machine

INSTANT = pl.Datetime("ms", "UTC")
#: The steady mean of each channel, and the column of its standard deviation.
DEVIATION_OF = {
    "thrust_kn": "thrust_std_kn",
    "torque_knm": "torque_std_knm",
    "speed_mm_min": "speed_std_mm_min",
    "rpm": "rpm_std",
    "penetration_mm_rev": "penetration_std_mm_rev",
}

SCHEMA: dict[str, pl.DataType] = {
    **dict.fromkeys(("start_time", "steady_time", "shutdown_time", "end_time"), INSTANT),
    "provisional": pl.Boolean(),
    "ring": pl.Int64(),
    "chainage_m": pl.Float64(),
    "end_chainage_m": pl.Float64(),
    "chainage_source": pl.String(),
    **dict.fromkeys(
        (
            "advance_mm",
            "duration_s",
            "startup_s",
            "steady_s",
            "shutdown_s",
            *(name for pair in DEVIATION_OF.items() for name in pair),
            "fpi",
            "tpi",
            "specific_energy_mj_m3",
        ),
        pl.Float64(),
    ),
}


def indices(
    machine: Machine, thrust_kn: Floats, torque_knm: Floats, penetration_mm_rev: Floats
) -> dict[str, Floats]:
    """FPI (kN per mm/rev) and TPI (kN·m per mm/rev), both per cutter, and specific energy."""
    penetration = np.where(penetration_mm_rev > 0, penetration_mm_rev, np.nan)
    cutters = machine.cutters or np.nan
    area_m2 = np.pi * (machine.diameter_m or np.nan) ** 2 / 4
    energy_kj_m3 = (thrust_kn + 2 * np.pi * torque_knm / (penetration / 1000)) / area_m2
    return {
        "fpi": thrust_kn / (cutters * penetration),
        "tpi": torque_knm / (cutters * penetration),
        "specific_energy_mj_m3": energy_kj_m3 / 1000,
    }
