"""The machine's clock: which sensor rows move live state, and in what order.

Late rows and repeats are passed over. A row that jumps ahead waits for the next one to bear it out,
so one wrong time does not move the clock.
"""

from typing import Any

import numpy as np

from tunneling.arrays import Ints, kernel

_REMEMBERED_IDS = 128
_DAY_MS = 86_400_000
#: This many rows in a row from before a jump, and a day or more behind it, take the jump back.
_ROWS_TO_REWIND = 20

CLOCK = np.dtype(
    [
        ("started", "i8"),
        ("now_ms", "i8"),
        ("period_ms", "i8"),
        ("jumped_from_ms", "i8"),
        ("jumped_to_ms", "i8"),
        ("rows_behind_jump", "i8"),
        ("id_count", "i8"),
        ("ids", "i8", _REMEMBERED_IDS),  # Of the rows at now_ms: real logs repeat times.
    ]
)


@kernel
def _move(clock: Any, time_ms: int, row_id: int) -> None:
    step_ms = time_ms - clock.now_ms
    if step_ms != 0:
        if clock.started and step_ms > _DAY_MS:
            clock.jumped_from_ms, clock.jumped_to_ms = clock.now_ms, time_ms
        clock.period_ms = step_ms if clock.started and step_ms > 0 else 0
        clock.id_count = 0
    clock.started, clock.now_ms, clock.rows_behind_jump = 1, time_ms, 0
    clock.ids[clock.id_count % _REMEMBERED_IDS] = row_id
    clock.id_count += 1


@kernel
def admit(
    clocks: Any, times_ms: Ints, ids: Ints, waiting: int, gap_ms: int
) -> tuple[Ints, Ints, int]:
    """The rows to use, the row whose arrival released each, and the row left waiting (or -1).

    ``waiting`` is 0 where the first row is one left waiting by the block before, and otherwise -1.
    """
    clock = clocks[0]
    used, released_by = np.empty(len(ids), np.int64), np.empty(len(ids), np.int64)
    count = 0
    for row in range(waiting + 1, len(ids)):
        time_ms = times_ms[row]
        if clock.started and time_ms < clock.now_ms:
            if not clock.jumped_from_ms < time_ms < clock.jumped_to_ms - _DAY_MS // 2:
                continue
            clock.rows_behind_jump += 1
            if clock.rows_behind_jump < _ROWS_TO_REWIND:
                continue
            clock.jumped_to_ms, waiting = clock.jumped_from_ms, -1
        repeat = waiting >= 0 and ids[row] == ids[waiting]
        if time_ms == clock.now_ms:
            for place in range(min(clock.id_count, _REMEMBERED_IDS)):
                repeat = repeat or clock.ids[place] == ids[row]
        if repeat:
            continue
        if waiting >= 0 and time_ms >= times_ms[waiting]:
            _move(clock, times_ms[waiting], ids[waiting])
            used[count], released_by[count] = waiting, row
            count += 1
        waiting = -1
        if not clock.started or time_ms - clock.now_ms > min(3 * clock.period_ms + 2000, gap_ms):
            waiting = row
        else:
            _move(clock, time_ms, ids[row])
            used[count], released_by[count] = row, row
            count += 1
    return used[:count], released_by[:count], waiting
