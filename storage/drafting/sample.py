"""As much of a log as a draft needs."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from storage.drafting.names import is_known
from storage.logs.cells import read_stations
from storage.logs.errors import NotALogError
from storage.logs.files import LogFile, find_files
from storage.logs.reading import LogReader, Paths
from storage.progress import progress_bar
from tunneling.arrays import Floats
from tunneling.rows import RawRows, pick, stack
from tunneling.site import FileSettings

_MOST_FILES, _MOST_BLOCKS, _ROWS_A_BLOCK = 12, 6, 2_000


@dataclass(frozen=True)
class Sample:
    files: list[LogFile]
    #: The first rows of the first file, one after another.
    head: RawRows
    #: From a row of units under the header.
    units: dict[str, str]
    #: Rows from all over, under the head's tags.
    spread: Floats

    @property
    def tags(self) -> tuple[str, ...]:
        return self.head.tags

    def values(self, tag: str) -> Floats:
        """Without empty cells and the usual sentinels."""
        values = pick(self.tags, self.spread, tag)
        return values[np.isfinite(values) & ~np.isin(values, (-999, -9999)) & (abs(values) < 2e9)]

    def level(self, tag: str) -> float:
        """About its largest size, spikes aside. Zero for a dead column."""
        sizes = np.abs(self.values(tag))
        return float(np.quantile(sizes[sizes > 0], 0.98)) if sizes.any() else 0.0


def _numbers(raw: RawRows, rows: int) -> tuple[tuple[str, ...], Floats]:
    raw = raw.take(np.arange(0, len(raw), -(-len(raw) // rows)))
    for tag in filter(is_known, raw.text):
        line = raw.numbers[raw.tags.index(tag)]
        np.fmax(line, read_stations(raw.text[tag]), out=line)
    return raw.tags, raw.numbers


def take_sample(paths: Paths, settings: FileSettings) -> Sample:
    """Of the files that are most like a machine's log, in a folder that holds others too."""
    files = find_files(paths)
    files = files[:: -(-len(files) // _MOST_FILES)]
    found, error = [], NotALogError(f"{files[0]}: It has no rows.")
    with progress_bar("Looking", len(files), "files") as bar:
        for file in files:
            reader = LogReader(file, is_known, settings)
            try:
                blocks = islice(reader.blocks(), _MOST_BLOCKS)
                if head := next(blocks, None):
                    rows = min(_ROWS_A_BLOCK, 400_000 // (len(head.tags) + 1))
                    spread = [_numbers(head, rows), *(_numbers(raw, rows) for raw in blocks)]
                    found.append((reader, head.take(np.arange(min(len(head), rows))), spread))
            except NotALogError as other:
                error = other
            bar.update()
    if not found:
        raise error
    reader, head, _ = max(found, key=lambda each: (sum(map(is_known, each[1].tags)), len(each[1])))
    alike = [each for each in found if 2 * len({*each[1].tags} & {*head.tags}) >= len(head.tags)]
    _, values = stack([(head.tags, head.numbers[:, :0]), *(b for each in alike for b in each[2])])
    return Sample([each[0].file for each in alike], head, reader.units, values[: len(head.tags)])
