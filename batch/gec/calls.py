"""A drive's calls in hindsight, through the advisor that serves them live."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from storage.drives import Drive
from tunneling.arrays import Floats, Ints
from tunneling.gec.advisor import GroundAdvisor
from tunneling.gec.trail import MAPPED, Trail, along
from tunneling.ticks import Ticks

#: Bounds the memory that a year of ticks takes.
_BLOCK = 20_000


class Calls(NamedTuple):
    #: A class code a tick; 0 where there is no call.
    gec: Ints
    #: A row a tick; all 0 where there is no call.
    chances: Floats

    def take(self, which: slice | Ints) -> "Calls":
        return Calls(self.gec[which], self.chances[which])

    def brier(self, actual: Ints) -> Floats:
        squares: Floats = ((self.chances - _certain(actual, self.chances.shape[1])) ** 2).sum(1)
        return squares

    def losses(self, actual: Ints) -> Floats:
        """1 for a wrong call, plus a tenth of the Brier score: crews act on the call, and
        probabilities only settle near ties. NaN where the ground is not mapped."""
        return np.where(actual > 0, (self.gec != actual) + 0.1 * self.brier(actual), np.nan)


def join_calls(parts: list[Calls]) -> Calls:
    return Calls(*(np.concatenate(each) for each in zip(*parts, strict=True)))


def advised(advisor: GroundAdvisor, drive: Drive, start: int = 0, end: int | None = None) -> Calls:
    count = len(drive.ticks.key[start:end])
    calls = Calls(np.zeros(count, np.int64), np.zeros((count, len(drive.machine.ground.classes))))
    for places, ticks in _boring(drive.ticks, start, start + count):
        columns = advisor.advise(ticks, drive.mapping).columns
        calls.gec[places - start] = columns["gec"]
        calls.chances[places - start] = np.nan_to_num(np.asarray(columns.get("probabilities", 0.0)))
    return calls


def last_mapped(trail: Trail, drive: Drive, start: int = 0, end: int | None = None) -> Calls:
    """The trivial rival: the ground is what it was at the last mapped face."""
    gec = np.zeros(len(drive.ticks.key[start:end]), np.int64)
    for places, ticks in _boring(drive.ticks, start, start + len(gec)):
        looks = trail.follow(ticks, along(drive.machine, ticks), drive.mapping)
        gec[places - start] = looks[:, MAPPED]
    return Calls(gec, _certain(gec, len(drive.machine.ground.classes)))


def actual_classes(drive: Drive) -> Ints:
    """In hindsight; 0 at ticks that are not mapped or not boring."""
    return drive.mapping.classes(drive.ticks, drive.machine.direction) * drive.ticks.boring


def _certain(gec: Ints, classes: int) -> Floats:
    return np.eye(classes + 1)[gec, 1:]


def _boring(ticks: Ticks, start: int, end: int) -> Iterator[tuple[Ints, Ticks]]:
    places = start + np.flatnonzero(ticks.boring[start:end])
    for first in range(0, len(places), _BLOCK):
        yield places[first : first + _BLOCK], ticks.take(places[first : first + _BLOCK])
