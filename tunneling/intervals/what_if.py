"""What the loads would be at other panel settings, and how fast the machine could go.

The served forecast cannot say: it takes the group pressures as given, and they rise with speed. So
each load and each dependent setting is scaled from its present level by a power of penetration and
of rpm. The powers come from changes within a push, start-ups included, over a few minutes at most.
In that time the ground hardly changes, whereas between rings hard ground makes slow look heavy.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from tunneling.arrays import Floats
from tunneling.errors import NotEnoughDataError
from tunneling.intervals.needs import LOADS, loads_of, panel_channels
from tunneling.intervals.panel import COVERAGE, DELAY_S
from tunneling.site import Machine
from tunneling.ticks import PHASE_NAMES, Phase

_SPEED, _RPM = "speed_mm_min", "rpm"
_LEAST_CHANGES = 40
# The columns of a channel's changes.
_LEVELS, _OUTCOME, _ROWS = range(3)
_TAILS = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]


class Band(NamedTuple):
    expected: float
    low: float
    high: float


class Proposal(NamedTuple):
    #: By channel: speed and rpm as proposed, and the pressures and screw speed that go with them.
    settings: dict[str, float]
    #: By load. Empty where the settings are not supported.
    bands: dict[str, Band]
    supported: bool
    within_limits: bool


class _Response(NamedTuple):
    """How one channel has followed changes, all in logarithms."""

    #: Of penetration and of rpm, and the standard error of the first.
    powers: Floats
    doubt: float
    #: For each change seen: its size, and what the powers left unexplained.
    sizes: Floats
    errors: Floats

    def band(self, level: float, change: Floats) -> Band:
        shift = float(self.powers @ change)
        # Larger changes bring larger errors, so look at those at least half as large.
        least = min(abs(change[0]) / 2, np.sort(self.sizes)[-_LEAST_CHANGES])
        low, high = np.quantile(self.errors[self.sizes >= least], _TAILS)
        margin = self.doubt * abs(change[0])
        ends = shift + np.array([0, min(low, 0) - margin, max(high, 0) + margin])
        return Band(*(level * np.exp(ends)).tolist())


class WhatIf:
    """Built on the newest few thousand rows of the ``track`` table, in drive order."""

    def __init__(self, machine: Machine, track: pl.DataFrame) -> None:
        self._loads, panel = loads_of(machine), panel_channels(machine)
        if _SPEED not in panel or not self._loads:
            raise NotEnoughDataError("What-if needs the advance speed, and torque or thrust.")
        rows, window = _levels(machine, track, [*panel, *(LOADS[load] for load in self._loads)])
        steady = rows.filter(pl.col("phase") == PHASE_NAMES[Phase.STEADY])
        changes = _changes(rows, window)
        responses = {name: _response(changes, name, window) for name in changes}
        self._responses = {name: each for name, each in responses.items() if each}
        if not self._responses or steady.is_empty():
            raise NotEnoughDataError("What-if needs more boring to learn from.")
        self._levels: dict[str, float] = {name: steady[f"{name} level"][-1] for name in changes}
        for load in self._loads:
            if LOADS[load] not in self._responses or self._levels[LOADS[load]] is None:
                raise NotEnoughDataError(f"What-if needs recent values of {LOADS[load]}.")
        #: The settings over the last minute of steady boring.
        self.current = {name: self._levels[name] for name in panel if self._levels.get(name)}
        #: What the answers leave out. Show these with them.
        self.caveats = ["These bands hold for the present ground only."]
        if machine.kind == "shield":
            self.caveats.append("Face pressure and settlement are not considered.")

        def seen(level: pl.Expr) -> tuple[float, float]:
            values = steady.select(level).to_series().to_numpy()
            low, high = np.quantile(values, [0.02, 0.98])
            return float(min(low, values[-1])), float(max(high, values[-1]))

        speed, rpm = pl.col(f"{_SPEED} level"), pl.col(f"{_RPM} level")
        self._penetrations = seen(speed / rpm)
        # Neither further than the crew has lately gone, nor in a larger step than they have taken.
        step = float(np.exp(np.quantile(self._responses[_SPEED].sizes, 0.98)))
        now, low, high = self._levels[_SPEED], *seen(speed)
        low = max(low, now / step, self._penetrations[0] * self._levels[_RPM])
        high = min(high, now * step, self._penetrations[1] * self._levels[_RPM])
        followed = [self._responses[LOADS[load]] for load in self._loads]
        follows = any(each.powers[0] > 2 * each.doubt for each in followed)
        if not follows:
            low = high = now
            self.caveats.append("Recent boring does not show how the loads follow speed.")
        #: The lowest and highest value of each setting that may be proposed, the other unchanged.
        self.supported = {_SPEED: (min(low, now), max(high, now))}
        if _RPM in panel:
            self.supported[_RPM] = seen(rpm) if follows else (self._levels[_RPM],) * 2

        given = {"torque": machine.loads.max_torque_knm, "thrust": machine.loads.max_thrust_kn}
        self._limits = {load: given[load] or np.inf for load in self._loads}
        self.caveats += [
            f"The site file has no {load} limit, so {load} does not bound the advance."
            for load in self._loads
            if not given[load]
        ]

    def at(self, speed_mm_min: float, rpm: float | None = None) -> Proposal:
        """The bands once the machine has run for a minute at these settings."""
        turning = self._levels[_RPM] if rpm is None or _RPM not in self.supported else rpm
        settings = {_SPEED: speed_mm_min, _RPM: turning}
        settings = {name: settings[name] for name in self.supported}
        supported = all(_within(settings[name], ends) for name, ends in self.supported.items())
        if not supported or not _within(speed_mm_min / turning, self._penetrations):
            return Proposal(settings, {}, False, False)
        faster, more_turns = np.log(
            [speed_mm_min / self._levels[_SPEED], turning / self._levels[_RPM]]
        )
        change = np.array([faster - more_turns, more_turns])
        moved = {
            name: response.band(self._levels[name], change)
            for name, response in self._responses.items()
            if self._levels[name]
        }
        along = {name: moved[name].expected for name in self.current if name in moved}
        bands = {load: moved[LOADS[load]] for load in self._loads}
        within = all(bands[load].high <= limit for load, limit in self._limits.items())
        return Proposal(along | settings, bands, True, within)

    def fastest(self) -> Proposal | None:
        """The fastest supported advance, at the present rpm, whose bands stay under the limits."""
        speeds = np.linspace(*self.supported[_SPEED], 41)[::-1].tolist()
        return next((each for each in map(self.at, speeds) if each.within_limits), None)


def _within(value: float, ends: tuple[float, float]) -> bool:
    return ends[0] * (1 - 1e-9) <= value <= ends[1] * (1 + 1e-9)


def _levels(machine: Machine, track: pl.DataFrame, names: list[str]) -> tuple[pl.DataFrame, int]:
    """Boring rows with each channel's mean over the last minute, and the rows in a minute."""
    push, window = pl.lit(0), 1
    boring = (pl.col("phase") != PHASE_NAMES[Phase.IDLE]) & (pl.col(_SPEED) > 0)
    if machine.row_is == "sample" and len(track) > 1:
        steps_s = track["time"].dt.epoch("ms").diff() / 1000
        step_s = float(np.nanmedian(steps_s.to_numpy()))
        window = max(round(DELAY_S / step_s), 1)
        push = (~boring.fill_null(False) | (steps_s.fill_null(0) > 3 * step_s)).cum_sum()
    if _RPM not in names:
        track, names = track.with_columns(rpm=pl.lit(1.0)), [*names, _RPM]
    rows = (
        track.with_columns(push=push)
        .filter(boring)
        .select(
            "push",
            "phase",
            *(
                pl.when(pl.col(name) > 0).then(pl.col(name).cast(pl.Float64).fill_nan(None))
                for name in names
            ),
        )
    )
    levels = pl.col(names).rolling_mean(window, min_samples=(window + 1) // 2).over("push")
    rows = rows.with_columns(levels.name.suffix(" level"))
    return rows.drop_nulls([f"{_SPEED} level", f"{_RPM} level"]), window


def _changes(rows: pl.DataFrame, window: int) -> dict[str, Floats]:
    """For each channel, a line a change, in logarithms.

    The columns: the level over that one or three minutes before, the row over that earlier level,
    and the row over the row before.
    """
    # Loads at a crawl are friction, not cutting.
    rows = rows.filter(pl.col(f"{_SPEED} level") > 0.2 * pl.col(f"{_SPEED} level").median())

    def ratios(name: str, lag: int) -> Floats:
        row, level = pl.col(name), pl.col(f"{name} level")
        before, last = level.shift(lag).over("push"), row.shift().over("push")
        table = rows.select(a=level / before, b=row / before, c=row / last)
        return table.select(pl.all().log()).to_numpy()

    names = [name.removesuffix(" level") for name in rows.columns if name.endswith(" level")]
    return {name: np.vstack([ratios(name, window), ratios(name, 3 * window)]) for name in names}


def _response(changes: dict[str, Floats], name: str, window: int) -> _Response | None:
    seen = ~np.isnan(changes[name] + changes[_SPEED] + changes[_RPM]).any(axis=1)
    if seen.sum() < _LEAST_CHANGES:
        return None
    effects, speed, rpm = (changes[each][seen] for each in (name, _SPEED, _RPM))
    causes = np.stack([speed - rpm, rpm], axis=-1)
    fits = []
    for kind, overlap in ((_LEVELS, 2 * window), (_ROWS, 2)):
        cause, effect = causes[:, kind], effects[:, kind]
        # Where rpm has hardly moved, the ridge leaves it to act through penetration alone.
        inverse = np.linalg.inv(cause.T @ cause + np.diag([1e-9, 0.05**2 * len(cause)]))
        powers = inverse @ cause.T @ effect
        # Changes that overlap share their noise.
        fits.append((powers, np.std(effect - cause @ powers) * np.sqrt(inverse[0, 0] * overlap)))
    # Resistance slows a machine, which makes both fits too flat. So take the steeper, and never
    # promise a lighter load for a deeper cut.
    powers, doubt = max(fits, key=lambda fit: fit[0][0])
    powers[0] = max(powers[0], 0)
    errors = effects[:, _OUTCOME] - causes[:, _LEVELS] @ powers
    return _Response(powers, float(doubt), np.abs(causes[:, _LEVELS, 0]), errors)
