"""python -m benchmarks.peers.polars_copy LOGS OUT: only reads logs and writes them as Parquet."""

import os
import sys
import zipfile
from pathlib import Path

import polars as pl


def read(path: Path) -> pl.DataFrame:
    if path.suffix == ".xlsx":
        return pl.read_excel(path)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as packed:
            content = packed.read(packed.namelist()[0])
        separator = "\t" if b"\t" in content[:1000] else ","
        return pl.read_csv(content, separator=separator, infer_schema_length=None)
    return pl.read_csv(path, ignore_errors=True)


def main(logs: Path, out: Path) -> None:
    (out / "samples").mkdir()
    for path in sorted(logs.iterdir()) if logs.is_dir() else [logs]:
        with (out / "samples" / f"{path.stem}.parquet").open("wb") as file:
            read(path).write_parquet(file, compression="lz4")
            file.flush()
            os.fsync(file.fileno())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
