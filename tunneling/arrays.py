"""Array types, and the compiler for the loops that run once a row or once a tick."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

#: What a checkpoint can hold: numbers, text, bytes, plain arrays, and lists and dicts of them.
State: TypeAlias = dict[str, Any]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile with Numba, cached on disk.

    A plain loop adds in one order, so its result does not depend on the size of the block, as a
    BLAS product's does. Numba notices edits to the kernel's own file only: after changing a kernel
    that another file's kernel calls, delete the caller's ``__pycache__``.
    """
    import numba  # Takes 0.3 s, which commands that run no kernel should not pay.

    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
