"""Reads a text file in chunks of whole lines, from any place, while it may still be growing."""

import codecs
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from storage.logs import limits
from storage.logs.files import LogFile, check_unpacked
from storage.logs.header import IsName
from storage.logs.text import encoding_named, encoding_of
from tunneling.arrays import Ints
from tunneling.errors import BorewiseError

_HEAD_BYTES = 200_000
_TOO_LONG = f"has more than {limits.MOST_LINE_BYTES:,} bytes, the limit for one row."
#: A quote that stays open for more lines than this is a stray one.
_MOST_QUOTED_LINES = 20


@dataclass
class Cursor:
    """How far a file has been read."""

    offset: int = 0
    lines: int = 0


@dataclass(frozen=True)
class Chunk:
    #: UTF-8, with lines that end in a line feed, except perhaps the file's last.
    data: bytes
    first_line: int
    lines: int


class TextFile:
    def __init__(self, file: LogFile, is_name: IsName, encoding: str | None, growing: bool) -> None:
        """In a growing file, a last line without an end is not yet written."""
        self.file, self.growing = file, growing
        with file.open() as stream:
            head = stream.read(_HEAD_BYTES)
            if head.count(b"\n") < 3 and head.count(b"\r") < 3:
                head += stream.read(3 * limits.MOST_LINE_BYTES)
            complete = not stream.read(1) and not growing
        newline = (
            b"\r" if b"\r" in head and b"\n" not in head[:-2] and b"\r\n" not in head else b"\n"
        )
        if not complete:
            if newline not in head and len(head) > limits.MOST_LINE_BYTES:
                raise BorewiseError(f"Line 1 {_TOO_LONG}")
            end = head.rfind(newline) + 1
            wide = b"\0" in head[:end] and head[end - 2 : end + 1].count(0) > 0
            head = head[: end + end % 2 if wide else end]
        self.encoding = encoding_named(encoding or encoding_of(head, is_name))
        if self.encoding == "utf-16":
            order = {codecs.BOM_LE: "l", codecs.BOM_BE: "b"}.get(head[:2], sys.byteorder[0])
            self.encoding += f"-{order}e"
        self._unit = {"utf-16-le": "<u2", "utf-16-be": ">u2"}.get(self.encoding, "u1")
        self._newline = newline
        #: The first lines.
        self.head = self._utf8(head).decode(errors="replace")

    def _utf8(self, data: bytes) -> bytes:
        if self.encoding != "utf-8" and (self._unit != "u1" or not data.isascii()):
            data = data.decode(self.encoding, errors="replace").encode()
        data = data.removeprefix(codecs.BOM_UTF8)
        # A power cut leaves runs of zero bytes in a logger's file.
        data = data.replace(b"\0", b"") if b"\0" in data else data
        return data.replace(b"\r", b"\n") if self._newline == b"\r" else data

    def chunks(self, cursor: Cursor, skip: int, most_lines: int, size: int) -> Iterator[Chunk]:
        """What follows the cursor and the first ``skip`` lines. The cursor moves with each."""
        unit = np.dtype(self._unit).itemsize
        with self.file.open() as stream:
            stream.seek(cursor.offset)
            data, ended = b"", False
            while data or not ended:
                if not ended and len(data) < size:
                    more = stream.read(size - len(data))
                    ended, data = len(data) + len(more) < size, data + more
                if not self.file.plain:
                    check_unpacked(self.file.stored_bytes, cursor.offset + len(data))
                codes = np.frombuffer(data, self._unit, len(data) // unit)
                ends = np.flatnonzero(codes == ord(self._newline))[: most_lines + 1] + 1
                if len(ends) <= most_lines:
                    too_long = np.diff(ends, prepend=0, append=len(codes)) > limits.MOST_LINE_BYTES
                    if too_long.any():
                        line = cursor.lines + int(too_long.argmax()) + 1
                        raise BorewiseError(f"Line {line} {_TOO_LONG}")
                last = ended and not self.growing and len(ends) <= most_lines
                if last and len(codes) > (ends[-1] if len(ends) else 0):
                    ends = np.append(ends, len(codes))
                titles = skip - cursor.lines
                ends = ends[: titles if titles > 0 else most_lines]
                if titles <= 0 and not last and len(ends) and b'"' in data:
                    ends = ends[: _closed_lines(codes, ends)]
                if not len(ends):
                    if ended:
                        return
                    size *= 2
                    continue
                cut = int(ends[-1]) * unit
                chunk = Chunk(self._utf8(data[:cut]), cursor.lines + 1, len(ends))
                data = data[cut:]
                cursor.offset, cursor.lines = cursor.offset + cut, cursor.lines + len(ends)
                if titles <= 0:
                    yield chunk


def _closed_lines(codes: NDArray[Any], ends: Ints) -> int:
    """How many of the lines to take so as not to stop inside a quoted cell."""
    quotes = np.searchsorted(np.flatnonzero(codes == ord('"')), ends)
    closed = np.flatnonzero(quotes % 2 == 0)
    count = int(closed[-1]) + 1 if len(closed) else 0
    return count if len(ends) - count <= _MOST_QUOTED_LINES else len(ends)
