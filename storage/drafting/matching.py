"""Chooses a column and a unit for each channel, by name and by size."""

import math
from dataclasses import dataclass, field

import numpy as np

from storage.drafting.names import NAMES, has, is_part, split_unit
from storage.drafting.sample import Sample
from storage.site_file import FEWEST_GROUPS
from storage.units import factor, unit_named
from tunneling.channels import CHANNELS, GRIPPER_CONTROLS, GROUPS, MOST_GROUPS
from tunneling.site import Source


@dataclass
class Matches:
    sources: dict[str, Source] = field(default_factory=dict)
    #: For a channel, what was assumed or passed over.
    remarks: dict[str, str] = field(default_factory=dict)
    group_angles_deg: tuple[float, ...] = ()
    angles_remark: str = ""
    #: Without boring, sizes tell nothing about units.
    shows_boring: bool = True

    def remark(self, channel: str, text: str) -> None:
        self.remarks[channel] = f"{self.remarks.get(channel, '')} {text}".strip()


def _stated(sample: Sample, tag: str) -> str | None:
    return split_unit(tag)[1] or unit_named(sample.units.get(tag, ""))


def _fits(channel: str, level: float, unit: str | None) -> bool:
    low, high = NAMES.channels[channel].usual or (0, CHANNELS[channel].high)
    scale = factor(channel, unit)
    return scale is not None and low <= level * scale <= high


def _source(channel: str, columns: list[str], unit: str | None) -> Source:
    own = factor(channel, unit) in (1, None)
    return Source(
        column=columns[0] if len(columns) == 1 else (*columns,), unit=None if own else unit
    )


def _candidates(sample: Sample, channel: str) -> list[str]:
    """The columns with one of its names, and no unit of another quantity; the best first."""
    ranks = {tag: NAMES.channels[channel].rank(tag) for tag in sample.tags}
    named = sorted(
        (rank, at, tag) for at, (tag, rank) in enumerate(ranks.items()) if rank is not None
    )
    return [tag for *_, tag in named if factor(channel, _stated(sample, tag)) or channel == "ring"]


def match_channels(sample: Sample, kind: str) -> Matches:
    candidates = {channel: _candidates(sample, channel) for channel in NAMES.channels}
    working = [
        any(_fits(channel, sample.level(tag), _stated(sample, tag)) for tag in candidates[channel])
        for channel in ("rpm", "speed_mm_min", "penetration_mm_rev", "thrust_kn", "torque_knm")
    ]
    matches = Matches(shows_boring=sum(working) >= 2)
    for channel, tags in candidates.items():
        if kind == "shield" and channel in GRIPPER_CONTROLS:
            continue
        taken = {column for source in matches.sources.values() for column in source.weights}
        tags = [tag for tag in tags if tag not in taken and len(sample.values(tag))]
        _choose(sample, channel, [[tag] for tag in tags], matches)
        pattern = NAMES.channels[channel].parts
        if channel not in matches.sources and pattern:
            parts = [tag for tag in sample.tags if is_part(pattern, tag) and sample.level(tag)]
            if channel in GRIPPER_CONTROLS:
                _pair(sample, channel, parts, matches)
            elif parts:
                _choose(sample, channel, [parts], matches)
    if kind == "shield":
        _groups(sample, matches)
    return matches


def _choose(sample: Sample, channel: str, choices: list[list[str]], matches: Matches) -> None:
    """The first that fits as it is, else in another unit, else the first that is merely small."""
    entry = NAMES.channels[channel]
    levels = {columns[0]: sample.level(columns[0]) for columns in choices}
    as_written = [(columns, _stated(sample, columns[0])) for columns in choices]
    guessed = [(c, unit) for c, stated in as_written if not stated for unit in entry.units]
    fitting = [
        (columns, unit)
        for columns, unit in as_written + (guessed if matches.shows_boring else [])
        if levels[columns[0]] and _fits(channel, levels[columns[0]], unit)
    ]
    high = CHANNELS[channel].high
    small = [(c, u) for c, u in as_written if levels[c[0]] * (factor(channel, u) or 1) <= high]
    # A column of zeros is a sensor that is not fitted, unless the machine stood still.
    small = [(c, u) for c, u in small if levels[c[0]] or not matches.shows_boring]
    columns, unit = next(iter(fitting + small), ([], None))
    if columns:
        matches.sources[channel] = _source(channel, columns, unit)
        if unit != _stated(sample, columns[0]):
            matches.remark(channel, f"Assumed {unit}, since it reaches {levels[columns[0]]:.3g}.")
    for tag, level in levels.items():
        if tag not in columns:
            why = f"reaches {level:,.4g}" if level else "is always 0"
            matches.remark(channel, f"Not {tag}, which {why}.")


def _pair(sample: Sample, channel: str, parts: list[str], matches: Matches) -> None:
    """A gripper TBM's steering, from its left and right cylinders."""
    left, right = (next((tag for tag in parts if has(side, tag)), "") for side in ("left", "right"))
    if not left or not right or left == right:
        return
    unit = _source(channel, [left], _stated(sample, left)).unit
    if channel == "gripper_difference_mm":
        matches.sources[channel] = Source(column=right, minus=left, unit=unit)
        matches.remark(channel, "Assumed: a longer right gripper turns the head to the right.")
    else:
        matches.sources[channel] = Source(column=(left, right), sign=-1, unit=unit)
        matches.remark(channel, "Assumed: longer torque cylinders turn the head down.")


def _groups(sample: Sample, matches: Matches) -> None:
    tags = [tag for tag in sample.tags if is_part(NAMES.parts["group"], tag)]
    tags = [tag for tag in tags if sample.level(tag) or not matches.shows_boring]
    if not FEWEST_GROUPS <= len(tags) <= MOST_GROUPS:
        if tags:
            matches.remark(
                GROUPS[0], f"{len(tags)} columns look like thrust groups: too few or many."
            )
        return
    angles = [_angle(tag, len(tags)) for tag in tags]
    if None not in angles and len(set(angles)) == len(tags):
        matches.group_angles_deg = tuple(angle or 0.0 for angle in angles)
        matches.angles_remark = "From the names of the columns."
    else:
        tags.sort(key=lambda tag: (len(split_unit(tag)[0]), split_unit(tag)[0]))
        means = np.array(
            [sample.values(tag).sum() / max(1, len(sample.values(tag))) for tag in tags]
        )
        around = np.arange(len(tags)) * 360 / len(tags)
        # Makers start at the crown or one group to its right. The bottom pushes hardest.
        start = min((0, around[1]), key=lambda at: means @ np.cos(np.radians(around + at)))
        matches.group_angles_deg = tuple(round(float(each), 1) for each in (around + start) % 360)
        matches.angles_remark = (
            "Assumed from their order and pressures. Check it before steering by it."
        )
    in_mpa = matches.shows_boring and max(map(sample.level, tags)) < 40
    for channel, tag in zip(GROUPS, tags, strict=False):
        unit = _stated(sample, tag)
        matches.sources[channel] = _source(channel, [tag], unit or ("MPa" if in_mpa else None))
        if in_mpa and not unit:
            matches.remark(channel, f"Assumed MPa, since it reaches {sample.level(tag):.3g}.")


def _angle(tag: str, count: int) -> float | None:
    up, right = has("top", tag) - has("bottom", tag), has("right", tag) - has("left", tag)
    if not up and not right:
        return None
    # Of six groups, those between the crown and the invert sit 60 degrees from them.
    width = math.sqrt(3) if count == 6 else 1
    return float(round(math.degrees(math.atan2(right * width, up))) % 360)
