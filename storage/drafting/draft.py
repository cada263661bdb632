"""Writes the draft, with a comment for each assumption."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from storage.drafting.matching import Matches, match_channels
from storage.drafting.names import NAMES, is_part, split_unit
from storage.drafting.sample import Sample, take_sample
from storage.drafting.timing import Clock, find_clocks, guess_zone
from storage.logs.importing import read_rows
from storage.logs.reading import Paths
from storage.site_file import FORMAT, parse_site
from storage.units import factor
from tunneling.arrays import Floats
from tunneling.channels import ATTITUDE, CHANNELS, DRIVE, GRIPPER_CONTROLS, GROUPS
from tunneling.errors import BorewiseError
from tunneling.rows import pick
from tunneling.site import FileSettings, Machine, Source

_RING_WIDTHS_M = (1.0, 1.2, 1.5, 1.8, 2.0)
_KIND_UNKNOWN = 'Assumed: no name tells. The other kind is "shield".'


@dataclass
class Draft:
    lines: list[str] = field(default_factory=list)
    #: Each channel's entry, as written.
    matched: dict[str, str] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    #: What stands between the draft and a run.
    to_fill: list[str] = field(default_factory=list)
    #: None until the draft can be loaded.
    machine: Machine | None = None

    @property
    def text(self) -> str:
        return "\n".join(self.lines) + "\n"

    def comment(self, text: str) -> None:
        self.lines.append(f"# {_printable(text)}")

    def set(self, key: str, value: object, remark: str = "") -> None:
        line = f"{key} = {_toml(value)}"
        self.lines.append(line + (f"  # {_printable(remark)}" if remark else ""))
        if remark:
            self.assumptions.append(f"{line}: {_printable(remark)}")


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = [f"{key} = {_toml(each)}" for key, each in value.items() if each is not None]
        return "{ " + ", ".join(pairs) + " }"
    text = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)


def _entry(source: Source) -> object:
    extra = {"minus": source.minus, "unit": source.unit, "sign": -1 if source.sign < 0 else None}
    return {"column": source.column, **extra} if any(extra.values()) else source.column


def draft_site(paths: Paths, name: str, zone: str | None, files: FileSettings) -> Draft:
    sample = take_sample(paths, files)
    clocks = find_clocks(sample)
    kind, why_kind = _kind(sample)
    matches = match_channels(sample, kind)
    row_is, why_rows = _row_is(sample, matches, clocks[0] if clocks else None)
    if row_is == "sample":
        for channel in [name for name, entry in NAMES.channels.items() if entry.tables_only]:
            matches.sources.pop(channel, None)
    table = "machines." + (name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name))

    draft = Draft()
    draft.comment(
        f"Drafted from {Path(str(sample.files[0])).name}. Check the lines with a comment."
    )
    draft.set("format", FORMAT)
    draft.set("name", Path(sample.files[0].path).resolve().parent.name or "Site")
    draft.set("time_zone", *((zone, "") if zone else guess_zone(sample, clocks)))
    draft.lines += ["", f"[{table}]"]
    draft.set("kind", kind, why_kind)
    if why_kind == _KIND_UNKNOWN and not matches.sources:
        draft.to_fill.append('kind: "gripper" or "shield"')
    draft.set("row_is", row_is, why_rows)
    if clocks:
        time = clocks[0].source
        draft.set("time", {"column": time.column, "date_column": time.date_column})
    elif row_is == "sample":
        draft.comment('time = ""')
        draft.to_fill.append("time: the column with each row's date and time")
    if files != FileSettings():
        draft.set("files", {"encoding": files.encoding, "decimal": files.decimal})
    _geometry(draft, sample, matches, kind, row_is, clocks[0] if clocks else None)
    draft.lines += ["", f"[{table}.channels]"]
    _channels(draft, sample, matches, kind)
    if not draft.to_fill:
        _try_out(draft, sample)
    return draft


def _kind(sample: Sample) -> tuple[str, str]:
    signs = {
        kind: [tag for tag in sample.tags if re.search(words, split_unit(tag)[0])]
        for kind, words in NAMES.kinds.items()
    }
    signs["shield"] += [tag for tag in sample.tags if is_part(NAMES.parts["group"], tag)][3:]
    kind = max(signs, key=lambda each: len(signs[each]))
    if signs[kind]:
        return kind, f"From columns such as {signs[kind][0]}."
    return "gripper", _KIND_UNKNOWN


def _head(sample: Sample, matches: Matches, channel: str) -> Floats:
    source = matches.sources.get(channel)
    values = pick(sample.tags, sample.head.numbers, next(iter(source.weights)) if source else "")
    return values * (factor(channel, source.unit if source else None) or 1.0)


def _row_is(sample: Sample, matches: Matches, clock: Clock | None) -> tuple[str, str]:
    rings = _head(sample, matches, "ring")
    rings = rings[np.isfinite(rings)]
    if len(rings) > 1 and len(np.unique(rings)) > 0.8 * len(rings):
        return "ring", "Each row has a ring number of its own."
    if clock:
        steps = np.abs(np.diff(clock.wall_ms[np.isfinite(clock.wall_ms)])) / 1000
        step_s = float(np.median(steps)) if len(steps) else 0.0
        if step_s > 600:
            return "cycle", f"Assumed, since the rows are {step_s / 60:.0f} minutes apart."
        return "sample", f"The rows are {step_s:g} s apart." if step_s else ""
    if source := matches.sources.get("chainage_m"):
        steps = np.abs(np.diff(sample.values(next(iter(source.weights)))))
        if len(steps) and np.median(steps) > 0.2:
            return "cycle", "Assumed, since the rows have no time, and each is further along."
    return "sample", 'Assumed. For a table of summaries, write "ring" or "cycle".'


def _geometry(
    draft: Draft, sample: Sample, matches: Matches, kind: str, row_is: str, clock: Clock | None
) -> None:
    if source := matches.sources.get("chainage_m"):
        chainage = sample.values(next(iter(source.weights)))
        # Surveys jump both ways, so the ends of the log say more than its steps.
        ends = [np.median(part) for part in np.array_split(chainage[chainage != 0], 5) if len(part)]
        moved = float(ends[-1] - ends[0]) if ends else 0.0
        order = clock.wall_ms if clock else _head(sample, matches, "ring")
        moved *= -1 if np.sign(np.nan_to_num(np.diff(order))).sum() < 0 else 1
        if abs(moved) > 0.05:
            remark = f"The chainage {'grows' if moved > 0 else 'falls'} in this log."
        else:
            moved, remark = 1, "Assumed: the chainage hardly moves here. Write -1 if it falls."
        draft.set("direction", 1 if moved > 0 else -1, remark)
    else:
        draft.set("start_chainage_m", 0.0, "Assumed: the log has no chainage.")
    if kind == "shield":
        width_m, remark = _ring_width(sample, matches, row_is)
        draft.set("ring_width_m", width_m, remark)
        if matches.group_angles_deg:
            angles = [int(a) if a.is_integer() else a for a in matches.group_angles_deg]
            draft.set(
                "group_angles_deg", angles, f"Clockwise from the crown. {matches.angles_remark}"
            )
    if not matches.group_angles_deg:
        draft.comment("group_angles_deg = [0, 90, 180, 270]  # Shields: clockwise from the crown.")
    draft.comment("diameter_m = 7.0  # For specific energy.")
    draft.comment("cutters = 50  # For FPI and TPI.")
    draft.comment('axis = "axis.xml"  # LandXML or a list of coordinates. Without it: straight.')


def _ring_width(sample: Sample, matches: Matches, row_is: str) -> tuple[float, str]:
    rings, strokes = _head(sample, matches, "ring"), _head(sample, matches, "stroke_mm") / 1000
    known = np.isfinite(rings + strokes)
    rings, strokes = rings[known], strokes[known]
    if not len(rings):
        return 1.5, "Assumed."
    if row_is == "ring":  # Jacks end about 0.3 m beyond a ring's width.
        pushed = float(np.median(strokes)) - 0.3
    else:
        pushed = max(float(np.ptp(strokes[rings == ring])) for ring in np.unique(rings))
    if not 0.9 < pushed < 2.3:
        return 1.5, "Assumed."
    return min(_RING_WIDTHS_M, key=lambda width: abs(width - pushed)), "Assumed from the strokes."


def _channels(draft: Draft, sample: Sample, matches: Matches, kind: str) -> None:
    draft.comment("A column with no unit here is taken to be in the unit of its channel's name.")
    if not matches.shows_boring and matches.sources:
        draft.assumptions.append("The log shows no boring, so its units could not be checked.")
    if set(ATTITUDE) & set(matches.sources):
        signs = "Deviations are taken as positive to the right and upward; else add sign = -1."
        draft.comment(signs)
        draft.assumptions.append(signs)
    for channel, source in matches.sources.items():
        draft.set(channel, _entry(source), matches.remarks.get(channel, ""))
        draft.matched[channel] = _toml(_entry(source))
    own = GRIPPER_CONTROLS if kind == "gripper" else ("ring", "screw_rpm", *GROUPS[:4])
    wanted = (*DRIVE, "stroke_mm", "chainage_m", *ATTITUDE[:4], *own)
    draft.unmatched = [channel for channel in wanted if channel not in matches.sources]
    for channel in draft.unmatched:
        draft.comment(f'{channel} = ""  # Not found. {matches.remarks.get(channel, "")}'.strip())
    found = {
        *matches.sources,
        *(["speed_mm_min"] if "penetration_mm_rev" in matches.sources else []),
    }
    if len(found & set(DRIVE)) < 2:
        draft.to_fill += [
            f"{channel}: its column, and its unit if that is not {CHANNELS[channel].unit}"
            for channel in DRIVE
            if channel not in found
        ]
        draft.to_fill.append(
            "where logged: stroke, chainage or ring, deviations, and steering cylinders or thrust "
            "groups. The end of the draft lists every column with its range."
        )
        draft.lines.append("")
        draft.comment("The log's columns, with their lowest, middle and highest values:")
        for tag in sample.tags:
            if len(values := sample.values(tag)):
                sizes = ", ".join(f"{size:.6g}" for size in np.quantile(values, (0, 0.5, 1)))
                draft.comment(f"  {_toml(tag)}: {sizes}")


def _try_out(draft: Draft, sample: Sample) -> None:
    """Whatever would stop a run shows now."""
    try:
        draft.machine = parse_site(draft.text, Path("site.toml")).machine()
        next(read_rows(dict.fromkeys(file.path for file in sample.files), draft.machine), None)
    except BorewiseError as error:
        draft.to_fill.append(str(error))
