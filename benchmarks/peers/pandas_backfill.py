"""python -m benchmarks.peers.pandas_backfill LOGS OUT MODELS"""

import sys
from pathlib import Path

import pandas as pd

from benchmarks.peers.archive import Archiver

#: Large enough that no call's overhead counts, and small enough that memory stays flat.
_FILES_A_BLOCK = 6


def main(logs: Path, out: Path, models: Path) -> None:
    archiver, files = Archiver(models, out), sorted(logs.iterdir())
    for first in range(0, len(files), _FILES_A_BLOCK):
        parts = [pd.read_csv(path, engine="pyarrow") for path in files[first:][:_FILES_A_BLOCK]]
        log = pd.concat(parts, ignore_index=True)
        archiver.store({"samples": log, **archiver.process("gripper", log)})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
