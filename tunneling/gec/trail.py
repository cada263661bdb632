"""The mapping as far as it is known at the face, beside the response on that same ground.

This is the only place where advice looks at the mapping. It sees nothing from ``mapping_lag_m``
behind the face onward: neither a class, nor where an interval ends.
"""

import numpy as np

from tunneling.arrays import Floats, Ints, State, kernel
from tunneling.gec.response import LONG, ODDS, SEEING, SHORT, WEAKNESS, Response
from tunneling.mapping import END, ENTRY, GEC, START, Basis, Mapping
from tunneling.rows import NO_TIME
from tunneling.site import Machine
from tunneling.ticks import Ticks

_MARKS, _SPACING_M = 128, 1.5
#: A mark's columns: where it lies on each ``Basis``, the weakness index, then its long reading.
_WEAKNESS, _READING = 3, 4
#: The columns of a look back. The last mapped class, and how far behind the face it was mapped;
#: how near to that place a reading was taken, from 0 to 1; the changes of class in the mapped
#: meters of the trail; then the long reading there, and for each class the count, sum and sum of
#: squares of the weakness index on the trail.
MAPPED, BEHIND_M, NEARNESS, CHANGES, METERS, READING = range(6)
#: A longer step between marks is a gap in the record, of which little is known.
GAP_M = 30.0


def along(machine: Machine, ticks: Ticks) -> Floats:
    """Meters along the drive. Chainage counts unlogged boring too, so it goes first."""
    chainage_m = ticks.chainage_m
    return np.where(np.isnan(chainage_m), ticks.distance_m, machine.direction * chainage_m)


class Trail:
    """Marks left on the ground bored last, to be classed once their mapping is known."""

    def __init__(self, machine: Machine, state: State | None = None) -> None:
        self._machine = machine
        classes = len(machine.ground.classes)
        self._no_readings = np.zeros((1, 3, ODDS + classes))
        self._marks = np.zeros((_MARKS, _READING + ODDS + classes))
        self._status = np.zeros(2, np.int64)  # The number of marks; whether they have chainages.
        if state and state["marks"].shape[1] == self._marks.shape[1]:
            self._marks[: len(state["marks"])] = state["marks"]
            self._status[:] = len(state["marks"]), state["surveyed"]
        self._mapping: Mapping | None = None
        self._spans, self._bounds = np.empty((0, 5)), np.zeros(len(Basis) + 1, np.int64)

    def follow(
        self, ticks: Ticks, along_m: Floats, mapping: Mapping, response: Response | None = None
    ) -> Floats:
        """A look back for each tick."""
        if mapping is not self._mapping:
            spans = [mapping.along(basis, self._machine.direction) for basis in Basis]
            spans = [each[each[:, GEC] > 0] for each in spans]
            self._spans, self._bounds = np.concatenate(spans), np.cumsum([0, *map(len, spans)])
            self._mapping = mapping
        return _follow(
            along_m,
            ticks.chainage_m,
            ticks.ring,
            ticks.time_ms,
            response.readings if response else self._no_readings,
            response.rows if response else np.zeros(len(ticks), np.int64),
            self._spans,
            self._bounds,
            float(self._machine.ground.mapping_lag_m),
            self._marks,
            self._status,
        )

    def save(self) -> State:
        return {"marks": self._marks[: self._status[0]].copy(), "surveyed": int(self._status[1])}


