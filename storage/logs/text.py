"""Bytes to text."""

import codecs

import charset_normalizer

from storage.logs.errors import NotALogError
from tunneling.errors import BorewiseError

#: A header has too little text to choose among more. Others are named in the site file.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp932", "cp1252"]


def encoding_of(data: bytes) -> str:
    # No limit on disorder: tags such as T(P,V/N)-R2 look like noise in any encoding.
    match = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10).best()
    if match is None:
        raise NotALogError("This is not text in a known encoding. Save it as UTF-8.")
    return match.encoding


def encoding_named(name: str) -> str:
    try:
        "a".encode(name)  # Unlike the lookup, this refuses codecs that are not for text.
    except (LookupError, ValueError):
        raise BorewiseError(f'There is no encoding {name!r}. Try "gb18030" or "cp1252".') from None
    return codecs.lookup(name).name.removesuffix("-sig")


def decode(data: bytes) -> str:
    """With every kind of line end as a line feed."""
    text = data.decode(encoding_of(data)).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")
