"""Archive upkeep: small files are merged, and files that no table holds any more are deleted."""

import time
from pathlib import Path

import polars as pl

from storage.archive import Archive
from storage.catalog import open_catalog
from storage.files import UNFINISHED
from storage.writing import Writer, read_file

#: Files merge with others of their size in cells, so a row is rewritten only a few times.
_SIZE_CLASSES = ((0, 20_000), (20_000, 250_000), (250_000, 2_000_000))
_FILES_TO_MERGE = 12
_MOST_CELLS = 6_000_000
#: A query that runs longer than this beside a live worker may find a file gone, and fail.
GRACE_S = 300.0


def compact(archive: Archive, grace_s: float = GRACE_S) -> None:
    with open_catalog(archive.folder, write=True) as catalog:
        writer = Writer(archive.folder, catalog)
        for low, high in _SIZE_CLASSES:
            size = "retired_at IS NULL AND cells >= ? AND cells < ?"
            crowded = catalog.execute(
                f"SELECT of_table FROM files WHERE {size} GROUP BY of_table HAVING count(*) >= ?",
                (low, high, _FILES_TO_MERGE),
            )
            for (table,) in crowded.fetchall():
                files = catalog.execute(
                    f"SELECT name, cells FROM files WHERE {size} AND of_table = ?"
                    " ORDER BY (SELECT min(first_ms) FROM spans WHERE file = name), name",
                    (low, high, table),
                )
                try:
                    _merge(writer, archive.folder / table, files.fetchall())
                except BaseException:
                    writer.abandon()
                    raise
        expired = catalog.execute(
            "SELECT of_table, name FROM files WHERE retired_at <= ?", (time.time() - grace_s,)
        ).fetchall()
        # Those retired just now must outlive this transaction, which may still fail.
        for table, name in expired:
            if name not in writer.retired:
                (archive.folder / table / name).unlink(missing_ok=True)
                catalog.execute("DELETE FROM files WHERE name = ?", (name,))


def _merge(writer: Writer, folder: Path, files: list[tuple[str, int]]) -> None:
    frames: list[pl.DataFrame] = []
    columns: set[str] = set()
    rows = 0
    for name, _ in files:
        frame = read_file(folder / name)
        columns.update(frame.columns)
        rows += len(frame)
        if len(frames) > 1 and rows * len(columns) > _MOST_CELLS:
            break
        frames.append(frame)
        writer.retire(name)
    merged = pl.concat(frames, how="diagonal_relaxed")
    writer.store(folder.name, merged.sort("machine", "time", maintain_order=True))


def remove_leftovers(archive: Archive) -> None:
    """Delete half-written files of a killed writer, and set aside whole ones it never listed.

    Those are kept, in ``unlisted/``, since a catalog restored from an older backup looks the same.
    """
    with open_catalog(archive.folder, write=True) as catalog:
        listed = {name for (name,) in catalog.execute("SELECT name FROM files")}
        for path in archive.folder.glob("*/*"):
            if path.is_file() and path.name not in listed:
                if path.match(UNFINISHED):
                    path.unlink()
                elif path.suffix == ".parquet":
                    aside = archive.folder / "unlisted" / path.parent.name / f"{path.name}.unlisted"
                    aside.parent.mkdir(parents=True, exist_ok=True)
                    path.rename(aside)
