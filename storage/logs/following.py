"""Follows a folder that a logger is still writing to."""

import hashlib
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from storage.convert import Converted
from storage.logs.errors import DamagedFileError, NotALogError
from storage.logs.files import PARQUET, WORKBOOKS, LogFile, files_in, find_paths
from storage.logs.importing import FileState, LogImport, backward, known_orders
from storage.logs.lines import Cursor
from storage.logs.reading import LogReader, Paths
from storage.logs.summary import Summary
from tunneling.errors import BorewiseError
from tunneling.identity import RepeatCounter
from tunneling.rows import RawRows
from tunneling.site import DateOrder, Machine

_log = logging.getLogger(__name__)
_Pairs = Iterator[tuple[RawRows, Converted]]
_PRINT_BYTES = 65_536
#: A last line without an end counts as written once its file has been still for so long: the
#: first where the logger has gone on to another file, the second where it has not.
_STILL_S = 60, 3_600


class _Position(msgspec.Struct, frozen=True, omit_defaults=True):
    #: The file's inode, size and time of change when it was last read to its end.
    stamp: tuple[int, ...] = ()
    #: Text is read on from here, if the bytes before it still have this fingerprint.
    offset: int = 0
    lines: int = 0
    fingerprint: str = ""
    #: Whether a last line without an end is waiting.
    unfinished: bool = False
    #: Other files are read again whole. So many rows, with this sum of ids, are not new.
    rows: int = 0
    id_sum: int = 0
    date_order: DateOrder | None = None
    after_ms: int | None = None
    repeat_ms: int = 0
    repeat_ids: tuple[int, ...] = ()


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _fingerprint(path: Path, offset: int) -> str:
    with path.open("rb") as stream:
        size = min(offset, _PRINT_BYTES)
        first = stream.read(size)
        stream.seek(offset - size)
        return hashlib.blake2b(first + stream.read(size), digest_size=8).hexdigest()


