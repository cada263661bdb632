"""State and frames as bytes: MessagePack, with NumPy arrays. Unpacking runs no code."""

from typing import Any

import msgspec
import numpy as np

_ARRAY = 1


def _pack_array(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufSU":
        return msgspec.msgpack.Ext(
            _ARRAY, msgspec.msgpack.encode((value.dtype.str, value.shape, value.tobytes()))
        )
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"cannot pack {value!r}")


def _unpack_array(code: int, data: memoryview) -> Any:
    dtype, shape, content = _ARRAY_DECODER.decode(data)
    return np.frombuffer(content, dtype).reshape(shape)


_ARRAY_DECODER = msgspec.msgpack.Decoder(tuple[str, tuple[int, ...], bytearray])
pack = msgspec.msgpack.Encoder(enc_hook=_pack_array).encode
unpack = msgspec.msgpack.Decoder(ext_hook=_unpack_array).decode
