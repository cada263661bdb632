"""The Python API: Polars frames in, Polars frames out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from storage import site_file
from storage.drives import rows_of_files
from storage.mapping_store import load_mapping
from storage.project import Project
from storage.samples import rows_of, samples_frame
from tunneling import pipeline
from tunneling.errors import BorewiseError
from tunneling.site import Machine, Site
from tunneling.tables import SCHEMAS

__all__ = ["BorewiseError", "Pipeline", "load_site", "query", "read_log"]

_OUTPUTS = ("cycles", "track", "gec", "intervals", "policy", "alerts")


def load_site(path: Path | str) -> Site:
    """Read a site file. ``site.machine(name)`` gives one of its machines."""
    return site_file.load_site(Path(path))


def read_log(paths: Path | str | Sequence[Path | str], machine: Machine) -> pl.DataFrame:
    """Files or folders as the ``samples`` table holds them: in order, and each row once."""
    paths = [paths] if isinstance(paths, Path | str) else paths
    rows = rows_of_files([Path(path) for path in paths], machine)
    return samples_frame([(machine.name, rows)])


def query(
    sql: str, folder: Path | str = "borewise-data", params: Sequence[Any] = ()
) -> pl.DataFrame:
    """Run SQL on a project's archive. ``params`` fill its question marks."""
    return _existing(folder).archive.query(sql, params)


class Pipeline:
    """The pipeline of one machine, with the models and mapping of a project folder if one is named.

    It stores nothing.
    """

    def __init__(self, machine: Machine, folder: Path | str | None = None) -> None:
        self._pipeline = pipeline.Pipeline(machine)
        if folder is not None:
            project = _existing(folder)
            self._pipeline.configure(machine, project.served_models(machine))
            self._pipeline.set_mapping(load_mapping(project.archive, machine))

    def feed(self, samples: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """Takes the next rows of ``read_log`` or of ``samples``; returns a frame a table."""
        if not {"id", "time"} <= set(samples.columns):
            raise BorewiseError("Samples come from read_log, or from the archive's samples table.")
        samples = samples.with_columns(pl.col("time").cast(SCHEMAS["samples"]["time"]))
        outputs = self._pipeline.feed(rows_of(samples))
        return {table: outputs.frame(table) for table in _OUTPUTS}

    def open_cycle(self) -> pl.DataFrame:
        """The cycle under way, if any, as a provisional row of ``cycles``."""
        return self._pipeline.pause().frame("cycles")


def _existing(folder: Path | str) -> Project:
    if not Path(folder).is_dir():
        raise BorewiseError(f"There is no project folder {folder}.")
    return Project(folder)
