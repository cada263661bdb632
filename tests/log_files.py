"""A small log, and ways to save and read it."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from storage.logs.importing import read_rows
from storage.logs.summary import Summary
from tunneling.rows import join_rows
from tunneling.site import Machine, Source, TimeSource

HEADER = ["Time", "Thrust", "Torque (kN·m)", "Speed", "RPM", "Deviation", "Driver"]
MACHINE = Machine(
    name="tbm",
    kind="gripper",
    time=TimeSource(column="Time"),
    time_zone="Europe/Berlin",
    channels={
        "thrust_kn": Source(column="Thrust"),
        "torque_knm": Source(column="Torque (kN·m)"),
        "speed_mm_min": Source(column="Speed"),
        "rpm": Source(column="RPM"),
        "head_vertical_mm": Source(column="Deviation"),
    },
)
START = datetime(2024, 3, 14, 10, 0, 7)
#: That time in Berlin.
START_MS = 1_710_406_807_000


def machine(**changes):
    return replace(MACHINE, **changes)


def log(count=40, start=START, step_s=1, spelled="%Y-%m-%d %H:%M:%S"):
    """Rows of boring, without the header."""
    return [
        [
            f"{start + timedelta(seconds=step_s * row):{spelled}}",
            15_000.5 + row % 100,
            2_500 + row % 50,
            60.25 + row % 3,
            (6_123 + row % 7) / 1000,
            -12.5 - row % 2,
            "Jürgen",
        ]
        for row in range(count)
    ]


def as_text(rows, separator=",", number=str):
    lines = [[c if isinstance(c, str) else number(c) for c in row] for row in rows]
    return "".join(separator.join(line) + "\n" for line in lines)


def write(path, rows, header=HEADER):
    Path(path).write_text(as_text([header, *rows]), encoding="utf-8")
    return path


def imported(paths, machine=MACHINE):
    """All the rows, and the summary."""
    summary = Summary()
    return join_rows([each.rows for _, each in read_rows(paths, machine, summary)]), summary


def assert_same(rows, expected):
    np.testing.assert_array_equal(rows.time_ms, expected.time_ms)
    for name in MACHINE.channel_names:
        np.testing.assert_allclose(rows.column(name), expected.column(name), rtol=1e-12)
    np.testing.assert_array_equal(rows.id, expected.id)
