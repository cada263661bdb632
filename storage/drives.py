"""A drive as training and evaluation see it: the same ticks that live advice is given on."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from storage.archive import Archive
from storage.logs.importing import read_rows
from storage.logs.summary import Summary
from storage.mapping_store import load_mapping
from storage.progress import progress_bar
from storage.project import Project
from storage.samples import read_samples, rows_of
from tunneling.cycles.summaries import drive_order
from tunneling.cycles.tracker import Tracker
from tunneling.errors import BorewiseError, NotEnoughDataError
from tunneling.mapping import Mapping
from tunneling.rows import NO_TIME, Rows, gathered, join_rows
from tunneling.site import Machine
from tunneling.ticks import Ticks, join_ticks


@dataclass(frozen=True)
class Drive:
    machine: Machine
    ticks: Ticks
    mapping: Mapping


def archived_rows(archive: Archive, machine: Machine, first_ms: int = NO_TIME) -> Iterator[Rows]:
    """A machine's archived rows in the order in which the pipeline takes them."""
    blocks = (rows_of(samples) for samples in read_samples(archive, machine.name, first_ms))
    if machine.row_is == "sample":
        yield from gathered(blocks)
    elif table := list(blocks):
        rows = join_rows(table)
        yield rows.take(drive_order(machine, rows))


def drive_of_rows(
    machine: Machine, blocks: Iterable[Rows], mapping: Mapping | None = None
) -> Drive:
    tracker = Tracker(machine)
    ticks = [tracker.feed(rows)[0] for rows in blocks]
    if not any(len(block) for block in ticks):
        raise NotEnoughDataError(f"There are no rows in which {machine.name} is boring.")
    return Drive(machine, join_ticks(ticks), mapping or Mapping())


def load_drive(project: Project, machine: Machine) -> Drive:
    count = project.archive.count("samples", machine.name)

    def blocks() -> Iterator[Rows]:
        with progress_bar(f"Reading {machine.name}", count) as bar:
            for rows in archived_rows(project.archive, machine):
                yield rows
                bar.update(len(rows))

    return drive_of_rows(machine, blocks(), load_mapping(project.archive, machine))


def rows_of_files(paths: Sequence[Path], machine: Machine) -> Rows:
    """Logs in any order, overlapping or not, read into memory: in order, and each row once."""
    summary = Summary()
    blocks = [converted.rows for _, converted in read_rows(paths, machine, summary)]
    if not summary.kept:
        raise BorewiseError(f"No row could be used. {summary}")
    if summary.set_aside or summary.blanked or summary.notes:
        logging.getLogger("borewise").warning("%s", summary)
    rows = join_rows(blocks)
    (firsts,) = np.nonzero(pl.Series(rows.id).is_first_distinct().to_numpy())
    if machine.row_is == "sample":
        return rows.take(firsts[np.argsort(rows.time_ms[firsts], kind="stable")])
    rows = rows.take(firsts)
    return rows.take(drive_order(machine, rows))


def drive_of_files(
    machine: Machine, paths: Sequence[Path], mapping: Mapping | None = None
) -> Drive:
    return drive_of_rows(machine, [rows_of_files(paths, machine)], mapping)