class Follower:
    """Yields what ``read_rows`` would, a little at a time. A row may come twice, with one id."""

    def __init__(
        self,
        paths: Paths,
        machine: Machine,
        positions: dict[str, Any] | None = None,
        summary: Summary | None = None,
    ) -> None:
        self._paths = [Path(each) for each in ([paths] if isinstance(paths, Path | str) else paths)]
        find_paths(self._paths)  # A wrong path is an error now. Later, it is a file being replaced.
        self._machine = machine
        self._positions = msgspec.convert(positions or {}, dict[str, _Position])
        self.summary = Summary() if summary is None else summary
        #: Files that could not be read, and are left until they change.
        self._refused: dict[Path, tuple[int, ...]] = {}
        self._starting = not positions

    @property
    def positions(self) -> dict[str, Any]:
        """Never ahead of the rows yielded so far. Store it once those are safe."""
        positions: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self._positions))
        return positions

    def poll(self) -> _Pairs:
        """What is new since the last call."""
        present = {}
        for path, found in find_paths(each for each in self._paths if each.exists()).items():
            with suppress(FileNotFoundError):
                present[path.absolute()] = found, path.stat()
        self._track_renames({str(path): status.st_ino for path, (_, status) in present.items()})
        newest = max((status.st_mtime for _, status in present.values()), default=0)
        due = []
        for path, (found, status) in present.items():
            position = self._positions.get(str(path), _Position())
            still = time.time() - status.st_mtime > _STILL_S[status.st_mtime == newest]
            changed = _stamp(status) not in (position.stamp, self._refused.get(path))
            if changed or (position.unfinished and still):
                with self._reporting(path, status):
                    due.append((path, status, still, self._look_over(path, found)))
        orders = known_orders(each for *_, imports in due for each in imports)
        orders &= {p.date_order for p in self._positions.values() if p.date_order} or orders
        ready = []
        for path, status, still, imports in due:
            with self._reporting(path, status):
                settled = [(each, each.settle(orders)) for each in imports]
                ready.append((path, status, still, sorted(settled, key=lambda x: x[0].start)))
        for path, status, still, settled in sorted(ready, key=lambda x: x[3][0][0].start):
            with self._reporting(path, status):
                log, state = settled[0]
                if _is_appended(log.reader.file) and not log.newest_first:
                    pairs = self._read_on(log, state, status, still)
                else:
                    pairs = self._read_whole(path, settled, status)
                for raw, converted in pairs:
                    self.summary.add(raw, converted)
                    self._starting = False
                    yield raw, converted
        self._starting = False

    def _track_renames(self, inodes: dict[str, int]) -> None:
        """A rotated file keeps its position under its new name."""
        by_inode = {each.stamp[0]: each for each in self._positions.values() if each.stamp}
        for name, inode in inodes.items():
            known = self._positions.get(name)
            if inode and inode in by_inode and (known is None or known.stamp[:1] != (inode,)):
                self._positions[name] = by_inode[inode]
        if inodes:  # An empty folder may be a share that is not mounted just now.
            self._positions = {name: p for name, p in self._positions.items() if name in inodes}

    @contextmanager
    def _reporting(self, path: Path, status: os.stat_result) -> Iterator[None]:
        """One bad file does not stop a live feed, but a site file that fits nothing does."""
        try:
            yield
        except (BorewiseError, OSError) as error:
            passing = isinstance(error, DamagedFileError | NotALogError | OSError)
            if self._starting and not passing:
                raise
            # A file that its writer has locked may become readable without changing.
            if not isinstance(error, OSError) and not isinstance(error.__cause__, PermissionError):
                self._refused[path] = _stamp(status)
            text = "Not read until it changes. " + str(error).removeprefix(f"{path}: ")
            if status.st_size and "no rows" not in text and self.summary.note(path, text):
                _log.warning("%s: %s", path, text)

    def _look_over(self, path: Path, found: bool) -> list[LogImport]:
        imports, error = [], NotALogError("It has no rows.")
        for file in files_in(path, found):
            try:
                reader = LogReader.of(file, self._machine, growing=_is_appended(file))
                settled = self._positions.get(str(path), _Position()).date_order is not None
                imports.append(LogImport(reader, self._machine, self.summary, settled))
            except NotALogError as other:
                error = other
        if not imports:
            raise error
        return imports

    def _latest_ms(self) -> int | None:
        return max((p.after_ms for p in self._positions.values() if p.after_ms), default=None)

    def _read_on(
        self, log: LogImport, state: FileState, status: os.stat_result, still: bool
    ) -> _Pairs:
        path = log.reader.file.path
        known = self._positions.get(str(path), _Position())
        cursor = Cursor()
        if known.fingerprint == _fingerprint(path, known.offset):
            cursor = Cursor(known.offset, known.lines)
            counter = RepeatCounter(known.repeat_ms, np.array(known.repeat_ids, np.int64))
            state = FileState(state.date_order, known.after_ms, counter)

        def position(at: Cursor) -> _Position:
            return _Position(
                offset=at.offset,
                lines=at.lines,
                fingerprint=_fingerprint(path, at.offset),
                date_order=state.date_order,
                after_ms=state.after_ms,
                repeat_ms=state.counter.time_ms,
                repeat_ids=tuple(state.counter.ids.tolist()),
            )

        before_ms, done = self._latest_ms(), deepcopy(cursor)
        for raw in log.reader.blocks(cursor):
            if cursor != done:  # A chunk may be several blocks, and the one before is complete.
                self._positions[str(path)], done = position(done), deepcopy(cursor)
            yield raw, log.convert(raw, state, before_ms)
        end = replace(position(cursor), stamp=_stamp(status))
        if cursor.offset < status.st_size and still:
            # The position stays before this line, in case the logger goes on with it after all.
            for raw in LogReader.of(log.reader.file, self._machine).blocks(deepcopy(cursor)):
                yield raw, log.convert(raw, state, before_ms)
        unfinished = cursor.offset < status.st_size and not still
        self._positions[str(path)] = replace(end, unfinished=unfinished)

    def _read_whole(
        self, path: Path, settled: list[tuple[LogImport, FileState]], status: os.stat_result
    ) -> _Pairs:
        before_ms = self._latest_ms()

        def pairs() -> _Pairs:
            for log, fresh in settled:
                state, blocks = deepcopy(fresh), log.reader.blocks()
                for raw in backward(blocks) if log.newest_first else blocks:
                    yield raw, log.convert(raw, state, before_ms)

        # The first pass also shows that the file is complete.
        known = self._positions.get(str(path), _Position())
        rows = id_sum = known_sum = 0
        for _, converted in pairs():
            ids = converted.rows.id.view(np.uint32)[::2]
            known_sum += int(ids[: max(0, known.rows - rows)].sum())
            rows, id_sum = rows + len(ids), id_sum + int(ids.sum())
        old = known.rows if known_sum == known.id_sum else 0
        for raw, converted in pairs():
            if not old or old < len(converted.kept):
                yield _after(raw, converted, old) if old else (raw, converted)
            old = max(0, old - len(converted.kept))
        order = settled[0][1].date_order
        self._positions[str(path)] = _Position(
            _stamp(status), rows=rows, id_sum=id_sum, date_order=order
        )


def _is_appended(file: LogFile) -> bool:
    return file.plain and file.suffix not in (*WORKBOOKS, *PARQUET)


def _after(raw: RawRows, converted: Converted, old: int) -> tuple[RawRows, Converted]:
    """The block without its first so many kept rows."""
    start = int(converted.kept[old - 1]) + 1
    return raw.take(np.arange(start, len(raw))), Converted(
        converted.rows.take(slice(old, None)),
        converted.kept[old:] - start,
        [(place - start, why) for place, why in converted.set_aside if place >= start],
        {},
        converted.repeats[old:],
    )
