"""The ground ahead of a simulated machine: runs of classes, and slow variation within them."""

from typing import NamedTuple

import numpy as np

from tunneling.arrays import Floats, Ints
from tunneling.simulator.noise import wander

#: Class codes of II to V.
CLASSES = (2, 3, 4, 5)
_CELL_M = 0.25
#: Which class follows which, and how long its runs are. Together they give about the first
#: paper's shares of 44, 33, 5 and 18%.
_NEXT = np.array(
    [[0, 0.7, 0.15, 0.15], [0.5, 0, 0.25, 0.25], [0.2, 0.4, 0, 0.4], [0.3, 0.4, 0.3, 0]]
)
_RUN_LENGTH = (1.6, 1.0, 0.4, 0.9)
#: The face is mixed around a contact, so the machine feels a new class over about this length.
_CONTACT_M = 0.5
#: Standard deviation of the weakness within a class, in classes.
_SPREAD = 0.27
#: The lengths over which the weakness and each trait forget their past.
_MEMORY_M = (10.0, 25.0, 60.0, 6.0)


class Face(NamedTuple):
    gec: Ints
    #: What the machine feels, on the scale of the class codes.
    weakness: Floats
    #: Three lines of unit variance that owe nothing to the class, such as jointing and water.
    traits: Floats


class Ground:
    """Grows as it is asked for, and is the same in whatever order that happens."""

    def __init__(self, random: np.random.Generator, run_m: float, fixed: int | None) -> None:
        self._random, self._run_m, self._fixed = random, run_m, fixed
        self._cells = 1
        first = fixed or CLASSES[random.integers(2)]
        #: A column a cell: class, felt class, then the wandering series.
        self._table = np.array([first, first, *random.standard_normal(len(_MEMORY_M))])[:, None]

    def classes(self, distance_m: Floats) -> Ints:
        cells = self._reach(distance_m)
        return np.asarray(self._table[0].take(cells), np.int64)

    def at(self, distance_m: Floats) -> Face:
        place, cells = distance_m / _CELL_M, self._reach(distance_m)
        behind = self._table.take(cells, axis=1)
        felt = behind[1:] + (self._table[1:].take(cells + 1, axis=1) - behind[1:]) * (place - cells)
        return Face(behind[0].astype(np.int64), felt[0] + _SPREAD * felt[1], felt[2:])

    def runs(self, start_m: float, end_m: float) -> list[tuple[float, float, int]]:
        """The start, end and class of each run between two distances in whole meters."""
        places_m = np.arange(start_m, end_m, _CELL_M)
        gec = self.classes(places_m)
        firsts = np.flatnonzero(np.diff(gec, prepend=0))
        edges = [*places_m[firsts].tolist(), end_m]
        return list(zip(edges, edges[1:], gec[firsts].tolist(), strict=False))

    def _reach(self, distance_m: Floats) -> Ints:
        cells = (distance_m / _CELL_M).astype(np.int64)
        while self._cells <= cells.max(initial=0) + 1:
            self._add_run()
        return cells

    def _add_run(self) -> None:
        random, last = self._random, self._table[:, self._cells - 1]
        gec = int(last[0])
        if self._cells > 1 and not self._fixed:
            gec = int(random.choice(CLASSES, p=_NEXT[CLASSES.index(gec)]))
        length_m = self._run_m * _RUN_LENGTH[CLASSES.index(gec)] * random.gamma(3, 1 / 3)
        count = max(round(length_m / _CELL_M), 4)
        fading = np.exp(-np.arange(1, count + 1) * _CELL_M / _CONTACT_M)
        series = [
            wander(random, count, memory_m / _CELL_M, start)
            for memory_m, start in zip(_MEMORY_M, last[2:], strict=True)
        ]
        if self._cells + count > self._table.shape[1]:
            self._table = np.pad(self._table, ((0, 0), (0, self._cells + count)))
        run = [np.full(count, gec), gec + (last[1] - gec) * fading, *series]
        self._table[:, self._cells : self._cells + count] = run
        self._cells += count
