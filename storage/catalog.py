"""The archive's catalog: which Parquet files make up each table, and what each one spans.

SQLite gives what a folder of files cannot: several files appear, or replace others, in one durable
step, and one writer at a time across processes, while readers go on reading.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tunneling.errors import BorewiseError

FORMAT = 1
#: How long a writer waits for another.
_PATIENCE_S = 120

_TABLES = f"""
CREATE TABLE IF NOT EXISTS files (
    name TEXT PRIMARY KEY, of_table TEXT, cells INTEGER, retired_at REAL);
CREATE TABLE IF NOT EXISTS spans (
    file TEXT, of_table TEXT, machine TEXT, first_ms INTEGER, last_ms INTEGER, rows INTEGER);
CREATE INDEX IF NOT EXISTS spans_by_time ON spans (of_table, machine, last_ms);
CREATE INDEX IF NOT EXISTS spans_by_file ON spans (file);
CREATE TABLE IF NOT EXISTS revisions (of_table TEXT PRIMARY KEY, revision INTEGER);
CREATE TABLE IF NOT EXISTS notes (
    kind TEXT, machine TEXT, time_ms INTEGER, content BLOB, PRIMARY KEY (kind, machine, time_ms));
PRAGMA user_version = {FORMAT};
"""


@contextmanager
def open_catalog(folder: Path, write: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction. Reading an archive that does not exist creates nothing."""
    path = folder / "catalog.sqlite"
    exists = path.exists()
    if not exists and any(folder.glob("*/*.parquet")) and not path.exists():
        raise BorewiseError(f"{path} is missing. Restore the archive from a backup.")
    if write:
        folder.mkdir(parents=True, exist_ok=True)
    try:
        place = path if exists or write else ":memory:"
        with closing(sqlite3.connect(place, _PATIENCE_S, isolation_level=None)) as catalog:
            (found,) = catalog.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise BorewiseError(f"{folder} has archive format {found}. Upgrade Borewise.")
            if not found:
                catalog.executescript(f"BEGIN IMMEDIATE; {_TABLES} COMMIT;")
            # EXTRA also syncs the removal of the journal, which is the moment of commit.
            catalog.execute("PRAGMA synchronous = EXTRA")
            catalog.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield catalog
            catalog.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        raise OSError(f"{path}: {error}") from error
