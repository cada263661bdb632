"""From what someone asks for to reports. What is left open means the latest."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

import polars as pl

from storage.files import atomic_write
from storage.progress import progress_bar
from storage.project import Project
from storage.reports import content, periods
from storage.reports.files import excel, file_stem, printable
from storage.reports.periods import Period
from storage.reports.production import logged_span
from tunneling.errors import BorewiseError, NotEnoughDataError
from tunneling.labels.language import Language
from tunneling.site import Machine, Site

Kind = Literal["shift", "day", "ring", "cycle"]
_OPTIONS_OF = {
    "shift": {"--date", "--shift"},
    "day": {"--date", "--to-date"},
    "ring": {"--number", "--to-number"},
    "cycle": {"--number", "--to-number"},
}


@dataclass(frozen=True)
class Request:
    kind: Kind | None = None
    day: date | None = None
    last_day: date | None = None
    shift: str | None = None
    number: int | None = None
    last_number: int | None = None


def reports(
    project: Project, site: Site, machine: Machine, say: Language, request: Request
) -> list[content.Report]:
    """``NotEnoughDataError`` means that this machine has nothing there, though another may."""
    span = logged_span(project.archive, machine)
    kind = request.kind or ("shift" if span else "ring" if "ring" in machine.channels else "cycle")
    _check_options(kind, request)
    if kind in ("ring", "cycle"):
        first, last = _numbers(project, machine, kind, request)
        return [content.boring_report(project, site, machine, say, kind, first, last)]
    if span is None:
        raise NotEnoughDataError(
            f"{machine.name} has no rows with times. Ask for a ring or cycle report."
        )
    if kind == "day":
        day = request.day or request.last_day or periods.local(site, span[1]).date()
        return [content.day_report(project, site, machine, say, day, request.last_day or day)]
    chosen = _shifts(site, span, request)
    return [content.shift_report(project, site, machine, say, shift) for shift in chosen]


def _check_options(kind: Kind, request: Request) -> None:
    given = {
        "--date": request.day,
        "--to-date": request.last_day,
        "--shift": request.shift,
        "--number": request.number,
        "--to-number": request.last_number,
    }
    for option, value in given.items():
        if value is not None and option not in _OPTIONS_OF[kind]:
            fitting = " or ".join(each for each, known in _OPTIONS_OF.items() if option in known)
            raise BorewiseError(f"{option} goes with a {fitting} report, not a {kind} report.")
        if isinstance(value, date) and not 1970 <= value.year <= 2999:
            raise BorewiseError(f"{option} must lie in the years 1970 to 2999.")


def _numbers(project: Project, machine: Machine, kind: str, request: Request) -> tuple[int, int]:
    if request.number is not None:
        return (
            request.number,
            request.number if request.last_number is None else request.last_number,
        )
    cycles = content.numbered_cycles(project.archive, machine)
    low, high = cycles.select(low=pl.min(kind), high=pl.max(kind)).row(0)
    if low is None:
        raise NotEnoughDataError(f"{machine.name} has no {kind}s.")
    if request.last_number is not None:
        return low, request.last_number
    # One row of a table makes no plot, so a table is reported whole.
    return high if machine.row_is == "sample" else low, high


def _shifts(site: Site, span: tuple[int, int], request: Request) -> list[Period]:
    names = [shift.name for shift in site.shifts]
    wanted = [name for name in names if (request.shift or name).casefold() == name.casefold()]
    if not wanted:
        raise BorewiseError(f"The site has no shift {request.shift!r}, only: {', '.join(names)}.")
    logged = [shift for shift in periods.shifts_over(site, *span) if shift.shift in wanted]
    found = [shift for shift in logged if shift.day == request.day] if request.day else logged[-1:]
    # The report of a shift outside the log is refused, with the log's times.
    day = request.day or periods.local(site, span[1]).date()
    return found or [shift for shift in periods.shifts(site, day, day) if shift.shift in wanted]


def write_reports(
    project: Project,
    site: Site,
    machine_name: str | None,
    say: Language,
    request: Request,
    out: Path,
) -> Iterator[Path]:
    """For one machine, or for each that has anything to report."""
    held = project.archive.spans("samples")
    machines = [site.machine(machine_name)] if machine_name else list(site.machines.values())
    machines = [machine for machine in machines if machine.name in held]
    if not machines:
        raise BorewiseError("There are no rows to report on. Import a log with `borewise run LOG`.")
    lacking = []
    with progress_bar("Writing reports", len(machines), "machines") as bar:
        for machine in machines:
            try:
                made = reports(project, site, machine, say, request)
            except NotEnoughDataError as error:
                made = []
                lacking.append(str(error))
            for report in made:
                for suffix, form in ((".xlsx", excel), (".html", printable)):
                    path = out / (file_stem(machine.name, report.name) + suffix)
                    with atomic_write(path) as temporary:
                        temporary.write_bytes(form(report))
                    yield path
            bar.update()
        if len(lacking) == len(machines):
            raise BorewiseError(" ".join(lacking))
        for problem in lacking:
            bar.write(f"Left out: {problem}", file=sys.stderr)
