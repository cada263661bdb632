"""Reads and checks a site file."""

import difflib
import math
import re
import tomllib
import zoneinfo
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from storage.logs.ring_table import read_ring_table
from storage.logs.text import decode, encoding_named
from storage.units import factor, units_of
from tunneling.channels import CHANNELS, GRIPPER_CONTROLS, GROUPS
from tunneling.errors import BorewiseError
from tunneling.site import Machine, Site, Source

FORMAT = 1
MOST_BYTES = 8_000_000
FEWEST_GROUPS = 4


def load_site(path: Path | str) -> Site:
    """The site, with the files that it names read in. Those are found from its own folder."""
    path = Path(path)
    try:
        if path.stat().st_size > MOST_BYTES:
            raise BorewiseError(f"A site file may have at most {MOST_BYTES:,} bytes.")
        return parse_site(decode(path.read_bytes()), path)
    except OSError as error:
        other = "" if error.filename in (None, str(path)) else f"{error.filename}: "
        raise BorewiseError(f"{path}: {other}{error.strerror}.") from error
    except BorewiseError as error:
        raise BorewiseError(f"{path}: {error}") from error


def parse_site(text: str, path: Path) -> Site:
    try:
        table = tomllib.loads(text, parse_float=_finite)
    except (ValueError, RecursionError) as error:
        raise BorewiseError(f"This is not valid TOML: {error}.") from error
    version = table.pop("format", FORMAT)
    if str(version) != str(FORMAT):
        raise BorewiseError(
            f"It has format {version!r}, and this Borewise reads format {FORMAT}. "
            "A newer format needs a newer Borewise."
        )
    machines = table.pop("machines", None)
    if not isinstance(machines, dict) or not machines:
        raise BorewiseError("It has no machine. Add a table such as [machines.tbm1].")
    site: Site = _convert({"name": path.stem, **table, "machines": {}}, Site, "")
    site = replace(site, time_zone=zone_named(site.time_zone))
    _check_site(site)
    built = {name: _machine(name, each, site, path.parent) for name, each in machines.items()}
    if len({name.casefold() for name in built}) < len(built):
        raise BorewiseError("Two machines have names that differ only in letter case.")
    for machine in built.values():
        if machine.models_from is not None and machine.models_from not in built:
            raise BorewiseError(
                f"machines.{machine.name}.models_from: there is no machine "
                f"{machine.models_from!r}.{_hint(machine.models_from, built)}"
            )
    return replace(site, machines=built)


def _finite(number: str) -> float:
    if not math.isfinite(float(number)):
        raise BorewiseError(f"{number} is not a finite number. To set no limit, leave the key out.")
    return float(number)


def zone_named(name: str) -> str:
    """The IANA name of a zone, or of a fixed offset such as UTC+8."""
    if fixed := re.fullmatch(r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?00)?", name):
        # The names under Etc have the opposite sign.
        name = f"Etc/GMT{'-' if fixed[1] == '+' else '+'}{int(fixed[2])}"
    try:
        return zoneinfo.ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise BorewiseError(
            f"There is no time zone {name!r}.{_hint(name, zoneinfo.available_timezones())} "
            'Use a name such as "Asia/Shanghai", or an offset such as "UTC+8".'
        ) from None


def _hint(word: str, known: Iterable[str]) -> str:
    by_case = {each.casefold(): each for each in known}
    close = difflib.get_close_matches(word.casefold(), by_case, n=1, cutoff=0.55)
    return f" Did you mean {by_case[close[0]]!r}?" if close else ""


def _convert(table: Any, kind: Any, where: str) -> Any:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        problem, _, inner = str(error).partition(" - at `$")
        steps = re.findall(r"\.(\w+)", inner)
        owner: Any = msgspec.inspect.type_info(kind)
        for step in steps:
            owner = next(each.type for each in owner.fields if each.name == step)
            owner = getattr(owner, "item_type", None) or getattr(owner, "types", [owner])[0]
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem):
            keys = [each.name for each in owner.fields]
            problem = f"unknown key {unknown[1]!r}.{_hint(unknown[1], keys)} The keys are: "
            problem += ", ".join(keys)
        elif isinstance(owner, msgspec.inspect.LiteralType):
            problem = "must be " + " or ".join(map(repr, owner.values))
        problem = problem.replace("Object missing required field", "needs the key")
        place = ".".join(filter(None, [where, *steps]))
        raise BorewiseError(f"{place or 'At the top'}: {problem}.") from error


def _check_site(site: Site) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", site.topic_prefix):
        raise BorewiseError("topic_prefix: Kafka allows only letters, digits, '.', '_' and '-'.")
    starts = [shift.start for shift in site.shifts]
    for start in starts:
        if not re.fullmatch(r"([01]\d|2[0-3]):[0-5]\d", start):
            raise BorewiseError(f'shifts: write the start {start!r} as HH:MM, such as "07:00".')
    if not starts or len(set(starts)) < len(starts):
        raise BorewiseError("shifts: list at least one shift, each with a start of its own.")


