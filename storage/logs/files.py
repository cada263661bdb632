"""Finds the files to read, in folders and zip files, and opens them."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePath
from typing import IO, cast

import polars as pl

from storage.logs import limits
from storage.logs.errors import DamagedFileError
from tunneling.errors import BorewiseError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")
#: What is read from a folder. A file that is named outright is text unless it is one of the above.
_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".log", *WORKBOOKS, *JSON_LINES, *PARQUET)
_UNREAD = (".zip", ".gz", ".tar", ".tgz", ".rar", ".7z", ".bz2", ".xz", ".zst")


@dataclass(frozen=True)
class LogFile:
    path: Path
    #: Its name inside the zip file at ``path``.
    member: str | None = None
    #: Found in a folder or zip file, where other things may lie beside the logs.
    found: bool = False
    #: On disk, and after unzipping.
    stored_bytes: int = 0
    unzipped_bytes: int = 0

    def __str__(self) -> str:
        return str(self.path) if self.member is None else f"{self.path}/{self.member}"

    @property
    def gzipped(self) -> bool:
        return str(self).lower().endswith(".gz")

    @property
    def plain(self) -> bool:
        return self.member is None and not self.gzipped

    @property
    def suffix(self) -> str:
        return _suffix(str(self))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            if self.member is None:
                stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            else:
                status = self.path.stat()
                packed = _zip_file(self.path.absolute(), status.st_mtime_ns, status.st_size)
                stream = stack.enter_context(packed.open(self.member))
            if self.gzipped:
                stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream)))
            yield stream

    def whole(self) -> bytes:
        with self.open() as stream:
            data = stream.read(limits.MOST_WHOLE_BYTES + 1)
        check_whole(len(data))
        return data


@lru_cache(maxsize=1)
def _zip_file(path: Path, changed_ns: int, size: int) -> zipfile.ZipFile:
    """Kept open, or its list of members would be read again for each of them."""
    return zipfile.ZipFile(path)


def check_whole(size: int) -> None:
    if size > limits.MOST_WHOLE_BYTES:
        raise BorewiseError(
            f"It unpacks to more than {limits.MOST_WHOLE_BYTES // 10**6} MB, the limit for a file "
            "that is read whole. Save it as CSV, or split it."
        )


def most_unpacked(stored_bytes: int) -> int:
    return max(limits.ALWAYS_UNPACKED_BYTES, limits.MOST_PACKING_RATIO * stored_bytes)


def check_unpacked(stored_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > most_unpacked(stored_bytes):
        raise BorewiseError(
            f"It unpacks to more than {limits.MOST_PACKING_RATIO} times its size, the limit. "
            "If it is a log, unpack it first."
        )


@contextmanager
def blaming(file: object) -> Iterator[None]:
    """Puts the file's name before whatever goes wrong in reading it."""
    try:
        yield
    except BorewiseError as error:
        if str(error).startswith(str(file)):
            raise
        raise type(error)(f"{file}: {error}") from error
    except (
        zipfile.BadZipFile,
        gzip.BadGzipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        pl.exceptions.PolarsError,
    ) as error:
        cause = str(error).partition("\n")[0]
        raise DamagedFileError(f"{file}: It is damaged or incomplete ({cause}).") from error
    except OSError as error:
        raise DamagedFileError(f"{file}: {error.strerror or error}.") from error


def _suffix(name: str) -> str:
    """Also of a rotated log, such as plc.csv.1.gz."""
    return PurePath(re.sub(r"(\.[\d_-]+)?(\.gz)?$", "", name.lower())).suffix


def _is_log(name: PurePath) -> bool:
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in name.parts)
    return not hidden and _suffix(name.name) in (*_SUFFIXES, ".zip")


def _natural(name: object) -> list[str]:
    """Sorts 99.csv before 100.csv."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(name))]


def find_paths(paths: Iterable[Path | str] | Path | str) -> dict[Path, bool]:
    """Each file once, and whether it was found in a folder."""
    found: dict[Path, tuple[Path, bool]] = {}
    for path in map(Path, [paths] if isinstance(paths, Path | str) else paths):
        if path.is_dir():
            for each in sorted(path.rglob("*"), key=_natural):
                if _is_log(each.relative_to(path)) and each.is_file():
                    found.setdefault(each.resolve(), (each, True))
        elif path.is_file():
            found[path.resolve()] = (path, False)
        else:
            raise BorewiseError(f"{path}: There is no such file or folder.")
    return dict(found.values())


def _check_gzip(file: LogFile) -> None:
    """Its last four bytes state its size, unless it is cut short. Unpacking tells which."""
    with file.path.open("rb") as stream:
        stream.seek(max(0, file.stored_bytes - 4))
        stated = int.from_bytes(stream.read(), "little")
    if stated > most_unpacked(file.stored_bytes):
        with file.open() as stream:
            check_unpacked(file.stored_bytes, stream.seek(most_unpacked(file.stored_bytes) + 1))


def files_in(path: Path, found: bool = False) -> list[LogFile]:
    """The file itself, or the logs in a zip file."""
    with blaming(path):
        size = path.stat().st_size
        if path.suffix.lower() != ".zip":
            if _suffix(path.name) in _UNREAD:
                raise BorewiseError("Only .zip and .gz are unpacked, once. Unpack it first.")
            file = LogFile(path, None, found, size, size)
            if file.gzipped:
                _check_gzip(file)
            return [file]
        with zipfile.ZipFile(path) as packed:
            members = [each for each in packed.infolist() if _is_log(PurePath(each.filename))]
        check_unpacked(size, sum(each.file_size for each in members))
        for each in members:
            if _suffix(each.filename) == ".zip":
                raise BorewiseError(f"It holds another zip file, {each.filename}. Unpack it first.")
            if each.flag_bits & 1:
                raise BorewiseError("It has a password. Unpack it first.")
        return [
            LogFile(path, each.filename, True, each.compress_size, each.file_size)
            for each in sorted(members, key=lambda each: _natural(each.filename))
        ]


def find_files(paths: Iterable[Path | str] | Path | str) -> list[LogFile]:
    files = [file for each in find_paths(paths).items() for file in files_in(*each)]
    if not files:
        raise BorewiseError(f"No log was found. Logs end in {', '.join(_SUFFIXES)}, .zip or .gz.")
    return files
