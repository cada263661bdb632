"""Ticks: the moments at which advice is due, and all that a model may know of each."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tunneling.arrays import Flags, Floats, Ints
from tunneling.rows import NO_TIME, pick, stack


class Phase(IntEnum):
    IDLE = 0
    START_UP = 1
    STEADY = 2
    SHUT_DOWN = 3


PHASE_NAMES = ("idle", "start-up", "steady", "shut-down")


@dataclass(frozen=True)
class Ticks:
    """One tick each cadence while boring, and one ``IDLE`` tick when boring stops.

    In a table of cycles or rings, every row is one ``STEADY`` tick. Nothing in a tick depends on a
    later row.
    """

    #: Unique for the machine: the time, or the id of a table's row.
    key: Ints
    #: Rising; ``NO_TIME`` in a table without times.
    time_ms: Ints
    #: Meters bored from an arbitrary origin. Never falls. In a log it does not count unlogged
    #: boring, which shows in the chainage alone.
    distance_m: Floats
    #: Surveyed or derived; NaN until the first survey of a machine with a chainage channel.
    chainage_m: Floats
    #: NaN where the source has no ring numbers.
    ring: Floats
    #: As known at the time: ``STEADY`` shows about a minute after the change point.
    phase: Ints
    #: The same for all ticks of one push. A new value means a stop or regrip lay between.
    push: Ints
    #: Since both of the head's deviations were last read, new or repeated; infinite before that.
    guidance_age_s: Floats
    #: The machine's channels, then the source's unmapped numeric columns. May grow between blocks.
    names: tuple[str, ...]
    #: The values in the tick's own row, one line a name. Attitude channels hold their last value.
    latest: Floats
    #: The means over the boring rows since the tick before.
    means: Floats

    def __len__(self) -> int:
        return len(self.key)

    def now(self, name: str) -> Floats:
        return pick(self.names, self.latest, name)

    def mean(self, name: str) -> Floats:
        return pick(self.names, self.means, name)

    @property
    def boring(self) -> Flags:
        boring: Flags = self.phase != Phase.IDLE
        return boring

    @property
    def progress(self) -> Floats:
        """What orders the ticks: time in milliseconds, or distance where there is no time."""
        return np.where(self.time_ms == NO_TIME, self.distance_m, self.time_ms)

    def take(self, which: slice | NDArray[Any]) -> "Ticks":
        """The ticks that a slice, a mask or a list of places selects."""
        return Ticks(
            **{name: getattr(self, name)[which] for name in _PER_TICK},
            names=self.names,
            latest=np.ascontiguousarray(self.latest[:, which]),
            means=np.ascontiguousarray(self.means[:, which]),
        )


_PER_TICK = [each.name for each in fields(Ticks) if each.name not in ("names", "latest", "means")]


def ticks_at(time_ms: Ints, chainage_m: Floats, ring: Floats) -> Ticks:
    """Ticks that know only when and where they are, which is enough to look up the mapping."""
    whole, blank, none = np.zeros_like(time_ms), np.zeros(len(ring)), np.empty((0, len(ring)))
    return Ticks(whole, time_ms, blank, chainage_m, ring, whole, whole, blank, (), none, none)


def join_ticks(blocks: Sequence[Ticks]) -> Ticks:
    """One or more blocks end to end."""
    names, latest = stack([(block.names, block.latest) for block in blocks])
    return Ticks(
        **{name: np.concatenate([getattr(block, name) for block in blocks]) for name in _PER_TICK},
        names=names,
        latest=latest,
        means=stack([(block.names, block.means) for block in blocks])[1],
    )