def _machine(name: str, table: Any, site: Site, folder: Path) -> Machine:
    where = f"machines.{name}"
    if not (0 < len(name) <= 64 and name.isprintable() and name == name.strip()):
        raise BorewiseError(f"The machine name {name!r} must be 1 to 64 printable characters.")
    if not isinstance(table, dict) or not isinstance(table.get("channels", {}), dict):
        raise BorewiseError(f"{where} and its channels must be tables, as in [{where}.channels].")
    table = {"time_zone": site.time_zone, **table, "name": name}
    if isinstance(table.get("time"), str):
        table["time"] = {"column": table["time"]}
    axis, ring_table = table.pop("axis", None), table.pop("ring_table", None)
    channels = {
        channel: _source(channel, source, f"{where}.channels.{channel}")
        for channel, source in table.pop("channels", {}).items()
    }
    machine: Machine = _convert(table, Machine, where)
    machine = replace(machine, channels=channels, time_zone=zone_named(machine.time_zone))
    if machine.files.encoding is not None:
        encoding_named(machine.files.encoding)
    if axis is not None:
        from storage.axis_file import read_axis

        named = _convert({"file": axis} if isinstance(axis, str) else axis, _File, f"{where}.axis")
        machine = replace(machine, axis=read_axis(folder / named.file, named.name))
    if ring_table is not None:
        file = folder / _convert(ring_table, str, f"{where}.ring_table")
        machine = replace(machine, ring_chainages=read_ring_table(file))
    if problem := next(iter(_problems(machine)), None):
        raise BorewiseError(f"{where}: {problem}")
    return machine


class _File(msgspec.Struct, forbid_unknown_fields=True):
    file: str
    name: str | None = None


def _source(channel: str, entry: Any, where: str) -> Source:
    if channel not in CHANNELS:
        names = ", ".join(name for name in CHANNELS if name not in GROUPS[1:])
        raise BorewiseError(
            f"{where}: there is no such channel.{_hint(channel, CHANNELS)} "
            f"The channels are: {names} to {GROUPS[-1]}."
        )
    entry = dict(entry) if isinstance(entry, dict) else {"column": entry}
    if type(entry.get("column")) is int:  # A numeric tag, written without quotes.
        entry["column"] = str(entry["column"])
    source: Source = _convert(entry, Source, where)
    if not all(column.strip() for column in source.weights):
        raise BorewiseError(f"{where}: fill in the column's name, or delete the line.")
    if factor(channel, source.unit) is None:
        units = ", ".join(units_of(channel)) or "none"
        raise BorewiseError(f"{where}: {source.unit!r} is not one of its units ({units}).")
    return source


def _problems(machine: Machine) -> Iterable[str]:
    if not machine.channels:
        yield f"it has no channels. Name the log's columns in [machines.{machine.name}.channels]."
    if machine.row_is == "sample" and machine.time is None:
        yield 'name the time column, as in time = "Timestamp", or set row_is to "ring" or "cycle".'
    if machine.time and set(machine.time.columns) & set(machine.columns):
        yield "a time column cannot also be a channel."
    groups = [name for name in GROUPS if name in machine.channels]
    angles = machine.group_angles_deg
    if machine.kind == "gripper" and (groups or angles):
        yield 'a gripper TBM has no thrust groups. Set kind = "shield", or remove them.'
    if machine.kind == "shield" and set(GRIPPER_CONTROLS) & set(machine.channels):
        yield f"a shield has neither {' nor '.join(GRIPPER_CONTROLS)}."
    if groups or angles:
        if len(groups) < FEWEST_GROUPS:
            yield f"a shield has {FEWEST_GROUPS} or more thrust groups; {len(groups)} are mapped."
        if tuple(groups) != GROUPS[: len(groups)]:
            yield f"number the thrust groups from {GROUPS[0]}, without a gap."
        if len(angles) != len(groups):
            yield (
                f"group_angles_deg needs an angle for each of the {len(groups)} thrust groups, "
                f"clockwise from the crown; it has {len(angles)}."
            )
        around = sorted(angle % 360 for angle in angles)
        if not all(0 < step % 360 < 180 for step in np.diff(around, append=around[0])):
            yield "group_angles_deg must be different angles, in degrees, all around the shield."
    if machine.ring_chainages:
        rings, chainages = np.array(machine.ring_chainages).T
        if (np.diff(rings) <= 0).any():
            yield "ring_chainages must list each ring once, in rising order."
        if (chainages[-1] - chainages[0]) * machine.direction < 0:
            yield f"the rings' chainages run the other way. Set direction = {-machine.direction}."
