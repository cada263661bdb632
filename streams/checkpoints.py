"""A partition's state as records of the compacted topic: one a machine, then a header."""

import zlib
from typing import Any

from streams.frames import NewerFormatError
from tunneling.packing import pack, unpack

FORMAT = 1
HEADER_KEY = b"partition"
_MACHINE = b"machine/"


def machine_key(machine: str) -> bytes:
    return _MACHINE + machine.encode()


def seal(content: Any) -> bytes:
    packed = pack((FORMAT, content))
    return zlib.crc32(packed).to_bytes(4) + packed


def unseal(sealed: bytes | None) -> Any:
    """The content, or None where it is missing or damaged."""
    if not sealed or len(sealed) <= 4 or zlib.crc32(sealed[4:]).to_bytes(4) != sealed[:4]:
        return None
    found, content = unpack(sealed[4:])
    if found > FORMAT:
        raise NewerFormatError("checkpoints", found)
    return content


def machines_in(records: dict[bytes, bytes]) -> dict[str, Any]:
    """The machines whose checkpoints are whole."""
    return {
        key.removeprefix(_MACHINE).decode(): content
        for key, sealed in records.items()
        if key.startswith(_MACHINE) and (content := unseal(sealed))
    }
