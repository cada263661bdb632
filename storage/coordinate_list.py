"""Reads an axis from a table of points along it."""

import re
from pathlib import Path
from typing import Literal

import numpy as np

from storage.logs.cells import read_stations
from storage.logs.header import plain
from storage.logs.table import Table, read_numbers, read_table
from storage.units import factor
from tunneling.alignment.axis import Axis, Equation
from tunneling.alignment.fitting import arc_lengths, fit_plan, fit_profile
from tunneling.alignment.plan import LARGEST_M
from tunneling.arrays import Floats, Ints
from tunneling.errors import BorewiseError

MOST_POINTS = 100_000
_NAMES = {
    "easting": r"e(坐标)?|east(ing)?s?|rechts(wert)?|ost(wert)?|东(坐标)?[ye]?|[xy]\(e(ast)?\)",
    "northing": r"n(坐标)?|north(ing)?s?|hoch(wert)?|nord(wert)?|北(坐标)?[xn]?|[xy]\(n(orth)?\)",
    "elevation": r"[zh]|elev(ation|\.)?|level|rl|height|höhe|hoehe|(设计|轴线)?(高程|标高)[zh]?",
    "chainage": r"ch\.?|chainage|sta(tion|\.)?|tunnelmeter|里程|桩号",
}
#: A name, then any unit in brackets, or one of the usual ones without.
_HEADINGS = {
    meaning: re.compile(rf"({names})([(\[](?P<stated>.*)[)\]]|/?(?P<bare>m|mm|km|ft))?")
    for meaning, names in _NAMES.items()
}


def read_coordinate_list(path: Path) -> Axis:
    table = read_table(path, lambda cell: any(h.fullmatch(plain(cell)) for h in _HEADINGS.values()))
    try:
        return _axis(*_points(table))
    except BorewiseError as error:
        raise BorewiseError(f"{path}: {error}") from error


def _columns(table: Table) -> dict[str, tuple[str, float]]:
    """The tag of each column that is there, and its meters a unit."""
    columns: dict[str, tuple[str, float]] = {}
    for tag in table.cells.columns:
        for meaning, heading in _HEADINGS.items():
            if match := heading.fullmatch(plain(tag)):
                if meaning in columns:
                    raise BorewiseError(f"Both {columns[meaning][0]} and {tag} are the {meaning}.")
                unit = match["stated"] or match["bare"] or table.units.get(tag, "").strip("-")
                if (meters := factor("chainage_m", unit or None)) is None:
                    raise BorewiseError(f"The unit of {tag}, {unit!r}, is not a known length.")
                columns[meaning] = tag, meters
    if not columns.keys() >= {"easting", "northing"}:
        raise BorewiseError(
            "An axis is LandXML, or a table with the columns easting and northing, and perhaps "
            "elevation and chainage. Rename any X and Y: surveyors differ on which is north. "
            f"It has: {', '.join(table.cells.columns[:20])}."
        )
    return columns


def _points(table: Table) -> tuple[dict[str, Floats], Ints]:
    """The columns in meters, and the line of each point. A point given twice counts once."""
    columns, lines = _columns(table), np.array(table.lines)
    if len(lines) > MOST_POINTS:
        raise BorewiseError(f"A coordinate list may have at most {MOST_POINTS:,} points.")
    cells = [table.cells[tag] for tag, _ in columns.values()]
    points = dict.fromkeys(_NAMES, np.full(len(lines), np.nan))
    for meaning, column, numbers in zip(columns, cells, read_numbers(*cells), strict=True):
        meters = numbers * columns[meaning][1]
        if meaning == "chainage":
            meters = np.where(np.isnan(meters), read_stations(column), meters)
        optional = meaning == "elevation" or (meaning == "chainage" and not column.count())
        bad = ~(np.abs(meters) < LARGEST_M) & ~(column.is_null().to_numpy() & optional)
        if bad.any():
            place = int(bad.argmax())
            found = "missing" if column[place] is None else f"no usable number: {column[place]!r}"
            raise BorewiseError(f"Line {lines[place]}: the {meaning} is {found}.")
        points[meaning] = meters
    # Of two rows for one point the second stays: at a station equation it has the chainage ahead.
    apart = np.hypot(*(np.diff(points[each], append=np.inf) for each in ("easting", "northing")))
    kept = apart > 0.002
    if kept.sum() < 2:
        raise BorewiseError("An axis needs two or more points.")
    return {meaning: values[kept] for meaning, values in points.items()}, lines[kept]


def _axis(points: dict[str, Floats], lines: Ints) -> Axis:
    easting, northing, elevation = points["easting"], points["northing"], points["elevation"]
    east, north = np.diff(easting), np.diff(northing)
    if (back := east[1:] * east[:-1] + north[1:] * north[:-1] < 0).any():
        raise BorewiseError(
            f"The axis doubles back at line {lines[back.argmax() + 1]}. List the points in order."
        )
    station_m, equations = _stations(arc_lengths(easting, northing), points["chainage"])
    known = ~np.isnan(elevation)
    return Axis(
        elements=fit_plan(station_m, easting, northing),
        slopes=fit_profile(station_m[known], elevation[known]) if known.sum() > 1 else (),
        equations=equations,
    )


def _stations(lengths_m: Floats, chainage_m: Floats) -> tuple[Floats, tuple[Equation, ...]]:
    """A step in chainage that is not the distance between its points is a station equation."""
    if np.isnan(chainage_m[0]):
        return np.append(0, lengths_m.cumsum()), ()
    sense: Literal[1, -1] = 1 if np.median(np.diff(chainage_m)) > 0 else -1
    steps_m = sense * np.diff(chainage_m)
    jumps = (np.abs(steps_m - lengths_m) > 0.03 + 0.002 * lengths_m) | (steps_m <= 0)
    if jumps.mean() > 0.3:
        raise BorewiseError(
            "The chainages do not fit the distances between the points: "
            f"they step by {np.median(steps_m):.3f} m where those are {np.median(lengths_m):.3f} m "
            "apart. Check the units."
        )
    station_m = chainage_m[0] + np.append(0, np.where(jumps, lengths_m, steps_m).cumsum())
    return station_m, tuple(
        Equation(station_m=station_m[at].item(), chainage_m=chainage_m[at].item(), sense=sense)
        for at in np.flatnonzero(np.append(sense < 0, jumps))
    )
