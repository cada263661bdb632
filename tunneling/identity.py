"""A sample's identity: its time, its numbers, and a count that tells equal rows apart.

Ids are stored in archives, so this arithmetic must never change. They do not depend on the site
file, the names or order of the columns, empty cells, or digits beyond single precision: the same
row has the same id in a CSV, a spreadsheet and a Kafka record.
"""

from dataclasses import dataclass, field

import numpy as np

from tunneling.arrays import Floats, Ints, kernel

#: In a live record, how many equal rows came before it. Absent means none.
REPEAT_TAG = "_repeat"


@kernel
def _mix(bits: np.uint64) -> np.uint64:
    """The finalizer of SplitMix64."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def row_ids(time_ms: Ints, cells: Floats) -> Ints:
    """The ids of rows that repeat no other. ``cells`` has one line a column of the source."""
    sums = np.zeros(len(time_ms), np.uint64)
    single = np.empty(len(time_ms), np.float32)
    bits = single.view(np.uint32)
    for line in range(cells.shape[0]):
        for row in range(len(sums)):
            single[row] = cells[line, row] + 0.0  # Turns -0.0 into 0.0.
        for row in range(len(sums)):
            if not np.isnan(single[row]):
                sums[row] += _mix(np.uint64(bits[row]))
    for row in range(len(sums)):
        sums[row] = _mix(sums[row] ^ _mix(_mix(np.uint64(time_ms[row]))))
    return sums.view(np.int64)


def repeated(ids: Ints, repeats: Ints) -> Ints:
    """The ids of rows that follow so many equal ones."""
    return ids + repeats * 0x2545F4914F6CDD1D


@dataclass
class RepeatCounter:
    """Counts equal rows in one file, among neighbors that share a time.

    A stretch that a file holds twice, as overlapping exports joined end to end do, is thus one.
    """

    time_ms: int = 0
    #: The ids, before counting, of the latest rows, which all have that time.
    ids: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def count(self, time_ms: Ints, ids: Ints) -> Ints:
        if not len(ids):
            return np.empty(0, np.int64)
        held = len(self.ids)
        times = np.concatenate([np.full(held, self.time_ms), time_ms])
        ids = np.concatenate([self.ids, ids])
        run = np.concatenate([[0], np.cumsum(times[1:] != times[:-1])])
        self.time_ms, self.ids = int(times[-1]), ids[run == run[-1]]
        repeats = np.zeros(len(ids), np.int64)
        if run[-1] + 1 < len(ids):
            order = np.lexsort((ids, run))
            places = np.arange(len(ids))
            first = np.concatenate([[True], (np.diff(ids[order]) != 0) | (np.diff(run) != 0)])
            repeats[order] = places - np.maximum.accumulate(np.where(first, places, 0))
        return repeats[held:]