@kernel
def _follow(
    along_m: Floats,
    chainage_m: Floats,
    ring: Floats,
    time_ms: Ints,
    readings: Floats,
    rows: Ints,
    spans: Floats,
    bounds: Ints,
    lag_m: float,
    marks: Floats,
    status: Ints,
) -> Floats:
    width = readings.shape[2]
    looks = np.zeros((len(along_m), READING + width + 3 * (width - ODDS)))
    spacing_m = max(_SPACING_M, 2 * lag_m / _MARKS)
    count, summed = status[0], -1
    for tick, look in enumerate(looks):
        here_m, surveyed = along_m[tick], not np.isnan(chainage_m[tick])
        if surveyed != status[1]:
            count, status[1], summed = 0, surveyed, -1
        while count and marks[count - 1, 0] > here_m + spacing_m:  # A survey moved the face back.
            count, summed = count - 1, -1
        if not count or here_m // spacing_m > marks[count - 1, 0] // spacing_m:
            if count == len(marks):
                flat = marks.reshape(-1)
                for cell in range(len(flat) - marks.shape[1]):
                    flat[cell] = flat[cell + marks.shape[1]]
                count -= 1
            mark, reading = marks[count], readings[rows[tick]]
            mark[0], mark[1] = here_m, ring[tick]
            mark[2] = np.nan if time_ms[tick] == NO_TIME else time_ms[tick]
            mark[_WEAKNESS] = reading[SHORT, WEAKNESS]
            for column in range(width):
                mark[_READING + column] = reading[LONG, column]
            count, summed = count + 1, -1
        known = count
        while known and marks[known - 1, 0] > here_m - lag_m:
            known -= 1
        if known == summed:
            for column in range(CHANGES, len(look)):
                look[column] = looks[tick - 1, column]
        else:
            _sum_up(marks[:known], spans, bounds, surveyed, look)
            summed = known
        _find_last(marks[:known], spans, bounds, surveyed, here_m, lag_m, spacing_m, look)
    status[0] = count
    return looks


@kernel
def _last_before(spans: Floats, first: int, end: int, place: float) -> int:
    """The last of these spans that starts before that place, or -1."""
    low, high = first, end
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if spans[middle, START] < place else (low, middle)
    return low - 1 if low > first else -1


@kernel
def _sum_up(marks: Floats, spans: Floats, bounds: Ints, surveyed: bool, look: Floats) -> None:
    width = marks.shape[1] - _READING
    before, before_m = 0, 0.0
    for mark in marks:
        gec, newest = 0, -1.0
        for basis in range(0 if surveyed else 1, 3):
            at = _last_before(spans, bounds[basis], bounds[basis + 1], mark[basis])
            if at >= 0 and mark[basis] <= spans[at, END] and spans[at, ENTRY] > newest:
                gec, newest = int(spans[at, GEC]), spans[at, ENTRY]
        if not 0 < gec <= width - ODDS:
            continue
        if before:
            look[CHANGES] += gec != before
            look[METERS] += min(mark[0] - before_m, GAP_M)
        before, before_m = gec, mark[0]
        if mark[_READING + SEEING] > 0.5:
            at = READING + width + 3 * (gec - 1)
            look[at] += 1
            look[at + 1] += mark[_WEAKNESS]
            look[at + 2] += mark[_WEAKNESS] * mark[_WEAKNESS]


@kernel
def _find_last(
    marks: Floats,
    spans: Floats,
    bounds: Ints,
    surveyed: bool,
    here_m: float,
    lag_m: float,
    spacing_m: float,
    look: Floats,
) -> None:
    width = marks.shape[1] - _READING
    gec, behind_m, newest, nearest = 0.0, np.inf, -1.0, -1
    for basis in range(0 if surveyed else 1, 3 if len(marks) else 1):
        # A ring or a time is known as far as the last mark that lies far enough behind.
        cut = marks[-1, basis] if basis else here_m - lag_m
        at = _last_before(spans, bounds[basis], bounds[basis + 1], cut)
        if at < 0 or spans[at, GEC] > width - ODDS:
            continue
        end, mark = min(spans[at, END], cut), len(marks) - 1
        while mark >= 0 and not marks[mark, basis] <= end:
            mark -= 1
        back_m = here_m - (marks[max(mark, 0), 0] if basis else end)
        about_as_near = abs(back_m - behind_m) <= 2 * spacing_m
        if spans[at, ENTRY] > newest if about_as_near else back_m < behind_m:
            gec, behind_m, newest, nearest = spans[at, GEC], back_m, spans[at, ENTRY], mark
    look[MAPPED], look[BEHIND_M], look[NEARNESS] = gec, behind_m if gec else np.nan, 0.0
    if nearest >= 0 and marks[nearest, _READING + SEEING] > 0.5:
        look[NEARNESS] = np.exp(min(marks[nearest, 0] - here_m + behind_m, 0.0) / (2 * GAP_M))
    for column in range(width):
        look[READING + column] = marks[nearest, _READING + column] if nearest >= 0 else 0.0
