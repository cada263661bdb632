"""A block of one machine's rows through the cutter and the models, and into Parquet."""

import os
from collections import defaultdict
from itertools import count
from pathlib import Path

import pandas as pd

from benchmarks.peers.advice import History, Models
from benchmarks.peers.cutting import BlockCutter
from benchmarks.peers.tags import CHANNELS, TIME


class Archiver:
    def __init__(self, models: Path, folder: Path) -> None:
        self._models, self._folder, self._numbers = Models(models), folder, count()
        self._machines = defaultdict[str, tuple[BlockCutter, History]](
            lambda: (BlockCutter(), History())
        )

    def process(self, machine: str, log: pd.DataFrame) -> dict[str, pd.DataFrame]:
        cutter, history = self._machines[machine]
        ticks, cycles = cutter.feed(log[TIME].to_numpy(), log[CHANNELS].to_numpy(float))
        tables = {**self._models.advise(history, ticks), **({"cycles": cycles} if cycles else {})}
        return {name: pd.DataFrame(rows).assign(machine=machine) for name, rows in tables.items()}

    def store(self, tables: dict[str, pd.DataFrame]) -> None:
        """Durable on return."""
        for name, frame in tables.items():
            (self._folder / name).mkdir(exist_ok=True)
            with (self._folder / name / f"{next(self._numbers)}.parquet").open("wb") as file:
                # Dictionaries only slow down columns of measurements.
                frame.to_parquet(file, index=False, use_dictionary=["machine"])
                file.flush()
                os.fsync(file.fileno())
