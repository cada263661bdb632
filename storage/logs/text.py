"""Bytes to text."""

import codecs
import re

import charset_normalizer

from storage.logs.errors import NotALogError
from storage.logs.header import IsName, no_name
from tunneling.errors import BorewiseError

#: A header has too little text to choose among more. Others are named in the site file.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp932", "cp1252"]


def encoding_of(data: bytes, is_name: IsName = no_name) -> str:
    """Of the encodings that fit: UTF-8, else the one that spells most of the expected names."""
    # No limit on disorder: tags such as T(P,V/N)-R2 look like noise in any encoding.
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10)
    if not matches:
        raise NotALogError("This is not text in a known encoding. Save it as UTF-8.")

    def merit(match: charset_normalizer.CharsetMatch) -> tuple[bool, int]:
        cells = set(re.split(r'[\t\r\n,;|"]', str(match)[:20_000]))
        return match.encoding == "utf_8" and b"\0" not in data[:100], sum(map(is_name, cells))

    return (max(matches, key=merit) if len(matches) > 1 else matches[0]).encoding


def encoding_named(name: str) -> str:
    try:
        "a".encode(name)  # Unlike the lookup, this refuses codecs that are not for text.
    except (LookupError, ValueError):
        raise BorewiseError(f'There is no encoding {name!r}. Try "gb18030" or "cp1252".') from None
    return codecs.lookup(name).name.removesuffix("-sig")


def decode(data: bytes, is_name: IsName = no_name) -> str:
    """With every kind of line end as a line feed."""
    text = data.decode(encoding_of(data, is_name), errors="replace").removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")
