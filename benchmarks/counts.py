"""How much each side has put out. A benchmark fails unless they agree."""

from pathlib import Path

import pyarrow.parquet as pq

from storage.project import Project
from tunneling.model import TASKS

TABLES = ("samples", "cycles", *TASKS)


def archived(project: Project, table: str) -> int:
    return sum(span.rows for span in project.archive.spans(table).values())


def our_counts(project: Project) -> dict[str, int]:
    """Rows in the archive. The peers have no provisional cycles, so those are left out."""
    for task in TASKS:
        share = project.archive.query(f"SELECT avg((status = 'ok')::INT) FROM {task}").item()
        if (share or 0) < 0.8:
            raise RuntimeError(f"Only a share of {share} of Borewise's {task} messages advise.")
    cycles = project.archive.query("SELECT count(*) FROM cycles WHERE NOT provisional").item()
    return {table: archived(project, table) for table in TABLES} | {"cycles": cycles}


def peer_counts(folder: Path) -> dict[str, int]:
    return {
        table: sum(pq.read_metadata(path).num_rows for path in folder.glob(f"{table}/*.parquet"))
        for table in TABLES
    }


def check_equal(ours: object, theirs: object, what: str) -> None:
    if ours != theirs:
        raise RuntimeError(f"The outputs differ ({what}): Borewise {ours}, its peer {theirs}.")
